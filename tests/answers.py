"""Known answers, and results in a form that can be compared with them."""

import json
from pathlib import Path

import numpy as np
import pytest

VECTORS = [
    json.loads(line) for line in Path(__file__).with_name("vectors.jsonl").read_text().splitlines()
]


def in_alphabet_order(result, alphabet):
    by_symbol = {entry.symbol: entry.probability for entry in result.distribution}
    return np.array([by_symbol[symbol] for symbol in alphabet])


LEARNERS = [
    "auto",
    "context",
    "iid",
    {"type": "markov", "order": 2},
    "hmm",
    {"type": "hmm", "method": "markov_approximation", "order": 1},
]


def visits(count, seed=0, new_share=0.04):
    """Walks over six pages that stop at the last, with some gaps and some labels of their own."""
    rng = np.random.default_rng(seed)
    runs = []
    for _ in range(count):
        pages = np.cumsum([0, *rng.choice([0, 1, 1, 2], 30)])
        run = [f"p{page}" for page in pages[pages < 5]] + ["p5"]
        for position in np.flatnonzero(rng.random(len(run)) < new_share):
            run[position] = None if rng.random() < 0.3 else f"n{rng.integers(20)}"
        runs.append(run)
    return runs


def assert_alike(result, expected, ignored=("cached_symbols", "unknown_symbols")):
    """On all the fields of the first, which may be an entry of a batch."""

    def compare(found, wanted, path):
        if isinstance(found, dict | list):
            assert len(found) <= len(wanted) if not path else len(found) == len(wanted), path
            for key in found if isinstance(found, dict) else range(len(found)):
                compare(found[key], wanted[key], (*path, key))
        elif found != wanted:
            assert found == pytest.approx(wanted, abs=1e-9), path

    def fields(answer):
        dumped = answer if isinstance(answer, dict) else answer.model_dump()
        return {name: value for name, value in dumped.items() if name not in ignored}

    compare(fields(result), fields(expected), ())
