"""The top-level forms of `nn.functional`'s layers, whose arguments come in another order and as numbers.

Libraries call them where they want the statistics too, or one function for every rank. `cudnn_enabled` changes nothing.
"""

import math
from collections.abc import Sequence
from typing import Any

from .. import _C
from .._C import Var
from .._overriding import overridable
from . import functional

__all__ = [
    "batch_norm",
    "convolution",
    "embedding",
    "grid_sampler",
    "grid_sampler_2d",
    "grid_sampler_3d",
    "instance_norm",
    "native_batch_norm",
    "native_group_norm",
    "native_layer_norm",
]


def _named(op: str, number: int, *names: str) -> str:
    if number not in range(len(names)):
        raise RuntimeError(f"{op}: {number} stands for none of {names}")
    return names[number]


def _moments(x: Var, dims: Sequence[int], eps: float, keepdim: bool = False) -> tuple[Var, Var]:
    """The mean, and one over the standard deviation."""
    variance, mean = _C.var_mean(x.float() if x.itemsize < 4 else x, dims, False, keepdim)
    return mean.to(x.dtype), (variance + eps).rsqrt().to(x.dtype)


@overridable
def native_layer_norm(
    input: Var, normalized_shape: Sequence[int], weight: Var | None, bias: Var | None, eps: float
) -> tuple[Var, Var, Var]:
    """`layer_norm`, and the mean and the inverse deviation that it used, which have no derivative."""
    out = functional.layer_norm(input, normalized_shape, weight, bias, eps)
    return out, *_moments(input.detach(), range(-len(normalized_shape), 0), eps, keepdim=True)


@overridable
def native_group_norm(
    input: Var, weight: Var | None, bias: Var | None, N: int, C: int, HxW: int, group: int, eps: float
) -> tuple[Var, Var, Var]:
    """`group_norm` of an input of N x C x HxW elements, and each group's mean and inverse deviation."""
    if (*input.shape[:2], math.prod(input.shape[2:])) != (N, C, HxW):
        raise RuntimeError(f"native_group_norm: shape {tuple(input.shape)} is not {N} x {C} x {HxW}")
    out = functional.group_norm(input, group, weight, bias, eps)
    return out, *_moments(input.reshape(N, group, C // group * HxW), [2], eps)


@overridable
def native_batch_norm(
    input: Var,
    weight: Var | None,
    bias: Var | None,
    running_mean: Var | None,
    running_var: Var | None,
    training: bool,
    momentum: float,
    eps: float,
) -> tuple[Var, Var, Var]:
    """`batch_norm`, and the batch's mean and inverse deviation, which are empty unless it is training."""
    out = functional.batch_norm(input, running_mean, running_var, weight, bias, training, momentum, eps)
    if not training:
        return out, input.new_empty(0), input.new_empty(0)
    return out, *_moments(input.detach(), [0, *range(2, input.ndim)], eps)


@overridable
def batch_norm(
    input: Var,
    weight: Var | None,
    bias: Var | None,
    running_mean: Var | None,
    running_var: Var | None,
    training: bool,
    momentum: float,
    eps: float,
    cudnn_enabled: bool,
) -> Var:
    """`nn.functional.batch_norm`, with the weights first."""
    return functional.batch_norm(input, running_mean, running_var, weight, bias, training, momentum, eps)


@overridable
def instance_norm(
    input: Var,
    weight: Var | None,
    bias: Var | None,
    running_mean: Var | None,
    running_var: Var | None,
    use_input_stats: bool,
    momentum: float,
    eps: float,
    cudnn_enabled: bool,
) -> Var:
    """`nn.functional.instance_norm`, with the weights first."""
    return functional.instance_norm(
        input, running_mean, running_var, weight, bias, use_input_stats, momentum, eps
    )


@overridable
def embedding(
    weight: Var, indices: Var, padding_idx: int = -1, scale_grad_by_freq: bool = False, sparse: bool = False
) -> Var:
    """`nn.functional.embedding`, with the table first. A negative `padding_idx` means none."""
    padding = padding_idx if padding_idx >= 0 else None
    return functional.embedding(
        indices, weight, padding, scale_grad_by_freq=scale_grad_by_freq, sparse=sparse
    )


@overridable
def convolution(
    input: Var,
    weight: Var,
    bias: Var | None,
    stride: Sequence[int],
    padding: Sequence[int],
    dilation: Sequence[int],
    transposed: bool,
    output_padding: Sequence[int],
    groups: int,
) -> Var:
    """The convolution, or transposed one, of the weight's rank. Only the latter reads `output_padding`."""
    if weight.ndim not in (3, 4, 5):
        raise RuntimeError(
            f"convolution: needs a weight of 3 to 5 dimensions, not of shape {tuple(weight.shape)}"
        )
    options: dict[str, Any] = {"output_padding": output_padding} if transposed else {}
    function = getattr(functional, f"conv{'_transpose' if transposed else ''}{weight.ndim - 2}d")
    out: Var = function(input, weight, bias, stride, padding, dilation=dilation, groups=groups, **options)
    return out


@overridable
def grid_sampler(
    input: Var, grid: Var, interpolation_mode: int, padding_mode: int, align_corners: bool
) -> Var:
    """`grid_sample`. The modes count bilinear, nearest and bicubic; and zeros, border and reflection."""
    mode = _named("grid_sampler", interpolation_mode, "bilinear", "nearest", "bicubic")
    padding = _named("grid_sampler", padding_mode, "zeros", "border", "reflection")
    return functional.grid_sample(input, grid, mode, padding, align_corners)


grid_sampler_2d = grid_sampler_3d = grid_sampler
