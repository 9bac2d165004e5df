"""What a translation is given, and where it is listed."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

from .._memory import Place
from .._values import Shape, Value, cast, expand


class Call(NamedTuple):
    """One application of an op. An input that was left out is None."""

    name: str
    fields: dict[str, Any]
    inputs: list[Any]
    outputs: list[Place]
    opset: int

    @property
    def kind(self) -> str:
        return str(self.fields["kind"])

    @property
    def shape(self) -> Shape:
        return self.outputs[0].shape

    def part_of(self, whole: Place) -> Place:
        """What C++'s `describe_part` described."""
        shift, shape, strides = (self.fields[name] for name in ("shift", "shape", "strides"))
        return Place(whole.offset + shift, tuple(shape), tuple(strides), whole.dtype)

    @staticmethod
    def broadcast(x: Value, place: Place) -> Value:
        return expand(cast(x, place.dtype), place.shape)


# It gives the first results, which are then cast to their dtypes, or None if it cannot take this call.
_Translation = Callable[[Call], Value | Sequence[Value] | None]
_Function = TypeVar("_Function", bound=_Translation)
TRANSLATIONS: dict[str, _Translation] = {}
# Views that are not here are gathered by their strides.
VIEWS: dict[str, Callable[[Call], Value]] = {}


def translates(*kinds: str, table: dict[str, Any] = TRANSLATIONS) -> Callable[[_Function], _Function]:
    def add(function: _Function) -> _Function:
        table.update(dict.fromkeys(kinds, function))
        return function

    return add
