"""`auto` at its defaults against an LSTM, in bits and processor seconds on the public sets of runs.

Both learn the first 85% of a set's runs and score each of the others on its own, its end included.
It needs PyTorch, which is not among the project's dependencies.

    python -m benchmarks.lstm DATA_FOLDER [SET ...]
"""

import argparse
import copy
import time
from math import inf, log
from pathlib import Path
from statistics import geometric_mean

import numpy as np
import torch
from torch import nn
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

import nextsym
from benchmarks.harness import Targets, print_table
from benchmarks.run_sets import read_runs

# Bits of a reference LSTM of this design, which ours must match, and of release ef8b7a0.
REFERENCES = {
    "sepsis": (1.263, 1.404),
    "helpdesk": (0.615, 0.622),
    "fifa": (4.595, 5.510),
    "spice1": (3.993, 4.028),
    "spice4": (2.292, 2.213),
    "spice6": (2.494, 2.649),
    "spice9": (1.689, 1.883),
    "spice13": (3.316, 3.341),
    "spice14": (1.152, 1.251),
}
MOST_SECONDS = 110
RATE, CUT, CUTS = 0.005, 0.3, 2  # the rate is cut when progress stops or time runs short
PATIENCE = 2  # epochs
BOUNDARY, PADDING = 0, -100  # the first is the input before a run and the target after it


class Lstm(nn.Module):
    def __init__(self, size: int) -> None:
        super().__init__()
        self.embedding = nn.Embedding(size, 64)
        self.recurrence = nn.LSTM(64, 128, batch_first=True)
        self.dropout = nn.Dropout(0.2)
        self.output = nn.Linear(128, size)

    def forward(self, runs: list[torch.Tensor]) -> torch.Tensor:
        """The total loss in nats, of runs that have a boundary at each end."""
        padded = nn.utils.rnn.pad_sequence(runs, batch_first=True, padding_value=PADDING)
        hidden, _ = self.recurrence(self.dropout(self.embedding(padded[:, :-1].clamp(min=0))))
        targets = padded[:, 1:]
        present = targets != PADDING
        logits = self.output(self.dropout(hidden[present]))
        return nn.functional.cross_entropy(logits, targets[present], reduction="sum")


def entries(runs: list[torch.Tensor]) -> int:
    return sum(len(run) - 1 for run in runs)


@torch.no_grad()
def bits_of(net: Lstm, runs: list[torch.Tensor]) -> float:
    net.eval()
    runs = sorted(runs, key=len)
    nats = sum(float(net(runs[start : start + 128])) for start in range(0, len(runs), 128))
    return nats / entries(runs) / log(2)


def trained(runs: list[torch.Tensor], size: int) -> Lstm:
    """The weights that did best on a tenth of the runs, after one more epoch with those too."""
    torch.manual_seed(0)
    rng, began, cut = np.random.default_rng(0), time.process_time(), len(runs) * 9 // 10
    net, batch = Lstm(size), int(np.clip(cut // 128, 16, 128))
    optimiser = torch.optim.AdamW(net.parameters(), RATE, weight_decay=0.02)
    # A moving average of the weights is scored, which smooths out the noise of the last batches.
    average = AveragedModel(net, multi_avg_fn=get_ema_multi_avg_fn(1 - 2 * batch / len(runs)))

    def epoch(count: int) -> None:
        for members in np.array_split(rng.permutation(count), count // batch):
            some = [runs[member] for member in members]
            optimiser.zero_grad()
            (net(some) * len(runs) / batch / total).backward()
            nn.utils.clip_grad_norm_(net.parameters(), 1.0)
            optimiser.step()
            average.update_parameters(net)

    total, best, best_weights, stale, cuts = entries(runs), inf, None, 0, 0
    while cuts <= CUTS and time.process_time() - began < MOST_SECONDS:
        epoch(cut)
        bits, stale = bits_of(average.module, runs[cut:]), stale + 1
        if bits < best:
            stale = 0 if bits < 0.999 * best else stale
            best, best_weights = bits, copy.deepcopy(average.module.state_dict())
        is_late = time.process_time() - began > MOST_SECONDS * (0.7 + 0.12 * cuts)
        if stale >= PATIENCE or is_late:
            optimiser.param_groups[0]["lr"] *= CUT
            stale, cuts = 0, cuts + 1
    for each in (net, average.module):
        each.load_state_dict(best_weights)
    optimiser.param_groups[0]["lr"] = RATE * CUT
    epoch(len(runs))
    return average.module


def lstm_bits(history: list[list[str]], held_out: list[list[str]], labels: list[str]) -> float:
    codes = {label: code for code, label in enumerate(labels, BOUNDARY + 1)}
    learned, scored = (
        [torch.tensor([BOUNDARY, *map(codes.get, run), BOUNDARY]) for run in runs]
        for runs in (history, held_out)
    )
    return bits_of(trained(learned, len(labels) + 1), scored)


def auto_bits(history: list[list[str]], held_out: list[list[str]], labels: list[str]) -> float:
    scores = nextsym.score_batch(held_out, history=history, alphabet=labels, ends=True).results
    return sum(score.total_bits for score in scores) / sum(len(run) + 1 for run in held_out)


def measured(folder: Path, name: str) -> list[float]:
    """The LSTM's bits and seconds, and then those of `auto`."""
    history, held_out = read_runs(folder, name)
    labels, figures = sorted({label for run in history + held_out for label in run}), []
    for bits in (lstm_bits, auto_bits):
        began = time.process_time()
        figures += [bits(history, held_out, labels), time.process_time() - began]
    return figures


def warm_up(folder: Path) -> None:
    """Compile or load the kernels, and let PyTorch make its late imports."""
    history, held_out = read_runs(folder, "sepsis")
    labels = sorted({label for run in history + held_out for label in run})
    auto_bits(history, held_out, labels)
    lstm_bits(history[:40], held_out[:1], labels)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("sets", nargs="*", default=list(REFERENCES))
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    warm_up(arguments.folder)
    found = {}

    def rows():
        for name in arguments.sets:
            lstm, lstm_seconds, auto, seconds = measured(arguments.folder, name)
            # Where ours falls short of the reference LSTM, `auto` is held to that one.
            best = min(lstm, REFERENCES.get(name, (inf,))[0])
            found[name] = lstm, auto, auto / best, seconds / lstm_seconds
            yield name, lstm, auto, auto / best, lstm_seconds, seconds, seconds / lstm_seconds

    header = ("set", "LSTM's bits", "auto's", "ratio", "LSTM's seconds", "auto's", "ratio")
    print_table(header, rows())
    _, _, bits, seconds = zip(*found.values(), strict=True)
    targets = Targets()
    targets.at_most("bits over the LSTM's, geometric mean", geometric_mean(bits), 0.98)
    targets.at_most("bits over the LSTM's, worst set", max(bits), 1.03)
    targets.at_most("time over the LSTM's, geometric mean", geometric_mean(seconds), 0.1)
    targets.at_most("time over the LSTM's, worst set", max(seconds), 0.5)
    if known := [(found[name], REFERENCES[name]) for name in found if name in REFERENCES]:
        released = max(round(ours[1], 3) / theirs[1] for ours, theirs in known)
        targets.at_most("bits over those of ef8b7a0, worst set", released, 1)
        peer = geometric_mean(ours[0] / theirs[0] for ours, theirs in known)
        targets.at_most("the LSTM's bits over the reference's, geometric mean", peer, 1)
    targets.finish()


if __name__ == "__main__":
    main()
