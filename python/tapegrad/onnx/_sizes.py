"""Makes one graph from the traces of a function at several sizes.

The traces must have the same operators. Each number in which they differ must be a simple formula of the dynamic
sizes, and the graph computes that formula.
"""

import functools
import itertools
import math
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from ._values import (
    FLOAT64,
    INPUT,
    INT64,
    LITERAL,
    Value,
    cast,
    integers,
    literal,
    reachable,
    reshape,
    unsqueeze,
)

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


def _size_of(value: Value, axis: int) -> Value:
    return Value("Gather", Value("Shape", value, dtype=INT64), integers(axis))


def _product(factors: list[Value]) -> Value:
    return functools.reduce(operator.mul, factors)


class _Formulas:
    """Finds formulas for numbers, in the sizes of the inputs and in those that operators work out, as pooling does."""

    def __init__(self) -> None:
        self._sizes: dict[_Column, Value] = {}
        self._found: dict[_Column, Value] = {}

    def learn(self, value: Value, shapes: Sequence[Sequence[int]]) -> None:
        for axis, column in enumerate(zip(*shapes, strict=False)):
            is_new = len(set(column)) > 1 and column not in self._sizes and column not in self._found
            if is_new and (value.op == INPUT or not self._linear(column)):
                self._sizes[column] = _size_of(value, axis)

    def find(self, column: _Column) -> Value:
        if column not in self._found:
            found = None
            if all(math.isfinite(number) and number == int(number) for number in column):
                whole = tuple(map(int, column))
                found = self._sizes.get(whole) or self._linear(whole) or self._rounded_or_limited(whole)
            if not (found := found or self._power(column)):
                raise Mismatch(f"a number is {', '.join(map(str, column))} in turn, by no simple formula")
            self._found[column] = found
        return self._found[column]

    def _terms(self) -> Iterator[tuple[list[int], Callable[[], Value]]]:
        """Products of up to four sizes, and sums and differences of two."""
        for count in range(1, 5):
            for factors in itertools.combinations_with_replacement(self._sizes, count):
                values = [self._sizes[factor] for factor in factors]
                yield (
                    list(map(math.prod, zip(*factors, strict=True))),
                    functools.partial(_product, values),
                )
        for (a, b), join in itertools.product(
            itertools.combinations(self._sizes, 2), (operator.add, operator.sub)
        ):
            yield list(map(join, a, b)), functools.partial(join, self._sizes[a], self._sizes[b])

    def _linear(self, column: _Column) -> Value | None:
        """a term + b, with whole a and b."""
        for term, make in self._terms():
            other = next((i for i, number in enumerate(term) if number != term[0]), 0)
            a = (column[other] - column[0]) // (term[other] - term[0] or 1)
            b = column[0] - a * term[0]
            if all(a * t + b == number for t, number in zip(term, column, strict=True)):
                scaled = make() if a == 1 else make() * a
                self._found[column] = scaled + b if b else scaled
                return self._found[column]
        return None

    def _rounded_or_limited(self, column: _Column) -> Value | None:
        """What halving a size gives, and the bounds of slices, which stop at the ends."""
        for sizes, value in self._sizes.items():
            most, kept = max(column), max(sizes) - max(column)
            if column == tuple(min(size, most) for size in sizes):
                return Value("Min", value, most)
            if len(set(column)) < 3:  # a step from 0 to any number would fit what follows
                continue
            if column == tuple(max(size - kept, 0) for size in sizes):
                return Value("Max", value - kept, 0)
            fits = [
                (d, b)
                for d in range(2, 65)
                for b in (0, d - 1)
                if column == tuple((size + b) // d for size in sizes)
            ]
            # Sizes that are all multiples of d do not tell rounding down from rounding up, nor need they.
            if len({d for d, _ in fits}) == 1:
                return (value + fits[0][1]) / fits[0][0]
        return None

    def _power(self, column: _Column) -> Value | None:
        """c term^p, as means and scales have."""
        for (term, make), power in itertools.product(self._terms(), (1, -1, 0.5, -0.5)):
            if min(term) > 0:
                factor = column[0] / term[0] ** power
                if all(
                    math.isclose(factor * t**power, n, rel_tol=1e-12)
                    for t, n in zip(term, column, strict=True)
                ):
                    return Value("Mul", Value("Pow", cast(make(), FLOAT64), power), factor)
        return None


def _general_literal(column: _Column, formulas: _Formulas) -> Value:
    first: Value = column[0]
    if all(other.data.tobytes() == first.data.tobytes() for other in column):
        return first
    if first.data.size > _LONGEST_LIST or first.data.dtype == np.bool_:
        raise Mismatch(f"a constant of shape {first.shape} has other values")
    elements = [
        literal(numbers[0], first.dtype)
        if len(set(numbers)) == 1
        else cast(formulas.find(numbers), first.dtype)
        for numbers in zip(*(x.data.ravel().tolist() for x in column), strict=True)
    ]
    if not first.shape:
        return elements[0]
    vector = Value("Concat", *(unsqueeze(x, 0) for x in elements), axis=0)
    return vector if len(first.shape) == 1 else reshape(vector, first.shape)


def generalized(inputs: Sequence[Sequence[Value]], outputs: Sequence[Sequence[Value]]) -> list[Value]:
    """The outputs of one graph for all sizes. Its inputs are those of the first trace."""
    formulas = _Formulas()
    made: dict[_Column, Value] = {}
    for column in zip(*inputs, strict=True):
        formulas.learn(column[0], [x.sizes for x in column])
    for column in matched(outputs):
        first = column[0]
        if first.op == LITERAL:
            made[column] = _general_literal(column, formulas)
        elif not first.operands:
            made[column] = first
        else:
            operands = [x and made[x] for x in _operands(column)]
            made[column] = Value(first.op, *operands, dtype=first.dtype, **first.attributes)
            if all(x.shape is not None for x in column):
                formulas.learn(made[column], [x.shape for x in column])
    return [made[column] for column in zip(*outputs, strict=True)]


def bounded(outputs: Sequence[Value], bounds: Sequence[tuple[str, Value, int, int, int]]) -> list[Value]:
    """The same outputs, from a graph that fails unless each (name, input, axis, least, most) holds.

    ONNX has no assertion. An index out of range is an error, and a runtime's message for it has the node's name.
    """
    zeros = []
    for name, value, axis, least, most in bounds:
        size = _size_of(value, axis)
        is_outside = cast((size < least) | (size > most), INT64)
        label = f"this model was exported for {name} from {least} to {most}"
        zeros.append(Value("Gather", integers([0]), is_outside, label=label))
    zero = functools.reduce(operator.add, zeros)
    return [Value("Reshape", x, Value("Shape", x, dtype=INT64) + zero) for x in outputs]
