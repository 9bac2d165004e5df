"""Helpers for writing distributions."""

import math
from collections.abc import Callable, Sequence
from typing import Any, Generic, TypeVar

from .. import _C, _types
from .._C import Var
from .._limits import finfo
from ._math import sum_last, triangle_side

__all__ = [
    "broadcast_all",
    "clamp_probs",
    "lazy_property",
    "logits_to_probs",
    "probs_to_logits",
    "tril_matrix_to_vec",
    "vec_to_tril_matrix",
]

_Value = TypeVar("_Value")


class lazy_property(Generic[_Value]):
    """An attribute that is computed when first read. It keeps its graph even if that is under `no_grad`."""

    def __init__(self, wrapped: Callable[[Any], _Value]) -> None:
        self.wrapped = wrapped
        self.__doc__ = wrapped.__doc__

    def __get__(self, instance: object, owner: type | None = None) -> _Value:
        if instance is None:
            return self  # type: ignore[return-value]
        with _C.enable_grad():
            value = self.wrapped(instance)
        setattr(instance, self.wrapped.__name__, value)
        return value


def broadcast_all(*values: Var | float) -> tuple[Var, ...]:
    """Tensors and numbers as tensors of one shape. Numbers take the dtype of the first floating tensor.

    They go to the tensors' device, as do 0-d tensors on the CPU.
    """
    dtypes = (value.dtype for value in values if isinstance(value, Var) and value.is_floating_point())
    dtype = next(dtypes, None) or _C.get_default_dtype()
    devices = [value.device for value in values if isinstance(value, Var)]
    device = max(devices, key=lambda each: each.type != "cpu", default=None)
    tensors = []
    for value in values:
        if not isinstance(value, Var) and not (
            hasattr(value, "__float__") and getattr(value, "ndim", 0) == 0
        ):
            raise ValueError(
                f"broadcast_all: expected tensors and numbers, not {type(value).__name__}; call tensor() on it"
            )
        tensor = value if isinstance(value, Var) else _C.tensor(value, dtype=dtype, device=device)
        tensors.append(tensor if tensor.ndim else tensor.to(device))
    if all(tensor.shape == tensors[0].shape for tensor in tensors):
        return tuple(tensors)
    return _C.broadcast_tensors(*tensors)


def _standard_normal(shape: Sequence[int], dtype: _types.dtype, device: _types.device | str) -> Var:
    """Scripts that write their own `rsample` import this name."""
    return _C.randn(shape, dtype=dtype, device=device)


_sum_rightmost = sum_last  # the name that libraries of flows import


def clamp_probs(probs: Var) -> Var:
    """Keeps probabilities one epsilon of their dtype away from 0 and 1."""
    eps = finfo(probs.dtype).eps
    return probs.clamp(eps, 1 - eps)


def probs_to_logits(probs: Var, is_binary: bool = False) -> Var:
    """Log-probabilities, or log-odds. Those of exactly 0 and 1 are finite, and beyond any other probability's."""
    limits = finfo(probs.dtype)
    lowest = math.log(limits.tiny) + math.log(limits.eps) - 1
    is_zero = probs == 0
    if not is_binary:
        return probs.masked_fill(is_zero, 1).log().masked_fill(is_zero, lowest)
    is_one = probs == 1
    return (
        probs.masked_fill(is_zero | is_one, 0.5)
        .logit()
        .masked_fill(is_zero, lowest)
        .masked_fill(is_one, -lowest)
    )


def logits_to_probs(logits: Var, is_binary: bool = False) -> Var:
    """The sigmoid of log-odds, or the softmax over the last dimension."""
    return logits.sigmoid() if is_binary else logits.softmax(-1)


def tril_matrix_to_vec(mat: Var, diag: int = 0) -> Var:
    """The entries of square matrices on and below the diagonal `diag`, row by row."""
    side = mat.shape[-1]
    if not -side <= diag < side:
        raise ValueError(f"tril_matrix_to_vec: a matrix of side {side} has no diagonal {diag}")
    rows, columns = _C.tril_indices(side, side, diag, device=mat.device)
    return mat[..., rows, columns]


def vec_to_tril_matrix(vec: Var, diag: int = 0) -> Var:
    """The inverse of `tril_matrix_to_vec`, with zeros elsewhere."""
    side = triangle_side(vec.shape[-1], diag)
    rows, columns = _C.tril_indices(side, side, diag, device=vec.device)
    flat = vec.new_zeros(*vec.shape[:-1], side * side).index_copy(-1, rows * side + columns, vec)
    return flat.unflatten(-1, (side, side))
