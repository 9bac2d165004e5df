"""Reductions and normalizations that leave out the elements where `mask` is false.

The mask broadcasts to the input. What it hides never reaches a result, be it NaN, and gets a gradient of zero.
With `dtype`, the input is converted first. There is no `MaskedTensor`.
"""

import inspect
import math
from collections.abc import Callable, Sequence
from typing import Any

from .. import _C
from .._C import Var
from .._limits import finfo, iinfo
from .._overriding import overridable
from .._types import DTYPES

__all__ = [
    "amax",
    "amin",
    "argmax",
    "argmin",
    "cumprod",
    "cumsum",
    "log_softmax",
    "logaddexp",
    "logsumexp",
    "mean",
    "median",
    "norm",
    "normalize",
    "prod",
    "softmax",
    "softmin",
    "std",
    "sum",
    "var",
]

_Dims = int | Sequence[int] | None
_Type = _C.dtype | None
_Mask = Var | None


def _is_inexact(x: Var) -> bool:
    return x.is_floating_point() or x.is_complex()


def _shown(x: Var, mask: _Mask) -> Var:
    return (x.new_ones((), dtype=DTYPES["bool"]) if mask is None else mask.bool()).expand(x.shape)


def _input_mask(input: Var, *args: Any, mask: _Mask = None, **kwargs: Any) -> Var:
    """Which elements a call with these arguments shows. PyTorch has this name and the next."""
    return _shown(input, mask)


def _output_mask(op: Callable[..., Var], input: Var, *args: Any, **kwargs: Any) -> Var:
    """Which results of this call come from an element that is shown. The others mean nothing."""
    call = inspect.signature(op).bind(input, *args, **kwargs)
    call.apply_defaults()
    shown, given = _input_mask(input, *args, **kwargs), call.arguments
    dim = None if given.get("dim") in ((), []) else given.get("dim")
    return shown.any(dim, given["keepdim"]) if "keepdim" in given else shown


def _filled(x: Var, mask: _Mask, value: float, dtype: _Type = None) -> Var:
    """`value` in the hidden places. For integers, an infinity stands for the end of their range."""
    x = x.to(dtype or x.dtype)
    if x.dtype == DTYPES["bool"]:
        value = value > 0
    elif math.isinf(value) and not _is_inexact(x):
        value = iinfo(x.dtype).max if value > 0 else iinfo(x.dtype).min
    return x if mask is None else _C.where(_shown(x, mask), x, value)


def _wide(x: Var) -> Var:
    """In a dtype in which long sums neither overflow nor stall."""
    return x.to(_C.promote_types(x.dtype, DTYPES["float32"]))


@overridable
def sum(
    input: Var, dim: _Dims = None, *, keepdim: bool = False, dtype: _Type = None, mask: _Mask = None
) -> Var:
    """The sum, which is 0 where all is hidden."""
    return _filled(input, mask, 0).sum(dim, keepdim, dtype=dtype)


@overridable
def prod(
    input: Var, dim: _Dims = None, *, keepdim: bool = False, dtype: _Type = None, mask: _Mask = None
) -> Var:
    """The product, which is 1 where all is hidden."""
    return _filled(input, mask, 1).prod(dim, keepdim, dtype=dtype)


@overridable
def cumsum(input: Var, dim: int, *, dtype: _Type = None, mask: _Mask = None) -> Var:
    """The running sum, by default in the input's dtype."""
    return _filled(input, mask, 0).cumsum(dim, dtype=dtype or input.dtype)


@overridable
def cumprod(input: Var, dim: int, *, dtype: _Type = None, mask: _Mask = None) -> Var:
    """The running product, by default in the input's dtype."""
    return _filled(input, mask, 1).cumprod(dim, dtype=dtype or input.dtype)


@overridable
def amax(
    input: Var, dim: _Dims = None, *, keepdim: bool = False, dtype: _Type = None, mask: _Mask = None
) -> Var:
    """The largest element, or the dtype's lowest value where all is hidden."""
    return _filled(input, mask, -math.inf, dtype).amax(dim, keepdim)


@overridable
def amin(
    input: Var, dim: _Dims = None, *, keepdim: bool = False, dtype: _Type = None, mask: _Mask = None
) -> Var:
    """The smallest element, or the dtype's highest value where all is hidden."""
    return _filled(input, mask, math.inf, dtype).amin(dim, keepdim)


def _first_shown(is_best: Var, x: Var, dim: int | None, keepdim: bool, dtype: _Type, mask: _Mask) -> Var:
    positions = ((is_best | x.isnan()) & _shown(x, mask)).byte().argmax(dim, keepdim)
    highest = (
        1 / finfo(x.dtype).eps
        if x.is_floating_point()
        else 1
        if x.dtype == DTYPES["bool"]
        else iinfo(x.dtype).max
    )
    fits = (x.numel() if dim is None or x.ndim == 0 else x.size(dim)) - 1 <= highest
    return positions.to(dtype or (x.dtype if fits else positions.dtype))


@overridable
def argmax(
    input: Var, dim: int | None = None, *, keepdim: bool = False, dtype: _Type = None, mask: _Mask = None
) -> Var:
    """The first position of the largest element. `dtype` is the result's: by default the input's, if it fits."""
    return _first_shown(input == amax(input, dim, keepdim=True, mask=mask), input, dim, keepdim, dtype, mask)


@overridable
def argmin(
    input: Var, dim: int | None = None, *, keepdim: bool = False, dtype: _Type = None, mask: _Mask = None
) -> Var:
    """The first position of the smallest element. `dtype` is as in `argmax`."""
    return _first_shown(input == amin(input, dim, keepdim=True, mask=mask), input, dim, keepdim, dtype, mask)


