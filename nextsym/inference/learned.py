"""A model's state together with all that is needed to continue from it."""

import json
from dataclasses import dataclass

import numpy as np
from pydantic import TypeAdapter

from nextsym.core.contract import Model, State, Tick, no_tick
from nextsym.core.forecast import Forecast
from nextsym.data.alphabet import Alphabet
from nextsym.data.stream import BREAK, Arrays, Codes, Shape, arrays_under, filed_under
from nextsym.models.catalog import build
from nextsym.schemas.specs import AnySpec, Label, Spec

_SPEC: TypeAdapter[AnySpec] = TypeAdapter(Spec)


@dataclass(frozen=True, slots=True)
class Setup:
    """What a state fixes."""

    asked: AnySpec
    spec: AnySpec  # with its choices made
    alphabet: Alphabet
    declared_order: list[Label] | None
    seed: int
    model: Model[Forecast]


@dataclass(slots=True)
class Learned:
    """A state and the shape of its data. Others may be reading it: advance a copy."""

    setup: Setup
    state: State[Forecast]
    shape: Shape
    run_is_empty: bool  # so beginning a new run adds no break

    def copy(self) -> "Learned":
        return Learned(self.setup, self.state.copy(), self.shape, self.run_is_empty)

    def absorb(self, codes: Codes, tick: Tick = no_tick) -> None:
        """Replay what a task added, which is its `codes`."""
        if len(codes):
            self.state.absorb(codes, tick)
            self.shape += Shape.of(codes, self.setup.alphabet.size)
            self.run_is_empty = leaves_run_empty(codes, self)

    def dump(self) -> Arrays:
        """Numeric arrays that share memory with the state where it is large."""
        setup, shape = self.setup, self.shape
        header = {
            "asked": setup.asked.model_dump(),
            "spec": setup.spec.model_dump(),
            "labels": setup.declared_order or setup.alphabet.labels,
            "declared": setup.alphabet.declared,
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
        alphabet = Alphabet(header["labels"], header["declared"])
        order = header["labels"] if alphabet.declared else None
        shape = Shape(arrays["counts"], *header["shape"])
        model = build(spec, alphabet, order, header["seed"], shape.length, averaged=False)
        setup = Setup(asked, spec, alphabet, order, header["seed"], model)
        return cls(setup, model.load(arrays_under("state/", arrays)), shape, header["run_is_empty"])


def leaves_run_empty(codes: Codes, before: Learned | None) -> bool:
    """Whether the current run holds no symbol once the codes follow a state, or nothing."""
    if len(codes):
        return bool(codes[-1] == BREAK)
    return before is None or before.run_is_empty
