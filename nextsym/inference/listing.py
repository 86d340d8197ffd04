"""Arrays of probabilities as the labelled lists of a result."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from nextsym.core.compilation import kernel
from nextsym.core.contract import Tick
from nextsym.data.alphabet import Alphabet
from nextsym.data.runs import quoted
from nextsym.data.stream import Floats, Shape
from nextsym.inference.horizon import Outlook
from nextsym.schemas.results import Component, HorizonStep, SymbolProbability
from nextsym.schemas.specs import Label


@kernel
def _likeliest(probabilities: Floats, named: int, count: int) -> tuple[NDArray[np.int64], float]:
    """The likeliest of the named codes, ties in code order, and the sum over all the others."""
    count = min(count, named)
    best = np.empty(count + 1, np.int64)
    kept = 0
    for code in range(named):
        place = kept
        while place and probabilities[best[place - 1]] < probabilities[code]:
            best[place] = best[place - 1]
            place -= 1
        best[place] = code
        kept = min(kept + 1, count)
    others = probabilities.copy()
    for code in best[:count]:
        others[code] = 0.0
    return best[:count], others.sum()


def listed(
    probabilities: Floats, alphabet: Alphabet, top_k: int
) -> tuple[list[SymbolProbability], float]:
    """The likeliest symbols, and the share of the rest."""
    labels = alphabet.labels
    probabilities = np.ascontiguousarray(probabilities)
    if min(top_k, len(labels)) <= 128:
        codes, other = _likeliest(probabilities, len(labels), min(top_k, len(labels)))
    else:  # insertion is quadratic in the length of the list
        order = np.argsort(-probabilities, kind="stable")
        codes, other = order[:top_k], float(probabilities[order[top_k:]].sum())
    return [
        SymbolProbability(symbol=labels[code], probability=min(probability, 1.0))
        for code, probability in zip(codes.tolist(), probabilities[codes].tolist(), strict=True)
    ], other


@kernel
def entropy_bits(probabilities: Floats) -> float:
    total = 0.0
    for probability in probabilities:
        if 0 < probability < 1:
            total -= probability * np.log2(probability)
    return total


def novel_probability(shape: Shape) -> float:
    """The Good–Turing estimate, smoothed."""
    return (int(np.count_nonzero(shape.counts == 1)) + 1) / (shape.length - shape.missing + 2)


def component_list(weights: dict[str, float], labels: Sequence[Label] = ()) -> list[Component]:
    """Heaviest first. Models know codes alone, so a name holds {0} or {1} in place of a label."""
    if "{" in "".join(weights):
        names = [*map(quoted, labels[:2]), "the unnamed symbol"]
        weights = {name.format(*names): weight for name, weight in weights.items()}
    ranked = sorted(weights, key=weights.__getitem__, reverse=True)
    return [Component(name=name, weight=weights[name]) for name in ranked]


def horizon_steps(
    outlook: Outlook, alphabet: Alphabet, top_k: int, tick: Tick
) -> list[HorizonStep]:
    steps = []
    errors = outlook.standard_errors
    for index, probabilities in enumerate(outlook.distributions):
        tick(index / len(outlook.distributions))
        distribution, other = listed(probabilities, alphabet, top_k)
        steps.append(
            HorizonStep(
                step=index + 1,
                distribution=distribution,
                other_probability=other,
                occurred=listed(outlook.occurred[index], alphabet, top_k)[0],
                standard_error=None if errors is None else float(errors[index]),
            )
        )
    return steps
