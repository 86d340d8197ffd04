"""The mixer as a model."""

from nextsym.core.contract import Cost, Model, Purpose
from nextsym.core.forecast import Forecast
from nextsym.data.stream import (
    Arrays,
    Shape,
    arrays_under,
)
from nextsym.models.counts.backoff import Backoff
from nextsym.models.counts.table import table_bytes
from nextsym.models.mixer.contexts import SLOT
from nextsym.models.mixer.corrector import MOST_CONTEXTS
from nextsym.models.mixer.examples import CANDIDATES
from nextsym.models.mixer.network import MOST_LABELS
from nextsym.models.mixer.state import REHEARSES_UNTIL, MixerState, has_short_runs
from nextsym.models.mixer.trial import Coverage, Rivals


class Mixer(Model[Forecast]):
    """Its forecasts are laid out as those of its `Backoff`, which may have no alphabet."""

    def __init__(self, backoff: Backoff, is_covered: Coverage, joins_at: int = 1024) -> None:
        self.backoff = backoff
        self.rivals = Rivals(backoff, is_covered)
        self.joins_at = joins_at

    def start(self) -> MixerState:
        return MixerState(self.backoff.start(), self.rivals, self.joins_at)

    def load(self, arrays: Arrays) -> MixerState:
        state = MixerState(self.backoff.load(arrays_under("backoff/", arrays)), self.rivals, 0)
        state.restore(arrays)
        return state

    def cost(self, shape: Shape, purpose: Purpose) -> Cost:
        """As if it never slept."""
        entries = shape.length + shape.breaks
        rehearsed = 1.5 * min(entries, REHEARSES_UNTIL) * has_short_runs(entries, shape.breaks)
        return self._cost(shape, entries - self.joins_at + rehearsed)

    def branch_cost(self, shape: Shape, pieces: int, length: int) -> Cost:
        longer = self._cost(shape.lengthened(length), length + pieces)
        seconds = longer.seconds - self.backoff.cost(shape, "score").seconds
        return Cost(seconds + pieces * 1e-8 * len(shape.counts), 0, 0)

    def _cost(self, shape: Shape, examples: float) -> Cost:
        cost, labels = self.backoff.cost(shape, "score"), len(shape.counts)
        if shape.length + shape.breaks <= self.joins_at:
            return cost
        seconds = examples * (4e-6 + 1.4e-7 * min(labels, CANDIDATES))
        memory = table_bytes(min(4 * examples, 1.1 * MOST_CONTEXTS), SLOT)
        return cost + Cost(seconds, memory + 1.2e7 + 6e3 * min(labels, MOST_LABELS), 1.5e-4)
