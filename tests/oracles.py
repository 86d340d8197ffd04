"""Back-off, drift and switching in plain Python, slowly, with nothing taken from nextsym.

A model of symbols has `chance(symbol)` and `learn(entry)`. An entry is a symbol from 0 up, or one
of the marks below.
"""

from collections import Counter, defaultdict
from math import exp, log, prod, sqrt

GAP, NEW_RUN = "gap", "new run"
MARKS = (GAP, NEW_RUN)


def log_chances(model, entries):
    """Learn the entries, and give each one's log probability. A mark is certain."""
    logs = []
    for entry in entries:
        logs.append(0.0 if entry in MARKS else log(model.chance(entry)))
        model.learn(entry)
    return logs


def _size_class(count):
    return sum(count > limit for limit in (1, 2, 3, 5, 9, 20, 60))


class Backoff:
    """P(y) ∝ (N(y) − ¾)₊ + r · [y came last time] + e · P_shorter(y), with gates on r and e.

    With no size, the empty context backs off to any symbol that it has not seen.
    """

    def __init__(self, size, max_order):
        self.size = size
        lengths = (0, 1, 2, 3, 4, 5, 6, 8, 11, 16, 24, 36, 54)
        self.lengths = sorted({min(length, max_order) for length in lengths} | {max_order})
        self.past = [NEW_RUN]  # since the last mark, with it
        self.counts, self.latest = {}, {}  # by context
        self.gate, self.squared_slopes = defaultdict(lambda: 1.0), defaultdict(lambda: 2.0)
        self.streak = 0

    def _contexts(self):
        """Those seen before and those not, shortest first."""
        tails = (self.past[max(len(self.past) - length, 0) :] for length in self.lengths)
        contexts = list(dict.fromkeys(map(tuple, tails)))
        seen = [context for context in contexts if context in self.counts]
        return seen, contexts[len(seen) :]

    def _gates(self, seen, level, term):
        """The names of the three gates on a level's `e` or `r`."""
        context, shorter = seen[level], seen[max(level - 1, 0)]
        total, distinct = self.counts[context].total(), len(self.counts[context])
        single = distinct == 1
        variety = min(_size_class(total), 2) if single else min(_size_class(distinct) + 2, 7)
        longer = min(len(seen) - 1 - level, 3)
        agrees = self.latest[context] == self.latest[shorter]
        return [
            (term, "length", level, variety),
            (term, "success", longer, min(self.streak, 4), single, agrees),
            (term, "counts", _size_class(total), _size_class(len(self.counts[shorter])), single),
        ]

    def _terms(self, seen):
        terms = {}
        for level, context in enumerate(seen):
            distinct = len(self.counts[context])
            plain = {"e": 0.25 + 0.75 * distinct, "r": 0.1 * distinct if distinct > 1 else 0.0}
            for term, value in plain.items():
                gates = self._gates(seen, level, term)
                terms[level, term] = value * prod(self.gate[name] for name in gates)
        return terms

    def _chance(self, symbol, seen, terms):
        chance = 1 / self.size if self.size else float(symbol not in self.counts.get((), ()))
        for level, context in enumerate(seen):
            kept = {y: count - 0.75 for y, count in self.counts[context].items()}
            e, r = terms[level, "e"], terms[level, "r"]
            share = kept.get(symbol, 0) + r * (symbol == self.latest[context]) + e * chance
            chance = share / (sum(kept.values()) + r + e)
        return chance

    def chance(self, symbol):
        seen, _ = self._contexts()
        return self._chance(symbol, seen, self._terms(seen))

    def _train(self, symbol, seen):
        """AdaGrad on the gates' logarithms, longest context first, by finite differences."""
        terms = self._terms(seen)
        for place in reversed(terms):
            up, down = (
                log(self._chance(symbol, seen, terms | {place: terms[place] * exp(nudge)}))
                for nudge in (1e-5, -1e-5)
            )
            slope = (up - down) / 2e-5
            if abs(slope) > 1e-3 or (place == (0, "e") and not self.size):
                for name in self._gates(seen, *place):
                    self.squared_slopes[name] += slope**2
                    step = 0.5 * slope / sqrt(self.squared_slopes[name])
                    factor = (2 + step) / (2 - step)  # Padé's approximation of exp(step)
                    self.gate[name] = min(max(self.gate[name] * factor, 1e-3), 1e3)

    def learn(self, entry):
        if entry in MARKS:
            self.past, self.streak = [entry], 0
            return
        seen, unseen = self._contexts()
        self._train(entry, seen)
        self.streak = self.streak + 1 if seen and self.latest[seen[-1]] == entry else 0
        knew = [context for context in seen if entry in self.counts[context]]
        # Of those that knew the symbol, the longest counts it and the next only notes it.
        for context in knew[-1:] + seen[len(knew) :] + unseen[:2]:
            self.counts.setdefault(context, Counter())[entry] += 1
            self.latest[context] = entry
        for context in knew[-2:]:
            self.latest[context] = entry
        self.past.append(entry)


