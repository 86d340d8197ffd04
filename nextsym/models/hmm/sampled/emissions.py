"""What the sampler needs to know of a family of emissions.

A family keeps its parameters, and the sufficient statistics from which they are drawn, in arrays
indexed [block, cell, state, lane]. What the cells mean is its own affair. Besides the methods
of `Emissions` it supplies two kernels, `weigh` and `tally`, which the sampler's kernels call.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, Generic

import numpy as np
from numba.extending import overload

from nextsym.core.compilation import Function
from nextsym.core.contract import F, Tick
from nextsym.data.stream import Floats, Stream
from nextsym.models.hmm.sampled.lanes import LaneArray
from nextsym.models.hmm.sampled.particles import Particles
from nextsym.models.hmm.sampled.variates import Counter


class Emissions(ABC, Generic[F]):
    """A conjugate family of distributions for what a hidden state emits."""

    cells: int  # numbers stored for each state
    free_parameters: int  # of each state
    observation_bytes: int
    weigh_seconds: float  # to weigh and tally one observation for one state of one particle
    # The `prior_table`, if the stream is of codes and `draw` is `draw_rows`.
    row_priors: Floats | None = None

    @abstractmethod
    def draw(self, statistics: LaneArray, counter: Counter, centred: bool) -> None:
        """Replace the statistics by a draw from their posterior, or if `centred` by its centre."""

    @abstractmethod
    def forecast(self, parameters: LaneArray, masses: Floats) -> F:
        """The mixture of the states' emissions, for masses indexed [row, block, state, lane]."""

    def simulate(
        self,
        particles: Particles,
        steps: int,
        count: int,
        generator: np.random.Generator,
        tick: Tick,
    ) -> Floats:
        """As `State.simulate`, which only families of real values are asked for."""
        raise NotImplementedError


def weigh(
    stream: Stream, parameters: LaneArray, likelihoods: LaneArray, scales: LaneArray | None
) -> None:
    """For one block, fill `likelihoods[t, state]`, with 1 where nothing was observed.

    They must lie between about `SMALLEST_SHARE` and 1. A family that divides them by a factor to
    that end writes its logarithm to `scales[t]`, if given, which is otherwise 0.
    """
    raise NotImplementedError("Only kernels can call this.")


def tally(stream: Stream, path: LaneArray, statistics: LaneArray) -> None:
    """For one block, add the observations to the statistics. `path[t, state]` is 0 or 1."""
    raise NotImplementedError("Only kernels can call this.")


def implements(stub: Callable[..., None], stream_axes: int) -> Callable[[Function], Function]:
    """Register a family's `weigh` or `tally`. Families are told apart by their streams' shape."""

    def register(function: Function) -> Function:
        def choose(stream: Any, *_: Any) -> Function | None:
            return function if stream.ndim == stream_axes else None

        overload(stub, strict=False, jit_options={"error_model": "numpy"})(choose)
        return function

    return register
