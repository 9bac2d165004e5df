"""Formulas of sizes, which can be worked out in NumPy or written into a graph.

A formula is a number, `(SIZE, name)` for a dynamic dimension, `(SEEN, index)` for one of a call's numbers whose own
formula is not known yet, or `(operation, *formulas)`. The operations mean what they do in Python.
"""

import functools
import operator
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from .._translations._elementwise import floor_divide, remainder
from .._values import BOOL, FLOAT64, INT64, Value, cast, literal, where

Formula = Any
SIZE, SEEN = "size", "seen"


def _nonzero(divisor: Value) -> Value:
    """A runtime may crash on an integer division by zero, even in a condition that is not needed."""
    return divisor if not divisor.operands else where(divisor.equals(0), 1, divisor)


# Each in NumPy, and in ONNX.
_OPERATIONS: dict[str, tuple[Callable[..., Any], Callable[..., Value]]] = {
    **{name: (getattr(operator, name),) * 2 for name in ("add", "sub", "mul", "truediv", "lt", "le")},
    "eq": (operator.eq, Value.equals),
    "floordiv": (operator.floordiv, lambda a, b: floor_divide(a, _nonzero(b))),
    "mod": (operator.mod, lambda a, b: remainder(a, _nonzero(b))),
    "pow": (np.float_power, functools.partial(Value, "Pow")),
    "min": (np.minimum, functools.partial(Value, "Min")),
    "max": (np.maximum, functools.partial(Value, "Max")),
    "floor": (lambda x: np.floor(x).astype(np.int64), lambda x: cast(Value("Floor", x), INT64)),
    "round": (lambda x: np.rint(x).astype(np.int64), lambda x: cast(Value("Round", x), INT64)),
    "not": (np.logical_not, operator.invert),
    "and": (np.logical_and, operator.and_),
    "or": (np.logical_or, operator.or_),
}
_OF_FLOATS = ("truediv", "pow", "floor", "round")


def is_constant(formula: Formula) -> bool:
    return type(formula) is not tuple


def joined(operation: str, formulas: Iterable[Formula]) -> Formula:
    """As a balanced tree, so that a long list needs no deep recursion."""
    parts = list(formulas)
    if len(parts) < 2:
        return parts[0] if parts else operation == "and"
    half = len(parts) // 2
    return operation, joined(operation, parts[:half]), joined(operation, parts[half:])


def parts_of(formula: Formula) -> list[Formula]:
    """The formula, and all those within it."""
    if is_constant(formula) or formula[0] in (SIZE, SEEN):
        return [formula]
    return [formula, *(part for operand in formula[1:] for part in parts_of(operand))]


def is_polynomial(formula: Formula) -> bool:
    return all(is_constant(part) or part[0] in (SIZE, "add", "sub", "mul") for part in parts_of(formula))


def dims_in(formula: Formula) -> set[str]:
    return {part[1] for part in parts_of(formula) if not is_constant(part) and part[0] == SIZE}


def resolved(formula: Formula, formula_of: Callable[[int], Formula]) -> Formula:
    """The formula in the dynamic dimensions alone. It is a number if it needs none."""
    if is_constant(formula):
        return formula
    if formula[0] in (SIZE, SEEN):
        return formula if formula[0] == SIZE else formula_of(formula[1])
    operation, *operands = formula[0], *(resolved(operand, formula_of) for operand in formula[1:])
    if operation in ("eq", "le", "lt") and operands[0] == operands[1]:
        return operation != "lt"
    whole = operation, *operands
    return np.asarray(evaluator({})(whole)).item() if all(map(is_constant, operands)) else whole


def evaluator(sizes: Mapping[str, Any]) -> Callable[[Formula], Any]:
    """Works formulas out at these sizes, which may be arrays."""

    @functools.lru_cache(maxsize=256, typed=True)
    def value(formula: Formula) -> Any:
        if is_constant(formula) or formula[0] == SIZE:
            return np.asarray(formula if is_constant(formula) else sizes[formula[1]])
        with np.errstate(all="ignore"):
            return _OPERATIONS[formula[0]][0](*map(value, formula[1:]))

    return value


class Writer:
    """Writes formulas into a graph. `sizes` has the value of each dimension, and `largest` a bound of it."""

    def __init__(self, sizes: Mapping[str, Value], largest: Mapping[str, int]) -> None:
        self._values: dict[Formula, Value] = {(SIZE, name): size for name, size in sizes.items()}
        self._bounds = {self._values[SIZE, name]: float(size) for name, size in largest.items()}
        self.fits_int64: list[Value] = []  # conditions, since Python's integers have no limit

    def __call__(self, formula: Formula) -> Value:
        if is_constant(formula):
            return literal(formula, {bool: BOOL, int: INT64, float: FLOAT64}[type(formula)])
        if formula not in self._values:
            operation, operands = formula[0], [self(operand) for operand in formula[1:]]
            if operation in _OF_FLOATS or any(x.dtype == FLOAT64 for x in operands):
                operands = [cast(x, FLOAT64) for x in operands]
            self._values[formula] = value = _OPERATIONS[operation][1](*operands)
            bounds = [self._bounds.get(x, 0) if x.operands else abs(float(x.data)) for x in operands]
            self._bounds[value] = bounds[0] * bounds[1] if operation == "mul" else sum(bounds)
            if value.dtype == INT64 and (operation in _OF_FLOATS or self._bounds[value] > 2.0**62):
                wide = [cast(x, FLOAT64) for x in operands]
                rough = _OPERATIONS[operation][1](*wide) if operation in ("add", "sub", "mul") else wide[0]
                self.fits_int64.append(Value("Abs", rough) < 2.0**62)
                self._bounds[value] = 2.0**62
        return self._values[formula]