class Fading:
    """A sighting with k symbols since it, itself included, weighs exp(−k / memory)."""

    def __init__(self, size, memory):
        self.size, self.memory, self.seen, self.forgotten = size, memory, [], 0

    def chance(self, symbol):
        faded = defaultdict(float)
        for age, sighting in enumerate(reversed(self.seen[self.forgotten :]), start=1):
            faded[sighting] += exp(-age / self.memory)
        long_run = (self.seen.count(symbol) + 0.5) / (len(self.seen) + 0.5 * self.size)
        weight = 0.05 * self.memory
        return (faded[symbol] + weight * long_run) / (sum(faded.values()) + weight)

    def learn(self, entry):
        if entry not in MARKS:
            self.seen.append(entry)
        elif entry == NEW_RUN and self.size == 2:
            self.forgotten = len(self.seen)


class Switching:
    """Bayes' rule, after which a share of the weight returns to the prior of the parts awake.

    Parts are models by name. The one named `costly` may sleep, as it does until `joins_at`.
    """

    def __init__(self, parts, prior, costly=None, joins_at=0):
        self.parts, self.prior, self.costly = parts, prior, costly
        awake = [name for name in parts if name != costly or not joins_at]
        self.weights = _normalised({name: prior[name] for name in awake})
        self.time, self.wakes_at, self.lag = 0, joins_at, 0.0
        self.evidence = {name: log(weight) for name, weight in prior.items()}
        self.finals = []  # each finished run's last weights
        self.run_began, self.review_is_due, self.changes = 0, False, []

    def chance(self, symbol):
        return sum(w * self.parts[name].chance(symbol) for name, w in self.weights.items())

    def learn(self, entry):
        chances = {n: 1.0 if entry in MARKS else self.parts[n].chance(entry) for n in self.weights}
        joint = {name: self.weights[name] * chance for name, chance in chances.items()}
        if self.costly in joint:
            self.lag += log(sum(joint.values()) / chances[self.costly])
        self.time += 1
        share = 1 / ((self.time + 31) * log(self.time + 31) ** 2)
        prior = _normalised({name: self.prior[name] for name in joint})
        for name, posterior in _normalised(joint).items():
            self.weights[name] = (1 - share) * posterior + share * prior[name]
            self.evidence[name] += log(chances[name])
            self.parts[name].learn(entry)
        if entry == NEW_RUN:
            self.run_began = self.time
            self._start_run(prior)
        self.review_is_due |= self.time % 256 == 0  # reviews grow rarer only past 32,768
        is_early = 0 < self.time - self.run_began < self.run_began // 8
        if self.costly and self.review_is_due and not is_early:
            self.review_is_due = False
            self._review()

    def _start_run(self, prior):
        self.finals.append(dict(self.weights))
        runs, best = list(enumerate(self.finals, 1)), max(self.evidence[n] for n in prior)
        shares = _normalised({n: sum(r**3 * w.get(n, 0) for r, w in runs) for n in prior})
        bayes = _normalised({n: exp(self.evidence[n] - best) for n in prior})
        trust = 0.9 * sum(bayes[n] * shares[n] for n in prior) / max(shares.values())
        shares = _normalised({n: len(runs) * shares[n] + prior[n] for n in prior})
        self.weights = {n: trust * bayes[n] + (1 - trust) * shares[n] for n in prior}

    def _review(self):
        if self.costly in self.weights:
            self.lag = max(self.lag, 0.0)
            if self.lag > 50 + sqrt(self.time):
                for weights in (self.weights, *self.finals):
                    weights.pop(self.costly, None)
                self.weights, self.wakes_at = _normalised(self.weights), 2 * self.time
                self.changes.append(("sleeps", self.time))
        elif self.time >= self.wakes_at:
            self.parts[self.costly].learn(NEW_RUN)
            self.evidence[self.costly] = max(self.evidence[name] for name in self.weights) - 50
            self.weights[self.costly], self.lag = 0.0, 0.0
            self.changes.append(("wakes", self.time))


def _normalised(weights):
    total = sum(weights.values())
    return {name: weight / total for name, weight in weights.items()}
