"""Makes one graph from the traces of a function at several sizes.

The traces must have the same operators. Each number in which they differ must have a formula, which the graph computes.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._values import INT64, LITERAL, Value, cast, integers, literal, reachable, reshape, unsqueeze
from ._fitting import Fitter
from ._formulas import Writer

_Column = tuple[Any, ...]  # one thing as each trace has it
_LONGEST_LIST = 64  # of numbers that may depend on the sizes: shapes and bounds, and not tables


class Mismatch(Exception):
    """Says how the traces differ."""


def _operands(column: _Column) -> list[_Column | None]:
    first = column[0]
    for other in column[1:]:
        if (other.op, other.dtype, len(other.operands)) != (first.op, first.dtype, len(first.operands)):
            raise Mismatch(f"one has {first.op.lstrip('#')} where another has {other.op.lstrip('#')}")
        if other.attributes != first.attributes or [not x for x in other.operands] != [
            not x for x in first.operands
        ]:
            raise Mismatch(f"they differ in the settings of {first.op.lstrip('#')}")
        if first.op == LITERAL and other.shape != first.shape:
            raise Mismatch(f"a constant has the shape {first.shape} in one, and {other.shape} in another")
    return [operands if operands[0] else None for operands in zip(*(x.operands for x in column), strict=True)]


def matched(outputs: Sequence[Sequence[Value]]) -> list[_Column]:
    """The values that correspond in the traces with these outputs, each after its operands."""
    if len({len(results) for results in outputs}) > 1:
        raise Mismatch("they have different numbers of results")
    return sorted(reachable(zip(*outputs, strict=True), _operands), key=lambda column: column[0].serial)


def size_of(value: Value, axis: int) -> Value:
    return Value("Gather", Value("Shape", value, dtype=INT64), integers(axis))


def _general_literal(column: _Column, fitter: Fitter, write: Writer) -> Value:
    first: Value = column[0]
    if all(other.data.tobytes() == first.data.tobytes() for other in column):
        return first
    if first.data.size > _LONGEST_LIST or first.data.dtype == np.bool_:
        raise Mismatch(f"a constant of shape {first.shape} has other values")
    elements = []
    for numbers in zip(*(x.data.ravel().tolist() for x in column), strict=True):
        if (formula := fitter.find(numbers)) is None:
            raise Mismatch(f"a number is {', '.join(map(str, numbers))} in turn, by no simple formula")
        is_fixed = len(set(numbers)) == 1
        elements.append(literal(formula, first.dtype) if is_fixed else cast(write(formula), first.dtype))
    if not first.shape:
        return elements[0]
    vector = Value("Concat", *(unsqueeze(x, 0) for x in elements), axis=0)
    return vector if len(first.shape) == 1 else reshape(vector, first.shape)


def generalized(outputs: Sequence[Sequence[Value]], fitter: Fitter, write: Writer) -> list[Value]:
    """The outputs of one graph for all sizes. Its inputs are those of the first trace."""
    made: dict[_Column, Value] = {}
    for column in matched(outputs):
        first = column[0]
        if first.op == LITERAL:
            made[column] = _general_literal(column, fitter, write)
        elif not first.operands:
            made[column] = first
        else:
            operands = [x and made[x] for x in _operands(column)]
            made[column] = Value(first.op, *operands, dtype=first.dtype, **first.attributes)
    return [made[column] for column in zip(*outputs, strict=True)]


def checked(zero: Value, checks: Sequence[tuple[str, Value]]) -> Value:
    """The same vector of one zero, by nodes that fail in turn unless each condition holds.

    ONNX has no assertion. An index out of range is an error, and a runtime's message for it has the node's name.
    """
    labels: dict[str, Value] = {}
    for label, condition in checks:
        labels[label] = labels[label] & condition if label in labels else condition
    for label, condition in labels.items():
        index = unsqueeze(cast(~condition, INT64), 0)
        zero = Value("Gather", zero, index, label=f"this model was exported for {label}")
    return zero
