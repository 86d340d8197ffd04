"""What a state fixes."""

from dataclasses import dataclass
from typing import Annotated, Any, Generic, TypeVar

from pydantic import Field, TypeAdapter

from nextsym.core.contract import Model
from nextsym.data.alphabet import Alphabet
from nextsym.data.encoding import Encoding
from nextsym.data.observations import Coordinates
from nextsym.models.catalog import build
from nextsym.models.choices import check_grown
from nextsym.schemas.specs import AnySpec, EndsChoice

E = TypeVar("E", bound=Encoding, covariant=True)

_SPEC: TypeAdapter[AnySpec] = TypeAdapter(Annotated[AnySpec, Field(discriminator="type")])
_ENCODINGS = {kind.__name__: kind for kind in (Alphabet, Coordinates)}


@dataclass(slots=True)  # freezing it would slow every plan
class Setup(Generic[E]):
    asked: AnySpec
    spec: AnySpec  # with its choices made
    encoding: E
    seed: int
    ends: EndsChoice
    ranks_runs: bool  # whether the state keeps a `RunRecord`
    model: Model[Any]

    def grown(self, encoding: Encoding) -> "Setup[Any]":
        """For an alphabet with more labels."""
        if encoding is self.encoding:
            return self
        check_grown(self.spec, encoding)
        model = build(self.spec, encoding, self.seed, 0, averaged=False)
        return Setup(self.asked, self.spec, encoding, self.seed, self.ends, self.ranks_runs, model)

    def described(self) -> dict[str, Any]:
        return {
            "asked": self.asked.model_dump(),
            "spec": self.spec.model_dump(),
            "encoding": [type(self.encoding).__name__, self.encoding.described()],
            "seed": self.seed,
            "ends": self.ends,
        }

    @staticmethod
    def load(described: dict[str, Any]) -> "Setup[Encoding]":
        """Of a kept state, whose model therefore does not depend on the length."""
        asked, spec = (_SPEC.validate_python(described[name]) for name in ("asked", "spec"))
        kind, arguments = described["encoding"]
        encoding, seed = _ENCODINGS[kind](**arguments), described["seed"]
        model = build(spec, encoding, seed, 0, averaged=False)
        ranks_runs = isinstance(encoding, Alphabet)
        return Setup(asked, spec, encoding, seed, described["ends"], ranks_runs, model)
