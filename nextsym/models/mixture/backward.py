"""A mixture's windows: the parts are mixed within each window, by that window's evidence."""

import numpy as np

from nextsym.core.contract import (
    Averageable,
    F,
    Tick,
    Windows,
    no_tick,
    portion,
)
from nextsym.core.threads import side_by_side
from nextsym.data.stream import Floats, Stream
from nextsym.models.mixture.parts import Parts


class MixtureWindows(Windows[F]):
    def __init__(self, mixture: Parts[F], stream: Stream) -> None:
        self.mixture = mixture
        self.length = len(stream)
        self.windows: list[Windows[F]] = []
        for part in mixture.parts:
            assert isinstance(part.model, Averageable)
            self.windows.append(part.model.windows(stream))
        self.running = mixture.running_at_start()
        self.start = self.length
        self.starts = [self.length] * len(mixture.parts)
        self.review = mixture.next_review(0)
        self.log_weights = mixture.log_prior.copy()  # in each part's longest window
        self.shares = np.empty(0)  # (parts, rows, windows), over the latest block

    def room(self) -> int:
        position = self.length - self.start
        rooms = [self.windows[index].room() for index in self.running]
        return min(self.mixture.next_review(position) - position, *rooms)

    def _grow_part(self, index: int, start: int, tick: Tick) -> Floats:
        log_weights = self.windows[index].grow(start, tick) + float(self.mixture.log_prior[index])
        self.starts[index] = start
        self.log_weights[index] = log_weights[0, -1]
        return log_weights

    def _catch_up(self, index: int, tick: Tick) -> None:
        while self.starts[index] > self.start:
            size = min(self.mixture.window_block, self.windows[index].room())
            self._grow_part(index, max(self.starts[index] - size, self.start), tick)

    def grow(self, start: int, tick: Tick = no_tick) -> Floats:
        position = self.length - self.start
        if position == self.review:
            self.running = self.mixture.climb(
                self.running,
                self.log_weights,
                position,
                lambda index: self._catch_up(index, portion(tick, 0, 0)),
            )
            self.review = self.mixture.next_review(position)
        self.start = start
        by_part = side_by_side(lambda j, own: self._grow_part(j, start, own), self.running, tick)
        log_weights = np.stack(np.broadcast_arrays(*by_part))
        peak = log_weights.max(axis=0)
        self.shares = np.exp(log_weights - peak)
        totals = self.shares.sum(axis=0)
        self.shares /= totals
        log_evidence: Floats = peak + np.log(totals)
        return log_evidence

    def blend(self, weights: Floats) -> F:
        forecasts = [
            self.windows[index].blend(share * weights)
            for index, share in zip(self.running, self.shares, strict=True)
        ]
        return forecasts[0].weighted_sum(forecasts, np.ones((1, len(forecasts))))

    def components(self) -> dict[str, float]:
        return self.mixture.named_weights(self.running, self.log_weights)
