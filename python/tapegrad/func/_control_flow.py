"""Branches and loops as functions. They are Python's own, so a condition has one value, under `vmap` too."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from .._C import Var

_Result = TypeVar("_Result")


def cond(
    pred: bool | Var,
    true_fn: Callable[..., _Result],
    false_fn: Callable[..., _Result],
    operands: Sequence[Any] = (),
) -> _Result:
    """`true_fn(*operands)` if `pred` holds, and otherwise `false_fn(*operands)`."""
    return (true_fn if pred else false_fn)(*operands)


def while_loop(
    cond_fn: Callable[..., bool | Var], body_fn: Callable[..., Any], carried_inputs: Sequence[Any]
) -> tuple[Any, ...]:
    """Replaces the values by `body_fn(*values)` for as long as `cond_fn(*values)` holds, and returns them."""
    values = tuple(carried_inputs)
    while cond_fn(*values):
        result = body_fn(*values)
        values = tuple(result) if isinstance(result, tuple | list) else (result,)
    return values
