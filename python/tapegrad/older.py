"""The older spellings of PyTorch's functions, each in terms of its newer one.

`nn.functional` offers the activations and the upsampling too, and `tapegrad run` binds the rest under `torch`.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

from . import _C, _signatures, linalg
from ._C import Var
from ._overriding import overridable
from ._types import DTYPES

__all__ = [
    "celu_",
    "chain_matmul",
    "constant_pad_nd",
    "dropout",
    "elu_",
    "hardtanh_",
    "leaky_relu_",
    "range",
    "relu_",
    "resize_as_",
    "rrelu_",
    "selu_",
    "threshold_",
    "upsample",
    "upsample_bilinear",
    "upsample_nearest",
]

_Size = int | Sequence[int] | None
_Scale = float | Sequence[float] | None


@overridable
def relu_(input: Var) -> Var:
    """`relu`, in place."""
    return _C._nn_relu(input, inplace=True)


@overridable
def celu_(input: Var, alpha: float = 1.0) -> Var:
    """`celu`, in place."""
    return _C._nn_celu(input, alpha, inplace=True)


@overridable
def elu_(input: Var, alpha: float = 1.0) -> Var:
    """`elu`, in place."""
    return _C._nn_elu(input, alpha, inplace=True)


@overridable
def selu_(input: Var) -> Var:
    """`selu`, in place."""
    return _C._nn_selu(input, inplace=True)


@overridable
def hardtanh_(input: Var, min_val: float = -1.0, max_val: float = 1.0) -> Var:
    """`hardtanh`, in place."""
    return _C._nn_hardtanh(input, min_val, max_val, inplace=True)


@overridable
def leaky_relu_(input: Var, negative_slope: float = 0.01) -> Var:
    """`leaky_relu`, in place."""
    return _C._nn_leaky_relu(input, negative_slope, inplace=True)


@overridable
def rrelu_(input: Var, lower: float = 1 / 8, upper: float = 1 / 3, training: bool = False) -> Var:
    """`rrelu`, in place."""
    return _C._nn_rrelu(input, lower, upper, training, inplace=True)


@overridable
def threshold_(input: Var, threshold: float, value: float) -> Var:
    """`threshold`, in place."""
    return _C._nn_threshold(input, threshold, value, inplace=True)


@overridable
def upsample(
    input: Var,
    size: _Size = None,
    scale_factor: _Scale = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
) -> Var:
    """The older name of `interpolate`."""
    return _C._nn_interpolate(input, size, scale_factor, mode, align_corners)


@overridable
def upsample_nearest(input: Var, size: _Size = None, scale_factor: _Scale = None) -> Var:
    """`interpolate` by the nearest pixel."""
    return _C._nn_interpolate(input, size, scale_factor, "nearest")


@overridable
def upsample_bilinear(input: Var, size: _Size = None, scale_factor: _Scale = None) -> Var:
    """Bilinear `interpolate`, with the corners aligned."""
    return _C._nn_interpolate(input, size, scale_factor, "bilinear", align_corners=True)


def resize_as_(input: Var, the_template: Var) -> Var:
    """The method of this name."""
    return input.resize_as_(the_template)


def dropout(input: Var, p: float, train: bool) -> Var:
    """`nn.functional.dropout`, without defaults."""
    return _C._nn_dropout(input, p, train)


def chain_matmul(*matrices: Var) -> Var:
    """`linalg.multi_dot`, of one or more matrices that are given one by one."""
    return matrices[0].clone() if len(matrices) == 1 else linalg.multi_dot(matrices)


def constant_pad_nd(input: Var, pad: Sequence[int], value: float = 0) -> Var:
    """`nn.functional.pad` with a constant."""
    return _C._nn_pad(input, pad, value=value)


@_signatures.with_keywords(out=None, device=None, requires_grad=False, pin_memory=False, layout=None)
def range(start: float, end: float, step: float = 1, *, dtype: _C.dtype | None = None, **options: Any) -> Var:
    """`arange` that includes its end, and has the default floating dtype."""
    last = math.floor((end - start) / step)
    exact = _C.arange(start, start + (last + 0.5) * step, step, dtype=DTYPES["float64"], **options)
    return exact.to(dtype or _C.get_default_dtype())


def _as_function(method: str) -> Callable[..., Var]:
    def function(input: Var, *args: Any, **kwargs: Any) -> Var:
        result: Var = getattr(input, method)(*args, **kwargs)
        return result

    def unary(input: Var) -> Var:
        result: Var = getattr(input, method)()
        return result

    chosen: Callable[..., Var] = unary
    if getattr(Var, method)._signatures != ["(self) -> Var"]:
        itself, *others = _signatures.parameters_of(getattr(Var, method))
        chosen = _signatures.showing([itself.replace(name="input"), *others])(function)
    chosen.__name__ = chosen.__qualname__ = method
    chosen.__doc__ = f"The in-place form of `{method[:-1]}`."
    return chosen


_IN_PLACE = (
    "abs_ acos_ asin_ atan_ ceil_ clamp_ clamp_max_ clamp_min_ clip_ cos_ cosh_ detach_ erf_ erfc_ exp_ expm1_ "
    "floor_ index_put_ log_ log10_ log1p_ log2_ nan_to_num_ neg_ reciprocal_ round_ rsqrt_ sigmoid_ sin_ sinh_ sqrt_ "
    "square_ tan_ tanh_ trunc_ acosh_ addmv_ arccos_ arccosh_ arcsin_ arcsinh_ arctan_ arctanh_ as_strided_ asinh_ "
    "atanh_ conj_physical_ deg2rad_ exp2_ fix_ frac_ logit_ negative_ rad2deg_ sinc_ xlogy_"
)
__all__ += list(_IN_PLACE.split())
globals().update({name: _as_function(name) for name in _IN_PLACE.split()})
