"""A model's state together with all that is needed to continue from it."""

import json
from dataclasses import dataclass
from typing import Annotated, Any, Generic, TypeVar

import numpy as np
from pydantic import Field, TypeAdapter

from nextsym.core.contract import Model, State, Tick, no_tick
from nextsym.data.alphabet import Alphabet
from nextsym.data.encoding import Encoding
from nextsym.data.observations import Coordinates
from nextsym.data.stream import BREAK, Arrays, Shape, Stream, arrays_under, filed_under, marks
from nextsym.models.catalog import build
from nextsym.schemas.specs import AnySpec

E = TypeVar("E", bound=Encoding, covariant=True)

_SPEC: TypeAdapter[AnySpec] = TypeAdapter(Annotated[AnySpec, Field(discriminator="type")])
_ENCODINGS = {kind.__name__: kind for kind in (Alphabet, Coordinates)}


@dataclass(frozen=True, slots=True)
class Setup(Generic[E]):
    """What a state fixes."""

    asked: AnySpec
    spec: AnySpec  # with its choices made
    encoding: E
    seed: int
    model: Model[Any]


@dataclass(slots=True)
class Learned:
    """A state and the shape of its data. Others may be reading it: advance a copy."""

    setup: Setup[Encoding]
    state: State[Any]
    shape: Shape
    run_is_empty: bool  # so beginning a new run adds no break

    def copy(self) -> "Learned":
        return Learned(self.setup, self.state.copy(), self.shape, self.run_is_empty)

    def absorb(self, stream: Stream, tick: Tick = no_tick) -> None:
        """Replay what a task added, which is its `stream`."""
        if len(stream):
            self.state.absorb(stream, tick)
            self.shape += Shape.of(stream, self.setup.encoding.size)
            self.run_is_empty = leaves_run_empty(stream, self)

    def dump(self) -> Arrays:
        """Numeric arrays that share memory with the state where it is large."""
        setup, shape = self.setup, self.shape
        header = {
            "asked": setup.asked.model_dump(),
            "spec": setup.spec.model_dump(),
            "encoding": [type(setup.encoding).__name__, setup.encoding.described()],
            "seed": setup.seed,
            "shape": [shape.length, shape.missing, shape.breaks],
            "run_is_empty": self.run_is_empty,
        }
        return {
            "header": np.frombuffer(json.dumps(header).encode(), np.uint8),
            "counts": shape.counts,
            **filed_under("state/", self.state.dump()),
        }

    @classmethod
    def load(cls, arrays: Arrays) -> "Learned":
        header = json.loads(arrays["header"].tobytes())
        asked, spec = (_SPEC.validate_python(header[name]) for name in ("asked", "spec"))
        kind, described = header["encoding"]
        encoding = _ENCODINGS[kind](**described)
        shape = Shape(arrays["counts"], *header["shape"])
        model = build(spec, encoding, header["seed"], shape.length, averaged=False)
        setup = Setup(asked, spec, encoding, header["seed"], model)
        return cls(setup, model.load(arrays_under("state/", arrays)), shape, header["run_is_empty"])


def leaves_run_empty(stream: Stream, before: Learned | None) -> bool:
    """Whether the current run holds nothing once the stream follows a state, or nothing."""
    if len(stream):
        return bool(marks(stream[-1:])[0] == BREAK)
    return before is None or before.run_is_empty
