"""Finds the values that correspond in the traces of a function at several sizes, which must have the same operators."""

from collections.abc import Sequence
from typing import Any

from .._values import LITERAL, Value, reachable

Values = tuple[Any, ...]  # one value as each trace has it


class Mismatch(Exception):
    """Says how the traces differ."""


def operands_of(column: Values) -> list[Values | None]:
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


def matched(outputs: Sequence[Sequence[Value]]) -> list[Values]:
    """The values that correspond in the traces with these outputs, each after its operands."""
    if len({len(results) for results in outputs}) > 1:
        raise Mismatch("they have different numbers of results")
    return sorted(reachable(zip(*outputs, strict=True), operands_of), key=lambda column: column[0].serial)
