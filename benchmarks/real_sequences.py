"""`auto` and `context` beside add-½, PPMd, bayesml and hmmlearn, on real sequences.

Each peer gets the setting that is best in hindsight.

    python -m benchmarks.real_sequences DATA_FOLDER [FILE ...]
"""

import argparse
import math
import time
from collections import Counter
from pathlib import Path

import numpy as np
import pyppmd
from bayesml import contexttree

import nextsym
from benchmarks.harness import Targets, print_table, seconds
from benchmarks.peers import fit_categorical, held_out_log_likelihood

TEXTS = ("alice29.txt", "paper1")
STREAMS = (
    "lambda_virus.fa",
    "pewee.txt",
    "geyser_symbols.txt",
    "alofi_rain.txt",
    "sp500_levels.txt",
    "coal_weeks.txt",
    "el_nino.txt",
)
# bayesml takes minutes on the longer text, and is far behind on the shorter one.
BAYESML_LONGEST = 60_000
# Timed beside the peers of its kind. `benchmarks.texts` times the default, which has the mixer.
PLAIN = nextsym.ContextSpec(max_order=16)


def read(path: Path) -> tuple[np.ndarray, int]:
    """Codes, and the size of the alphabet. A text declares all 256 bytes, as PPMd must."""
    if path.name in TEXTS:
        return np.frombuffer(path.read_bytes(), np.uint8), 256
    lines = path.read_text().splitlines()
    symbols = list("".join(lines[1:])) if path.suffix == ".fa" else lines
    labels, codes = np.unique(symbols, return_inverse=True)
    return codes.astype(np.uint8), len(labels)


def add_half_bits(codes: np.ndarray, size: int, order: int) -> float:
    data = codes.tobytes()
    cells = Counter(data[i - order : i + 1] for i in range(order, len(data)))
    rows = Counter(data[i - order : i] for i in range(order, len(data)))
    nats = sum(math.lgamma(n + size / 2) - math.lgamma(size / 2) for n in rows.values())
    nats -= sum(math.lgamma(n + 0.5) - math.lgamma(0.5) for n in cells.values())
    return nats / math.log(2) + order * math.log2(size)


def ppmd(codes: np.ndarray, order: int) -> int:
    return 8 * len(pyppmd.compress(codes.tobytes(), max_order=order, variant="I"))


def bayesml_bits(codes: np.ndarray, size: int, depth: int) -> tuple[float, float]:
    """Total bits, and the seconds that they took."""
    model = contexttree.LearnModel(c_k=size, c_d_max=depth)
    codes = codes.astype(int)
    began, bits = time.perf_counter(), 0.0
    for position, symbol in enumerate(codes):
        recent = codes[max(position - depth, 0) : position + 1]
        bits -= math.log2(model.pred_and_update(recent, loss="KL")[symbol])
    return bits, time.perf_counter() - began


def hmmlearn_second_half(codes: np.ndarray, size: int, states: int) -> float:
    """Bits a symbol on the second half, for a fit to the first."""
    codes, half = codes.astype(np.int32), len(codes) // 2
    fit = fit_categorical(codes[:half], states, size)
    return -held_out_log_likelihood(fit, codes, half) / math.log(2) / (len(codes) - half)


def compare(path: Path, targets: Targets) -> list[object]:
    codes, size = read(path)
    name, length, is_text = path.name, len(codes), path.name in TEXTS

    def score(model: str | nextsym.ContextSpec) -> nextsym.Score:
        return nextsym.score(codes, alphabet=range(size), model=model, per_symbol=model == "auto")

    ours, context_seconds = score("auto"), seconds(lambda: score(PLAIN), 5)
    second_half = float(np.mean(ours.surprise_bits[length // 2 :]))
    # The other peers are told which symbols occur, which only helps them.
    seen, compact = np.unique(codes, return_inverse=True)
    compact = compact.astype(np.uint8)
    order = min(range(2, 17), key=lambda order: ppmd(codes, order))
    peers = [min(add_half_bits(compact, len(seen), d) for d in range(5)), ppmd(codes, order), None]
    if length <= BAYESML_LONGEST:
        peers[2], tree_seconds = bayesml_bits(compact, len(seen), 4 if is_text else 8)
        targets.at_least(f"{name}: bayesml's time over ours", tree_seconds / context_seconds, 20)
    best = min(bits for bits in peers if bits)
    targets.at_most(f"{name}: bits over the best peer", ours.total_bits - best, 8)
    fitted = min(hmmlearn_second_half(compact, len(seen), states) for states in (2, 4, 8))
    targets.at_most(f"{name}: second half over hmmlearn's", second_half / fitted, 1.005)
    if is_text:
        ppmd_seconds = seconds(lambda: ppmd(codes, order), 5)
        targets.at_most(f"{name}: our time over pyppmd's", context_seconds / ppmd_seconds, 10)
    rates = [bits and bits / length for bits in (ours.total_bits, *peers)]
    return [name, *(f"{rate:.4f}" if rate else "" for rate in (*rates, second_half, fitted))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("files", nargs="*", default=TEXTS + STREAMS)
    arguments = parser.parse_args()
    targets = Targets()
    header = ("file", "auto", "add-½", "PPMd", "bayesml", "auto, 2nd half", "hmmlearn, 2nd half")
    print_table(header, (compare(arguments.folder / name, targets) for name in arguments.files))
    targets.finish()


if __name__ == "__main__":
    main()
