"""An ONNX graph as values that point to their operands, and the small formulas that translations share."""

import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

import numpy as np

from .. import _C
from .._types import DTYPES

BOOL, INT32, INT64, FLOAT32, FLOAT64 = map(
    DTYPES.__getitem__, ("bool", "int32", "int64", "float32", "float64")
)
# What a value is, if not the result of an ONNX operator.
INPUT, WEIGHT, LITERAL, PART, MISSING = "#input", "#weight", "#literal", "#part", "#missing"

Shape = tuple[int, ...]
_Item = TypeVar("_Item")
_serials = itertools.count()


class OnnxExporterError(RuntimeError):
    """No ONNX file would compute what the model does."""


def _binary(op: str, dtype: _C.dtype | None = None, *, is_reflected: bool = False) -> Callable[..., "Value"]:
    def method(self: "Value", other: Any) -> "Value":
        return Value(op, *((other, self) if is_reflected else (self, other)), dtype=dtype)

    return method


class Value:
    """The result of an operator. Numbers among the operands take the dtype of the last value there.

    Whatever may change with a dynamic size has to be a literal operand, and not an attribute.
    """

    def __init__(self, op: str, *operands: Any, dtype: _C.dtype | None = None, **attributes: Any) -> None:
        given = [x for x in operands if isinstance(x, Value)]
        self.op, self.attributes = op, attributes
        self.operands: list[Value | None] = [
            x if x is None or isinstance(x, Value) else literal(x, given[-1].dtype) for x in operands
        ]
        self.dtype: _C.dtype = dtype or given[0].dtype
        self.serial = next(_serials)
        self.varies: bool = any(x.varies for x in given)  # with the graph's inputs
        self.shape: Shape | None = None  # known for the results of tapegrad's ops
        self.data: Any = None  # an array for a literal, and a tensor for a weight
        self.is_arbitrary = False  # any other number would do, as for the stride of a dimension of size 1
        self.origin: Any = None  # what a translation leaves for those of later ops

    __add__, __radd__ = _binary("Add"), _binary("Add", is_reflected=True)
    __sub__, __rsub__ = _binary("Sub"), _binary("Sub", is_reflected=True)
    __mul__, __rmul__ = _binary("Mul"), _binary("Mul", is_reflected=True)
    __truediv__, __rtruediv__ = _binary("Div"), _binary("Div", is_reflected=True)
    __lt__, __le__ = _binary("Less", BOOL), _binary("LessOrEqual", BOOL)
    __gt__, __ge__ = _binary("Greater", BOOL), _binary("GreaterOrEqual", BOOL)
    __and__, __or__, __xor__ = _binary("And"), _binary("Or"), _binary("Xor")
    equals = _binary("Equal", BOOL)

    def __neg__(self) -> "Value":
        return Value("Neg", self)

    def __invert__(self) -> "Value":
        return Value("Not", self)

    @property
    def sizes(self) -> Shape:
        assert self.shape is not None
        return self.shape

    def part(self, index: int, dtype: _C.dtype | None = None) -> "Value":
        """One result of an operator that was given `results=n`."""
        return Value(PART, self, dtype=dtype, index=index)


def literal(data: Any, dtype: _C.dtype) -> Value:
    """The data stays as exact as it was given, so that its dependence on a size can be seen."""
    value = Value(LITERAL, dtype=dtype)
    value.data = np.asarray(data)
    value.shape = value.data.shape
    return value


def integers(data: Any) -> Value:
    return literal(np.asarray(data, np.int64), INT64)


def missing(what: str, dtype: _C.dtype, *operands: Value) -> Value:
    """Stands for what cannot be exported. That is an error only if a result needs it."""
    value = Value(MISSING, *operands, dtype=dtype, what=what)
    value.varies = True
    return value


def cast(x: Value, dtype: _C.dtype) -> Value:
    if x.dtype == dtype:
        return x
    if x.op == LITERAL and x.dtype in (BOOL, INT64, FLOAT64) and x.data.dtype.name == x.dtype._name:
        return literal(x.data, dtype)
    result = Value("Cast", x, dtype=dtype, to=dtype)
    result.shape = x.shape
    return result


def widened(dtype: _C.dtype) -> _C.dtype:
    """The dtype to compute in: 16-bit floats are for storage, and runtimes lack most ops on narrow integers."""
    return dtype if dtype.itemsize >= 4 else FLOAT32 if dtype.is_floating_point else INT32


def where(condition: Value, a: Any, b: Any, dtype: _C.dtype | None = None) -> Value:
    dtype = dtype or (a if isinstance(a, Value) else b).dtype
    return Value(
        "Where", condition, *(x if isinstance(x, Value) else literal(x, dtype) for x in (a, b)), dtype=dtype
    )


def reshape(x: Value, shape: Sequence[int]) -> Value:
    return Value("Reshape", x, integers(shape), allowzero=1 if 0 in shape else None)


def expand(x: Value, shape: Shape) -> Value:
    return x if x.shape == shape else Value("Expand", x, integers(shape))


def zeros(shape: Shape, dtype: _C.dtype) -> Value:
    return Value("Expand", literal(0, dtype), integers(shape))


def permute(x: Value, order: Iterable[int]) -> Value:
    perm = list(order)
    return x if perm == sorted(perm) else Value("Transpose", x, perm=perm)


def swap_last(x: Value, rank: int) -> Value:
    return permute(x, [*range(rank - 2), rank - 1, rank - 2])


def unsqueeze(x: Value, *axes: int) -> Value:
    return Value("Unsqueeze", x, integers(axes)) if axes else x


def squeeze(x: Value, *axes: int) -> Value:
    return Value("Squeeze", x, integers(axes)) if axes else x


def positions(count: int, later_dims: int = 0) -> Value:
    """0, 1, ... along a dimension that has `later_dims` of size 1 after it."""
    return unsqueeze(Value("Range", integers(0), integers(count), integers(1)), *range(1, later_dims + 1))


def reachable(roots: Iterable[_Item], operands: Callable[[_Item], Iterable[_Item | None]]) -> list[_Item]:
    seen = dict.fromkeys(roots)
    waiting = list(seen)
    while waiting:
        for operand in operands(waiting.pop()):
            if operand is not None and operand not in seen:
                seen[operand] = None
                waiting.append(operand)
    return list(seen)


def in_order(results: Iterable[Value]) -> list[Value]:
    """All that the results need, each after its operands."""
    return sorted(reachable(results, lambda value: value.operands), key=lambda value: value.serial)


def digest(results: Sequence[Value]) -> int:
    """The same for graphs that have the same operators, weights and numbers."""
    digests: dict[Value | None, int] = {None: 0}
    for value in in_order(results):
        data = (value.data.shape, value.data.tobytes()) if value.op == LITERAL else None
        operands = [digests[x] for x in value.operands]
        if value.op.removeprefix("Bitwise") in ("Add", "Mul", "And", "Or", "Xor"):
            operands.sort()
        digests[value] = hash((value.op, value.dtype, repr(value.attributes), data, repr(operands)))
    return hash(repr([digests[value] for value in results]))
