"""A learned blend of a mixture's parts, which can beat each of them where switching cannot.

    P(y) = Σ_j softmax(score)_j · P_j(y)

A part's score is the sum of four weights: its own, one for the depth into the run, one for the last
symbol, and one times how well it has lately done in this run. They follow the gradient of the log
loss, by AdaGrad. Symbols get their weights as they first appear, so names do not matter.
"""

from typing import NamedTuple

import numpy as np

from nextsym.core.compilation import inlined, kernel
from nextsym.data.stream import BREAK, Codes, Floats, Integers

JOINS_AT = 4096  # on less data its weights cost more to learn than they save
_RATE = 0.3
_DEPTHS, _SYMBOLS = 12, 64  # later depths share the last weight, and later symbols one more
_OWN, _FORM, _BY_DEPTH = range(3)
_BY_SYMBOL = _BY_DEPTH + _DEPTHS
_FORM_KEPT, _WORST_FORM = 0.75, -3.0
_USE_KEPT = 0.999
_NEWCOMER = -2.0  # a waking part's own weight, from the largest
# A cursor holds these three, and then the symbols that have weights.
_DEPTH, _LAST, _KNOWN, _CODES = range(4)


class Blend(NamedTuple):
    """The last axis of each array of floats is the mixture's parts."""

    weights: Floats  # (rows, parts)
    squares: Floats  # (rows, parts): sums of squared gradients
    form: Floats  # a fading sum of each part's log probability less the blend's
    use: Floats  # a fading sum of each part's share of the symbols' probabilities
    cursor: Integers


def fresh_blend(parts: int) -> Blend:
    shape, cursor = (_BY_SYMBOL + _SYMBOLS + 1, parts), np.zeros(_CODES + _SYMBOLS, np.int64)
    cursor[_LAST] = _SYMBOLS
    return Blend(np.zeros(shape), np.ones(shape), np.zeros(parts), np.ones(parts), cursor)


def copied(blend: Blend) -> Blend:
    return Blend._make(array.copy() for array in blend)


def joined_by(blend: Blend, part: int, running: list[int]) -> Blend:
    """With all that was learned of this part forgotten."""
    blend = copied(blend)
    blend.weights[:, part], blend.squares[:, part] = 0.0, 1.0
    blend.form[part], blend.use[part] = 0.0, 1.0
    blend.weights[_OWN, part] = blend.weights[_OWN, running].max() + _NEWCOMER
    return blend


@inlined
def _depth_row(depth: int) -> int:
    """Its own for each of the first four depths, and then one for each doubling."""
    halvings = 0
    while depth > 4:
        depth, halvings = depth >> 1, halvings + 1
    return _BY_DEPTH + min(4 + halvings if halvings else depth, _DEPTHS - 1)


@kernel
def share_out(blend: Blend, running: Integers, shares: Floats) -> None:
    """Each running part's share of the next prediction."""
    weights, by_depth = blend.weights, _depth_row(blend.cursor[_DEPTH])
    by_symbol, peak, total = _BY_SYMBOL + blend.cursor[_LAST], -np.inf, 0.0
    for row, part in enumerate(running):
        shares[row] = weights[_OWN, part] + weights[by_depth, part] + weights[by_symbol, part]
        shares[row] += weights[_FORM, part] * blend.form[part]
        peak = max(peak, shares[row])
    for row in range(len(running)):
        shares[row] = np.exp(max(shares[row] - peak, -30.0))
        total += shares[row]
    for row in range(len(running)):
        shares[row] /= total


@inlined
def _move_on(cursor: Integers, code: int) -> None:
    cursor[_DEPTH] = 0 if code == BREAK else cursor[_DEPTH] + 1
    slot = 0
    while slot < cursor[_KNOWN] and cursor[_CODES + slot] != code:
        slot += 1
    if slot == cursor[_KNOWN] < _SYMBOLS:
        cursor[_CODES + slot], cursor[_KNOWN] = code, slot + 1
    cursor[_LAST] = slot


@kernel
def learn(
    blend: Blend, running: Integers, codes: Codes, by_part: Floats, start: int, gains: Floats
) -> Floats:
    """The blend's log probabilities of the codes, whose columns of `by_part` begin at `start`.

    Adds to each part's gain what the blend would have lost without it.
    """
    weights, squares, form, use, cursor = blend
    logs, shares, chances = np.zeros(len(codes)), np.empty(len(running)), np.empty(len(running))
    for index, code in enumerate(codes):
        if code >= 0:
            share_out(blend, running, shares)
            chance = 0.0
            for row in range(len(running)):
                chances[row] = shares[row] * np.exp(by_part[row, start + index])
                chance += chances[row]
            logs[index] = np.log(chance)
            rows = _OWN, _FORM, _depth_row(cursor[_DEPTH]), _BY_SYMBOL + cursor[_LAST]
            for row, part in enumerate(running):
                posterior = chances[row] / chance
                gradient = posterior - shares[row]
                use[part] = _USE_KEPT * use[part] + posterior
                if abs(gradient) > 1e-6:
                    gains[part] += np.log((1 + 1e-12 - shares[row]) / (1 + 1e-12 - posterior))
                    for at in rows:
                        step = gradient * form[part] if at == _FORM else gradient
                        squares[at, part] += step * step
                        weights[at, part] += _RATE * step / np.sqrt(squares[at, part])
                lead = max(by_part[row, start + index] - logs[index], _WORST_FORM)
                form[part] = _FORM_KEPT * form[part] + lead / 2
        elif code == BREAK:
            for part in running:
                form[part] = 0.0
        _move_on(cursor, code)
    return logs


@kernel
def learn_each(
    blend: Blend, running: Integers, codes: Codes, by_part: Floats, stops: Integers
) -> tuple[Floats, Floats]:
    """`learn` over each piece from the same weights, and the shares after each."""
    logs, shares = np.empty(len(codes)), np.empty((len(stops), len(running)))
    start, unused = 0, np.zeros(len(blend.form))
    for piece, stop in enumerate(stops):
        weights, squares, form, use, cursor = blend
        own = Blend(weights.copy(), squares.copy(), form.copy(), use.copy(), cursor.copy())
        for index, log in enumerate(learn(own, running, codes[start:stop], by_part, start, unused)):
            logs[start + index] = log
        share_out(own, running, shares[piece])
        start = stop
    return logs, shares
