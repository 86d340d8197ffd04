"""hmmlearn at its best settings: five starts, 200 iterations, tolerance 1e-3, scaled recursions."""

import logging
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from hmmlearn.hmm import CategoricalHMM, GaussianHMM

from nextsym.data.stream import Codes, Floats

STARTS = 5
_SETTINGS = {"n_iter": 200, "tol": 1e-3, "implementation": "scaling"}

# With pseudocounts the likelihood may dip, which hmmlearn reports on every fit.
logging.getLogger("hmmlearn").setLevel(logging.ERROR)


def _best_start(build: Callable[[int], Any], data: Floats) -> Any:
    fits = (build(start).fit(data) for start in range(STARTS))
    return max(fits, key=lambda fit: fit.score(data))


def fit_categorical(symbols: Codes, states: int, alphabet_size: int) -> CategoricalHMM:
    """Baum–Welch with ½ added to every count."""
    halves = {"startprob_prior": 1.5, "transmat_prior": 1.5, "emissionprob_prior": 1.5}
    return _best_start(
        lambda start: CategoricalHMM(
            states, n_features=alphabet_size, random_state=start, **halves, **_SETTINGS
        ),
        symbols[:, None],
    )


def fit_gaussian(values: Floats, states: int) -> GaussianHMM:
    return _best_start(
        lambda start: GaussianHMM(states, random_state=start, **_SETTINGS), values[:, None]
    )


def choose_by_bic(fits: Iterable[CategoricalHMM], symbols: Codes) -> CategoricalHMM:
    return min(fits, key=lambda fit: fit.bic(symbols[:, None]))


def predict_next(fit: CategoricalHMM, symbols: Codes) -> Floats:
    return fit.predict_proba(symbols[:, None])[-1] @ fit.transmat_ @ fit.emissionprob_


def held_out_log_likelihood(fit: Any, data: np.ndarray, split: int) -> float:
    """Of `data[split:]`, each entry given all those before it."""
    return fit.score(data[:, None]) - fit.score(data[:split, None])
