"""The older spellings in `nn.functional`: activations that end in an underscore, and upsampling by name."""

from collections.abc import Sequence

from . import _C
from ._C import Var
from ._overriding import overridable

__all__ = [
    "celu_",
    "elu_",
    "hardtanh_",
    "leaky_relu_",
    "relu_",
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
