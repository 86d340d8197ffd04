"""Learning parity with noise, as a hidden Markov model (Han, Jiang and Wu, appendix D.3).

Each cycle is r fair bits and then, for each of s secret keys, the parity of the bits that the key
selects, flipped with some small probability. The sequence begins anywhere in a cycle. The true
predictor knows the keys, and infers where the cycles begin.
"""

import numpy as np
from numpy.random import Generator

from nextsym.data.stream import MISSING, Codes, Floats
from nextsym.risk.sources.process import Process, Trial


class NoisyParity(Process):
    """`keys` holds 0 and 1, in shape (r, s)."""

    alphabet_size = 2

    def __init__(self, keys: Codes, noise: float) -> None:
        self.keys = keys
        self.noise = noise
        self.bits, self.parities = keys.shape
        self.period = self.bits + self.parities

    def sample(self, length: int, generator: Generator) -> Codes:
        return self._sample(length, int(generator.integers(self.period)), generator)

    def trial(self, length: int, generator: Generator) -> Trial:
        """Only parities can be predicted, so four trials in five end just before one."""
        if generator.random() < 0.8:
            place, excess = generator.integers(self.bits, self.period), 0.8 / self.parities
        else:
            place, excess = generator.integers(self.bits), 0.2 / self.bits
        phase = int(place - length) % self.period
        return Trial(self._sample(length, phase, generator), 1 / (excess * self.period))

    def _sample(self, length: int, phase: int, generator: Generator) -> Codes:
        cycles = length // self.period + 2
        bits = generator.integers(2, size=(cycles, self.bits))
        flips = generator.random((cycles, self.parities)) < self.noise
        codes = np.hstack([bits, (bits @ self.keys + flips) % 2]).ravel()
        return codes[phase : phase + length].astype(np.int32)

    def predict(self, sequence: Codes) -> Floats:
        logs = np.array(
            [
                [self._log_probability(np.append(sequence, bit), phase) for bit in (0, 1)]
                for phase in range(self.period)
            ]
        )
        joint: Floats = np.exp(logs - logs.max()).sum(axis=0)
        return joint / float(joint.sum())

    def _log_probability(self, sequence: Codes, phase: int) -> float:
        padding = (phase, -(phase + len(sequence)) % self.period)
        cycles = np.pad(sequence, padding, constant_values=MISSING).reshape(-1, self.period)
        bits, parities = cycles[:, : self.bits], cycles[:, self.bits :]
        log_chances = np.log([1 - self.noise, self.noise])
        surprising = (bits.clip(0) @ self.keys + parities) % 2

        def log_noise(flips: Codes, seen: Codes) -> Floats:
            logs: Floats = (log_chances[flips] * (seen != MISSING)).sum(axis=-1)
            return logs

        # The bits before the sequence shift the first cycle's parities, evenly over a subspace.
        shifts = {0}
        for key_row in self.keys[:phase] @ (1 << np.arange(self.parities)):
            shifts |= {shift ^ int(key_row) for shift in shifts}
        shifted = (np.array(list(shifts))[:, None] >> np.arange(self.parities)) & 1
        first = np.logaddexp.reduce(log_noise(surprising[0] ^ shifted, parities[0]))
        rest = log_noise(surprising[1:], parities[1:]).sum()
        return float(first - np.log(len(shifts)) + rest - np.log(2) * (bits != MISSING).sum())
