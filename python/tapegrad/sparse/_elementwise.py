"""Arithmetic, and the functions of one tensor that map zero to zero."""

import functools
from collections.abc import Callable
from typing import Any

from .. import _C
from .._C import Var
from .._constructors import broadcast_shapes
from ._building import to_dense
from ._members import linear_map, overwrite
from ._places import (
    entries_at,
    have_same_places,
    in_layout,
    merged,
    pairs_at_same_places,
    rearranged,
    with_sparse_dims,
)
from ._shapes import broadcast_to
from ._tensor import SparseTensor, handles, refuse, with_entries


def _in_place(op: str, function: Callable[..., Any], target: Var, *args: Any, **kwargs: Any) -> Var:
    if not isinstance(target, SparseTensor):
        return getattr(target, op)(*(x.to_dense() if isinstance(x, Var) else x for x in args), **kwargs)  # type: ignore[no-any-return]
    # A rule may save the entries, which are about to change.
    is_recorded = _C.is_recording() and any(isinstance(x, Var) and x.requires_grad for x in (target, *args))
    result = function(target.clone() if is_recorded else target, *args, **kwargs)
    if not isinstance(result, SparseTensor):
        raise RuntimeError(f"{op}: the result is dense, so it cannot be written to a sparse tensor")
    if result._shape != target._shape or not _C.can_cast(result.dtype, target.dtype):
        raise RuntimeError(
            f"{op}: cannot write {result.dtype} of shape {tuple(result._shape)} to {target.dtype} "
            f"of shape {tuple(target._shape)}"
        )
    return overwrite(
        op, target, in_layout(op, linear_map(result, lambda x: x.to(target.dtype)), target._layout)
    )


def _register(name: str, function: Callable[..., Any], operator: str = "") -> None:
    """With its form in place, and the same for an operator, which by default has the function's name."""
    handles(name, f"__{operator or name}__")(function)
    handles(f"{name}_", f"__i{operator or name}__")(functools.partial(_in_place, f"{name}_", function))


def _keeping_zero(name: str, input: Any, *args: Any, **kwargs: Any) -> SparseTensor:
    """Applies a function to the entries, once it has shown that it leaves the other elements zero."""
    if not isinstance(input, SparseTensor) or any(
        isinstance(x, Var) and x.ndim for x in (*args, *kwargs.values())
    ):
        refuse(name, "a sparse tensor together with another tensor")
    if (args or kwargs) and getattr(_C.zeros((), dtype=input.dtype, device="cpu"), name)(
        *args, **kwargs
    ) != 0:
        refuse(name, "a sparse tensor with arguments that change its zeros")
    input = merged(input)
    return with_entries(input, getattr(input._entries, name)(*args, **kwargs))


_KEEPING_ZERO = (
    "abs angle asin asinh atan atanh ceil clamp clamp_max clamp_min deg2rad erf erfinv expm1 floor frac "
    "isinf isnan isneginf isposinf log1p nan_to_num pow rad2deg round sgn sign signbit sin sinh sqrt "
    "square tan tanh trunc floor_divide ne gt lt"
)
for _name in _KEEPING_ZERO.split():
    _register(_name, functools.partial(_keeping_zero, _name), "floordiv" if _name == "floor_divide" else "")
_register("neg", lambda input: linear_map(input, Var.neg))
handles("positive", "__pos__", "resolve_conj", "resolve_neg")(lambda input: input)
handles("conj", "conj_physical")(lambda input: linear_map(input, Var.conj))
handles("real", "get real")(lambda input: linear_map(input, _C.real))
handles("imag", "get imag")(lambda input: linear_map(input, _C.imag))
handles("view_as_real")(lambda input: with_entries(input, _C.view_as_real(input._entries)))
handles("relu_")(functools.partial(_in_place, "relu_", functools.partial(_keeping_zero, "relu")))
handles("relu")(lambda input, inplace=False: input.relu_() if inplace else _keeping_zero("relu", input))


def _alike(op: str, a: SparseTensor, b: SparseTensor) -> tuple[SparseTensor, SparseTensor]:
    """Both with one shape, and one number of sparse dimensions."""
    if a._shape != b._shape:
        raise RuntimeError(
            f"{op}: two sparse tensors need one shape, not {tuple(a._shape)} and {tuple(b._shape)}"
        )
    count = max(len(a._places), len(b._places))
    return with_sparse_dims(a, count), with_sparse_dims(b, count)


