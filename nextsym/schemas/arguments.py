"""What the library's calls take, for editors and type checkers."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol, TypeAlias

from numpy.typing import NDArray

from nextsym.schemas.specs import Label, SpecName, SymbolSpec


class Array(Protocol):
    """A numpy array, or a pandas series or data frame."""

    def __array__(self) -> NDArray[Any]: ...


# A string is one symbol a character, and bytes one a byte.
Symbols: TypeAlias = Sequence[Label | None] | Array
History: TypeAlias = Sequence[Symbols] | Array
Values: TypeAlias = Sequence[float | Sequence[float | None] | Array | None] | Array
RealHistory: TypeAlias = Sequence[Values] | Array
ModelChoice: TypeAlias = SpecName | SymbolSpec | Mapping[str, Any]
