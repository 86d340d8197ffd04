"""A model as what it was learned from: its settings and its data.

A state depends on nothing else, so this form lasts however the models change.
"""

from dataclasses import dataclass
from typing import Any, Self

from pydantic import Field

from nextsym.core.contract import Tick, no_tick
from nextsym.data.alphabet import Alphabet, declared_labels
from nextsym.data.encoding import Encoding
from nextsym.data.observations import Coordinates
from nextsym.errors import InvalidRequest
from nextsym.inference.learned import Learned
from nextsym.inference.planner import plan_learning
from nextsym.inference.setup import Setup
from nextsym.inference.task import Task
from nextsym.io.pieces import Piece, without_empty_runs
from nextsym.limits import Limits
from nextsym.models.catalog import has_open_form
from nextsym.models.choices import event_named
from nextsym.schemas.specs import AnySpec, EndsChoice, RealSpec, Strict

_NOT_OURS = "Save the model again."


class Recipe(Strict):
    """All but the data. Later releases may add fields that have defaults, and remove none."""

    asked: AnySpec = Field(discriminator="type")
    model: AnySpec = Field(discriminator="type")  # with its choices made
    seed: int = Field(ge=0, lt=1 << 53)
    ends: EndsChoice
    alphabet: list[str] | list[int] | None = None  # if it was declared
    is_text: bool = False
    vectors: bool = False

    @classmethod
    def of(cls, setup: Setup[Any]) -> Self:
        encoding, fields = setup.encoding, dict[str, Any]()
        if isinstance(encoding, Coordinates):
            fields["vectors"] = encoding.vectors
        elif encoding.declared:
            fields["alphabet"] = list(encoding.given)
        else:
            fields["is_text"] = encoding.is_text
        return cls(asked=setup.asked, model=setup.spec, seed=setup.seed, ends=setup.ends, **fields)


@dataclass(frozen=True, slots=True)
class SavedModel:
    recipe: Recipe
    data: Piece

    @classmethod
    def of(cls, learned: Learned) -> Self:
        setup = learned.setup
        return cls(Recipe.of(setup), Piece.of(learned.tape.read(), setup.encoding))

    def planned(self, limits: Limits) -> Task[Any]:
        """The task of learning it, checked as any request is. Its outcome has the `learned`."""
        recipe, encoding = self.recipe, self._encoding(limits)
        stream = self.data.coded_by(getattr(encoding, "codes", {}))
        stream = without_empty_runs(stream, run_is_empty=True)
        return plan_learning(
            recipe.asked, recipe.model, encoding, recipe.seed, recipe.ends, stream, limits
        )

    def _encoding(self, limits: Limits) -> Encoding:
        recipe, labels = self.recipe, self.data.labels
        if isinstance(recipe.model, RealSpec) != (labels is None):
            raise InvalidRequest("model", "It is for another kind of data.", _NOT_OURS)
        if labels is None:
            size = self.data.stream.shape[1]
            return Coordinates(size, recipe.vectors or size > 1)
        if recipe.alphabet is None:
            is_open, event = has_open_form(recipe.model), event_named(recipe.asked)
            return Alphabet(labels, False, is_open, recipe.is_text, event)
        if not set(labels) <= set(recipe.alphabet):
            raise InvalidRequest("alphabet", "The data hold other labels.", _NOT_OURS)
        return Alphabet(declared_labels(recipe.alphabet, limits.alphabet), declared=True)


def extended(learned: Learned, piece: Piece, tick: Tick = no_tick) -> Learned:
    """A copy that has also learned a piece that was checked against it, as an update's is."""
    encoding = learned.setup.encoding
    if piece.labels is not None and not encoding.declared:
        encoding = encoding.including(piece.labels)
    stream = piece.coded_by(getattr(encoding, "codes", {}))
    return learned.replayed(without_empty_runs(stream, learned.run_is_empty), encoding, tick)
