"""The model of where runs end, against its formula in plain Python and against known answers."""

import csv
import math
from collections import Counter, defaultdict
from itertools import groupby
from pathlib import Path

import numpy as np
import pytest

from nextsym.core.contract import State
from nextsym.data.stream import BREAK, MISSING
from nextsym.models.ends import Ends, kernels

HOME, CART, PAID, HELP = range(4)
BOUGHT, HELPED = [HOME, CART, PAID], [HOME, HELP]


def stream_of(runs):
    return np.array([code for run in runs for code in (*run, BREAK)], np.int32)


def after(runs, *codes):
    state = Ends().start()
    state.advance(np.append(stream_of(runs), codes).astype(np.int32))
    return state


def stop_chance(runs, *codes):
    return after(runs, *codes).predict().probabilities[1]


def random_runs(seed, count, size=4, longest=12):
    rng = np.random.default_rng(seed)
    return [rng.integers(MISSING, size, rng.integers(1, longest)).tolist() for _ in range(count)]


def contexts_of(run):
    """Each context's number, its parent's, and what it sees."""
    length, last = len(run), run[-1]
    step = 2 ** max(length.bit_length() - 2, 0)
    rough = length // step * step
    found = [(1, 0, last)]
    for number, order in ((2, 2), (3, 3), (4, 4), (5, 6)):
        if length >= number - 1:
            found.append((number, number - 1, tuple(run[-order:])))
    found.append((6, 0, rough))
    if length >= 4:
        found.append((7, 6, length))
    details = (rough, min(run.count(last), 8), frozenset(run))
    return found + [(8 + index, 1, (last, detail)) for index, detail in enumerate(details)]


def oracle(runs):
    """For little data in short runs, where every context is counted."""
    counts, logs = defaultdict(Counter), []
    weights, squares = {}, defaultdict(lambda: kernels._INERTIA)

    def logit(chance):
        return math.log(chance / (1 - chance))

    for run in runs:
        logs.append(0.0)
        for length in range(1, len(run) + 1):
            stopped, root = length == len(run), counts[0]
            hazards, inputs = {0: (root[True] + 0.5) / (root.total() + 1)}, {}
            root[stopped] += 1
            for number, parent, seen in contexts_of(run[:length]):
                own = counts[number, seen]
                if total := own.total():
                    prior = kernels._PRIOR / min(hazards[parent], 1 - hazards[parent])
                    hazards[number] = (own[True] + prior * hazards[parent]) / (total + prior)
                    size = sum(total > edge for edge in (1, 3, 8, 30, 150))
                    case = (number, size, own[True] > 0, own[False] > 0)
                    weights.setdefault(case, kernels._FIRST_WEIGHT[number])
                    inputs[case] = logit(hazards[number]) - logit(hazards[parent])
                own[stopped] += 1
            odds = math.exp(logit(hazards[0]) + sum(weights[c] * x for c, x in inputs.items()))
            chance = (odds if stopped else 1) / (1 + odds)
            joint = counts[tuple(contexts_of(run[:length]))]
            if rarer := min(joint[True], joint[False]):
                kept = math.exp(-((rarer / kernels._ENOUGH) ** 2))
                chance = kept * chance + (1 - kept) * joint[stopped] / joint.total()
            joint[stopped] += 1
            logs.append(math.log(chance))
            for case, value in inputs.items():
                gradient = (stopped - odds / (1 + odds)) * value
                squares[case] += gradient**2
                weights[case] += kernels._RATE * gradient / math.sqrt(squares[case])
    return logs


@pytest.mark.parametrize("seed", range(3))
def test_equals_the_formula(seed):
    runs = random_runs(seed, 300)
    np.testing.assert_allclose(Ends().start().advance(stream_of(runs)), oracle(runs), atol=1e-8)


@pytest.mark.parametrize("seed", range(3))
def test_depends_on_the_prefix_alone(seed):
    rng, stream = np.random.default_rng(seed), stream_of(random_runs(seed, 400, 40, 150))
    whole, state, logs = Ends().start(), Ends().start(), []
    expected = whole.advance(stream)
    for piece in np.split(stream, np.sort(rng.integers(0, len(stream), 60))):
        chances, arrays = state.predict().probabilities, state.dump()
        for array in arrays.values():
            array.flags.writeable = False
        state.copy().advance(stream[:50])
        state = Ends().load(arrays) if rng.random() < 0.5 else state.copy()
        logs.append(state.advance(piece))
        if len(piece):
            assert math.exp(logs[-1][0]) == pytest.approx(chances[int(piece[0] == BREAK)])
    np.testing.assert_array_equal(np.concatenate(logs), expected)
    for name in ("verdict.tally", "verdict.facts"):
        np.testing.assert_array_equal(state.dump()[name], whole.dump()[name])


def test_codes_do_not_matter():
    stream = stream_of(random_runs(0, 300, 40, 80))
    recoded = np.where(stream >= 0, 5000 - 64 * stream, stream)
    np.testing.assert_array_equal(Ends().start().advance(stream), Ends().start().advance(recoded))


