"""Known answers, and results in a form that can be compared with them."""

import json
from pathlib import Path

import numpy as np

VECTORS = [
    json.loads(line) for line in Path(__file__).with_name("vectors.jsonl").read_text().splitlines()
]


def in_alphabet_order(result, alphabet):
    by_symbol = {entry.symbol: entry.probability for entry in result.distribution}
    return np.array([by_symbol[symbol] for symbol in alphabet])
