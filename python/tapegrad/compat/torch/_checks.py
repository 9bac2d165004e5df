"""PyTorch's checks and its arithmetic on sizes, which are always plain numbers here."""

import functools
import operator
from collections.abc import Callable
from typing import Any

import tapegrad as tg

__all__ = [
    "_assert",
    "_assert_async",
    "_check",
    "_check_index",
    "_check_is_size",
    "_check_not_implemented",
    "_check_tensor_all",
    "_check_tensor_all_with",
    "_check_type",
    "_check_value",
    "_check_with",
    "_shape_as_tensor",
    "sym_float",
    "sym_int",
    "sym_ite",
    "sym_max",
    "sym_min",
    "sym_not",
    "sym_sum",
]

_Message = Callable[[], str] | None


def _check_with(error_type: type[Exception], cond: object, message: _Message = None) -> None:
    if not cond:
        raise error_type("expected the condition to be true" if message is None else message())


def _check_tensor_all_with(error_type: type[Exception], cond: tg.Var, message: _Message = None) -> None:
    _check_with(error_type, cond.is_meta or cond.all(), message)


_check = functools.partial(_check_with, RuntimeError)
_check_index = functools.partial(_check_with, IndexError)
_check_not_implemented = functools.partial(_check_with, NotImplementedError)
_check_type = functools.partial(_check_with, TypeError)
_check_value = functools.partial(_check_with, ValueError)
_check_tensor_all = functools.partial(_check_tensor_all_with, RuntimeError)


def _check_is_size(i: int, message: _Message = None, *, max: int | None = None) -> None:
    _check(i >= 0 and (max is None or i <= max), message)


def _assert(condition: object, message: str) -> None:
    if not condition:
        raise AssertionError(message)


def _assert_async(tensor: tg.Var, assert_msg: str = "expected a true value") -> None:
    _check_tensor_all(tensor, lambda: assert_msg)


def _shape_as_tensor(input: tg.Var) -> tg.Var:
    return tg.tensor(input.shape, dtype=tg.int64, device="cpu")


def sym_ite(b: bool, t: Any, f: Any) -> Any:
    return t if b else f


sym_float, sym_int, sym_max, sym_min, sym_not, sym_sum = float, int, max, min, operator.not_, sum