@pytest.mark.parametrize("open_run", [(), (1, 2)])
def test_branch_equals_the_default_loop(open_run):
    rng, state = np.random.default_rng(0), after(random_runs(1, 200), *open_run)
    stops = np.cumsum([0, 3, 5000, 0, *rng.integers(0, 30, 200), 4000, 4500])
    stream = rng.integers(MISSING, 30, stops[-1]).astype(np.int32)
    found, expected = state.branch(stream, stops, True), State.branch(state, stream, stops, True)
    for name in ("log_probabilities", "charges", "rows", "shifts"):
        np.testing.assert_array_equal(getattr(found, name), getattr(expected, name))
    assert state.branch(stream, stops, False).rows is None
    assert state.branch(stream[:0], stops[:0], True).rows is None


def test_a_run_is_never_empty():
    assert stop_chance([]) == stop_chance([BOUGHT]) == 0


@pytest.mark.parametrize("order", ["bought first", "bought last", "mixed"])
def test_learns_a_rare_path_in_any_order(order):
    runs = [BOUGHT] * 5 + [HELPED] * 95
    runs = {"bought last": runs[::-1], "mixed": ([BOUGHT] + [HELPED] * 19) * 5}.get(order, runs)
    assert stop_chance(runs, *HELPED) > 0.99
    assert stop_chance(runs, *BOUGHT) > 0.9
    assert stop_chance(runs, HOME, CART) < 0.1
    assert stop_chance(runs, HOME) < 0.01


@pytest.mark.parametrize("direction", [1, -1])
def test_sorted_runs_give_the_share_that_stopped(direction):
    runs = ([BOUGHT] * 5 + [[HOME]] * 45)[::direction]
    assert stop_chance(runs, HOME) == pytest.approx(0.9, abs=0.02)


@pytest.mark.parametrize("order", [0, 1, -1])
@pytest.mark.parametrize("count", [200, 5000])
def test_a_familiar_run_gets_its_counted_share(count, order):
    delivered, rng = [0, 1, 2, 3, 4], np.random.default_rng(0)
    kinds = [delivered, [*delivered, 5, 6], [0, 7], [0, 1, 7, 6]]
    drawn = rng.choice(4, count, p=[0.6, 0.1, 0.2, 0.1])
    runs = [kinds[kind] for kind in drawn[np.argsort(order * drawn, kind="stable")]]
    share = np.mean(drawn[drawn < 2] == 0)
    assert stop_chance(runs, *delivered) == pytest.approx(share, abs=0.025)


def test_learns_a_fixed_length():
    runs = np.random.default_rng(0).integers(0, 3, (201, 50)).tolist()
    assert stop_chance(runs[1:], *runs[0]) > 0.9
    assert stop_chance(runs[1:], *runs[0][:49]) < 0.05


def test_a_run_of_a_million_stays_small_and_unsure():
    state = after([BOUGHT] * 5)
    logs = state.advance(np.random.default_rng(0).integers(0, 1000, 10**6, np.int32))
    assert -100 < logs.sum() < 0
    assert 0 < state.predict().probabilities[1] < 1e-4
    assert state.predict().probabilities[0] < 1
    assert sum(array.nbytes for array in state.dump().values()) < 1e6


def sessions():
    with (Path(__file__).parent.parent / "examples" / "sessions.csv").open() as file:
        rows, codes = list(csv.reader(file))[1:], {}
    visits = groupby(rows, lambda row: row[0])
    return [[codes.setdefault(page, len(codes)) for _, page in visit] for _, visit in visits]


@pytest.mark.parametrize(
    "runs",
    [
        [BOUGHT] * 5,
        [BOUGHT] * 100,
        [BOUGHT] + [HELPED] * 95,
        [BOUGHT] * 5 + [[HOME]] * 45,
        sessions(),
    ],
)
def test_visits_are_finished(runs):
    assert after(runs).are_finished()
    assert after(runs[::-1], HOME).are_finished()


def test_a_mild_dependence_is_found_in_many_runs():
    rng = np.random.default_rng(0)
    paths = rng.integers(0, 2, (1000, 300))
    lengths = (rng.random(paths.shape) < np.where(paths, 0.1, 0.05)).argmax(axis=1) + 1
    assert after([path[:cut] for path, cut in zip(paths, lengths, strict=True)]).are_finished()


@pytest.mark.parametrize("count", [0, 1, 2, 20, 2000])
@pytest.mark.parametrize("shortest", [1, 20, 40])
def test_records_that_start_alike_and_fade_are_cut(count, shortest):
    rng = np.random.default_rng(count)
    paths = rng.random((count, 40)) < 0.9 ** np.arange(40)
    runs = [path[: rng.integers(shortest, 41)] for path in paths.astype(int)]
    assert not after(runs).are_finished()


def test_whole_weeks_are_cut():
    assert not after([list(range(7)) * 8] * 500).are_finished()