def _scaled(op: str, tensor: Var, alpha: Any, dtype: Any) -> Any:
    """In the sum's dtype. The dense op says which values of `alpha` that allows."""
    tensor = tensor.to(dtype)
    if not isinstance(tensor, SparseTensor):
        return getattr(tensor.new_zeros(()), op)(tensor, alpha=alpha)
    if op == "add" and type(alpha) is int and alpha == 1:
        return tensor
    return with_entries(tensor, _scaled(op, tensor._entries, alpha, dtype))


def _add_into(dense: Var, term: SparseTensor) -> Var:
    if term._shape != dense.shape or not len(term._places):
        return dense.add_(to_dense(term))
    if len(term._places) == 1:
        return dense.index_add_(0, term._places[0], term._entries)
    return dense.index_put_(tuple(term._places), term._entries, accumulate=True)


def _add(op: str, input: Any, other: Any, *, alpha: Any = 1) -> Var:
    if not (isinstance(input, Var) and isinstance(other, Var)):
        refuse(op, "a sparse tensor and a number")
    dtype = _C.result_type(input, other)
    a: Any
    a, b = input.to(dtype), _scaled(op, other, alpha, dtype)
    if not (isinstance(a, SparseTensor) and isinstance(b, SparseTensor)):
        dense, term = (b, a) if isinstance(a, SparseTensor) else (a, b)
        if any(map(_C._is_transformed, (dense, term))) or dense.shape != term.shape:
            return dense + to_dense(term)  # type: ignore[no-any-return]
        return _add_into(dense.clone(), term)
    a, b = _alike(op, a, b)
    if have_same_places(a, b):
        return with_entries(a, a._entries + b._entries)
    total = rearranged(op, a, _C.cat([a._places, b._places], 1), _C.cat([a._entries, b._entries]), a._shape)
    return merged(total) if a._is_coalesced and b._is_coalesced else total


def _add_in_place(op: str, target: Var, other: Any, *, alpha: Any = 1) -> Var:
    if isinstance(target, SparseTensor) or _C.result_type(target, other) is not target.dtype:
        return _in_place(f"{op}_", functools.partial(_add, op), target, other, alpha=alpha)
    return _add_into(target, _scaled(op, other, alpha, target.dtype))


for _name in ("add", "sub"):
    handles(_name, f"__{_name}__")(functools.partial(_add, _name))
    handles(f"{_name}_", f"__i{_name}__")(functools.partial(_add_in_place, _name))
handles("__radd__")(lambda input, other: _add("add", other, input))
handles("__rsub__", "rsub")(lambda input, other, alpha=1: _add("sub", other, input, alpha=alpha))


def _mul(input: Any, other: Any) -> SparseTensor:
    a, b = (input, other) if isinstance(input, SparseTensor) else (other, input)
    if not isinstance(b, Var) or not (b.ndim or isinstance(b, SparseTensor)):
        return linear_map(a, lambda entries: entries * b)
    shape, dtype = broadcast_shapes(a.shape, b.shape), _C.result_type(a, b)
    a, b = broadcast_to(a.to(dtype), shape), b.to(dtype)
    if not isinstance(b, SparseTensor):
        return with_entries(a, a._entries * entries_at(b, a))
    a, b = map(merged, _alike("mul", a, broadcast_to(b, shape)))
    if have_same_places(a, b):
        return with_entries(a, a._entries * b._entries)
    ours, theirs = pairs_at_same_places(a, b)
    return merged(rearranged("mul", a, a._places[:, ours], a._entries[ours] * b._entries[theirs], shape))


def _div(input: Any, other: Any, *, rounding_mode: str | None = None) -> SparseTensor:
    """As in PyTorch, the elements that are not stored stay zero even if the divisor is."""
    if (
        not isinstance(input, SparseTensor)
        or isinstance(other, SparseTensor)
        or (isinstance(other, Var) and other.ndim)
    ):
        refuse("div", "a sparse tensor, but to divide it by a number")
    return linear_map(
        input if rounding_mode is None else merged(input), lambda x: x.div(other, rounding_mode=rounding_mode)
    )


_register("mul", _mul)
_register("div", _div, "truediv")
_register("true_divide", _div)
handles("__rmul__")(_mul)


@handles("equal")
def _equal(input: Var, other: Var) -> bool:
    if input.shape != other.shape:
        return False
    if not (isinstance(input, SparseTensor) and isinstance(other, SparseTensor)):
        return input.to_dense().equal(other.to_dense())
    return all(
        x._entries.eq(entries_at(y, x)).all() for x, y in ((merged(input), other), (merged(other), input))
    )