@overridable
def mean(
    input: Var, dim: _Dims = None, *, keepdim: bool = False, dtype: _Type = None, mask: _Mask = None
) -> Var:
    """The mean, which is NaN where all is hidden."""
    x = _filled(input, mask, 0, dtype)
    if not _is_inexact(x):
        raise ValueError(f"masked.mean: needs a floating or complex dtype, not {x.dtype}")
    return (_wide(x).sum(dim, keepdim) / _shown(x, mask).sum(dim, keepdim)).to(x.dtype)


@overridable
def median(
    input: Var, dim: int = -1, *, keepdim: bool = False, dtype: _Type = None, mask: _Mask = None
) -> Var:
    """The lower median. NaN wins, and is the result where all is hidden; for integers that is an error."""
    x = _filled(input, mask, math.inf, dtype)
    count = _shown(x, mask).sum(dim, True)
    middle = x.sort(dim).values.gather(dim, (count - 1).clamp_min(0) // 2)
    if x.is_floating_point():
        middle = _C.where((count == 0) | x.isnan().any(dim, True), math.nan, middle)
    else:
        _C._require(count > 0, "masked.median: integers have no median where all is hidden")
    return middle if keepdim else middle.squeeze(dim)


@overridable
def logsumexp(
    input: Var, dim: _Dims = None, *, keepdim: bool = False, dtype: _Type = None, mask: _Mask = None
) -> Var:
    """log(sum(exp(input))), by default in the input's dtype, even if that is an integer one."""
    x = _filled(input, mask, -math.inf, dtype)
    return x.logsumexp(() if dim is None else dim, keepdim).to(x.dtype)


@overridable
def logaddexp(
    input: Var, other: Var, *, dtype: _Type = None, input_mask: _Mask = None, other_mask: _Mask = None
) -> Var:
    """log(exp(input) + exp(other)), without the terms that are hidden."""
    return _filled(input, input_mask, -math.inf, dtype).logaddexp(
        _filled(other, other_mask, -math.inf, dtype)
    )


@overridable
def norm(
    input: Var,
    ord: float = 2.0,
    dim: _Dims = None,
    *,
    keepdim: bool = False,
    dtype: _Type = None,
    mask: _Mask = None,
) -> Var:
    """The vector norm of order `ord`."""
    return _C._linalg_vector_norm(_filled(input, mask, math.inf if ord < 0 else 0, dtype), ord, dim, keepdim)


def _spread(
    input: Var,
    dim: _Dims,
    unbiased: bool | None,
    correction: float | None,
    keepdim: bool,
    dtype: _Type,
    mask: _Mask,
    takes_root: bool,
) -> Var:
    if unbiased is not None and correction is not None:
        raise TypeError("masked.var and masked.std: give either unbiased or correction")
    given = input.to(dtype or input.dtype)
    x = _wide(given)
    deviations = _filled(x - mean(x, dim, keepdim=True, mask=mask), mask, 0)
    count = _shown(x, mask).sum(dim, keepdim).to(x.real.dtype)
    freedom = (count - (float(unbiased is not False) if correction is None else correction)).clamp_min(0)
    if takes_root:
        spread = _C._linalg_vector_norm(deviations, 2, dim, keepdim) / freedom.sqrt()
    else:
        spread = (deviations * deviations.conj()).real.sum(dim, keepdim) / freedom
    return spread.to(given.dtype if _is_inexact(given) else x.dtype)


@overridable
def var(
    input: Var,
    dim: _Dims = None,
    unbiased: bool | None = None,
    *,
    correction: float | None = None,
    keepdim: bool = False,
    dtype: _Type = None,
    mask: _Mask = None,
) -> Var:
    """The sum of squared deviations, divided by the count less `correction`, which is 1 by default."""
    return _spread(input, dim, unbiased, correction, keepdim, dtype, mask, takes_root=False)


@overridable
def std(
    input: Var,
    dim: _Dims = None,
    unbiased: bool | None = None,
    *,
    correction: float | None = None,
    keepdim: bool = False,
    dtype: _Type = None,
    mask: _Mask = None,
) -> Var:
    """The square root of `var`."""
    return _spread(input, dim, unbiased, correction, keepdim, dtype, mask, takes_root=True)


@overridable
def softmax(input: Var, dim: int, *, dtype: _Type = None, mask: _Mask = None) -> Var:
    """`softmax`, which is 0 in the hidden places, and NaN where all is hidden."""
    return _filled(input, mask, -math.inf, dtype).softmax(dim)


@overridable
def log_softmax(input: Var, dim: int, *, dtype: _Type = None, mask: _Mask = None) -> Var:
    """The logarithm of `softmax`."""
    return _filled(input, mask, -math.inf, dtype).log_softmax(dim)


@overridable
def softmin(input: Var, dim: int, *, dtype: _Type = None, mask: _Mask = None) -> Var:
    """`softmax` of the negated input."""
    return softmax(-input.to(dtype or input.dtype), dim, mask=mask)


@overridable
def normalize(
    input: Var, ord: float, dim: int, *, eps: float = 1e-12, dtype: _Type = None, mask: _Mask = None
) -> Var:
    """The input divided by its `norm` or by `eps`, whichever is larger, and 0 in the hidden places."""
    length = norm(input, ord, dim, keepdim=True, dtype=dtype, mask=mask)
    x = _filled(input, mask, 0, dtype)
    return (_wide(x) / _wide(length).clamp_min(eps)).to(x.dtype)
