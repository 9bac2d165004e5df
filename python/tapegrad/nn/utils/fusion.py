"""Folding a batch norm in `eval` mode into the convolution or linear layer before it."""

import copy
from typing import Any, TypeVar

from ... import _C, _types
from ..._C import Var
from ..modules.module import Module
from ..parameter import Parameter

__all__ = ["fuse_conv_bn_eval", "fuse_conv_bn_weights", "fuse_linear_bn_eval", "fuse_linear_bn_weights"]

_Module = TypeVar("_Module", bound=Module)


def fuse_conv_bn_weights(
    conv_w: Var,
    conv_b: Var | None,
    bn_rm: Var,
    bn_rv: Var,
    bn_eps: float,
    bn_w: Var | None,
    bn_b: Var | None,
    transpose: bool = False,
) -> tuple[Parameter, Parameter]:
    """The weight and the bias that do the work of both layers. `transpose` is for a transposed convolution."""
    wide = _C.promote_types(bn_rv.dtype, _types.DTYPES["float32"])
    scale = (bn_rv.to(wide) + bn_eps).rsqrt() * (1 if bn_w is None else bn_w)
    bias = ((0 if conv_b is None else conv_b) - bn_rm.to(wide)) * scale + (0 if bn_b is None else bn_b)
    # A transposed weight is (groups inputs, outputs of a group, kernel...).
    groups = max(len(scale) // conv_w.shape[1], 1) if transpose else 1
    by_group = conv_w.unflatten(0, (groups, -1))
    per_output = scale.view(groups, *[1] * transpose, -1, *[1] * (conv_w.ndim - 1 - transpose))
    weight = (by_group * per_output).flatten(0, 1)
    like = conv_w if conv_b is None else conv_b
    return Parameter(weight.to(conv_w.dtype), conv_w.requires_grad), Parameter(
        bias.to(like.dtype), like.requires_grad
    )


def fuse_linear_bn_weights(
    linear_w: Var,
    linear_b: Var | None,
    bn_rm: Var,
    bn_rv: Var,
    bn_eps: float,
    bn_w: Var | None,
    bn_b: Var | None,
) -> tuple[Parameter, Parameter]:
    """The weight and the bias that do the work of a linear layer and the batch norm after it."""
    return fuse_conv_bn_weights(linear_w, linear_b, bn_rm, bn_rv, bn_eps, bn_w, bn_b)


def _fused(op: str, layer: Any, bn: Any, transpose: bool) -> Any:
    if layer.training or bn.training or bn.running_mean is None or bn.running_var is None:
        raise AssertionError(
            f"{op}: both layers must be in eval mode, and the batch norm needs running statistics"
        )
    fused = copy.deepcopy(layer)
    fused.weight, fused.bias = fuse_conv_bn_weights(
        layer.weight, layer.bias, bn.running_mean, bn.running_var, bn.eps, bn.weight, bn.bias, transpose
    )
    return fused


def fuse_conv_bn_eval(conv: _Module, bn: Module, transpose: bool = False) -> _Module:
    """A copy of `conv` that gives `bn(conv(x))`. tapegrad's transposed convolutions need no `transpose`."""
    fused: _Module = _fused("fuse_conv_bn_eval", conv, bn, transpose or getattr(conv, "transposed", False))
    return fused


def fuse_linear_bn_eval(linear: _Module, bn: Module) -> _Module:
    """A copy of `linear` that gives `bn(linear(x))`."""
    fused: _Module = _fused("fuse_linear_bn_eval", linear, bn, False)
    return fused
