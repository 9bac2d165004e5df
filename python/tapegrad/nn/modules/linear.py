"""Affine maps."""

from typing import Any

from ..._C import Var
from .. import functional
from ._factory import Device, DType, blank_parameter, draw_uniform
from .module import Module

__all__ = ["Bilinear", "Identity", "Linear"]


class Identity(Module):
    """Returns its input. It stands in for another module, so it takes any arguments and uses none.

    >>> model = nn.Sequential(nn.Linear(4, 8), nn.Linear(8, 2))
    >>> model[1] = nn.Identity()  # the model now gives its features
    >>> model(tapegrad.ones(4)).shape
    tapegrad.Size([8])
    """

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__()

    def forward(self, input: Any) -> Any:
        return input


class Linear(Module):
    """A fully connected layer: each output is a weighted sum of all the inputs, plus a bias.

        out = input @ weight.T + bias

    - `in_features`, `out_features`: the size of the last dimension, before and after.
    - `bias`: whether there is one.

    Shapes: (..., in_features) gives (..., out_features). `weight` is (out_features, in_features), and `bias` is
    (out_features,). Both start uniform within 1 / sqrt(in_features) of zero.

    >>> layer = nn.Linear(4, 3)
    >>> x = tapegrad.ones(8, 4)
    >>> layer(x).shape, layer.weight.shape
    (tapegrad.Size([8, 3]), tapegrad.Size([3, 4]))
    >>> tapegrad.allclose(layer(x), x @ layer.weight.T + layer.bias, atol=1e-6)
    True
    """

    def __init__(
        self,
        in_features: int,
        out_features: int,
        bias: bool = True,
        device: Device = None,
        dtype: DType = None,
    ) -> None:
        super().__init__()
        self.in_features = in_features
        self.out_features = out_features
        self.weight = blank_parameter((out_features, in_features), device, dtype)
        self.register_parameter("bias", blank_parameter((out_features,), device, dtype) if bias else None)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Draws the starting values."""
        draw_uniform((self.weight, self.bias), self.in_features)

    def forward(self, input: Var) -> Var:
        return functional.linear(input, self.weight, self.bias)

    def extra_repr(self) -> str:
        return (
            f"in_features={self.in_features}, out_features={self.out_features}, bias={self.bias is not None}"
        )


class Bilinear(Module):
    """input1 @ weight[i] @ input2 + bias[i], for each output i. Both start uniform within 1 / sqrt(in1_features)."""

    def __init__(
        self,
        in1_features: int,
        in2_features: int,
        out_features: int,
        bias: bool = True,
        device: Device = None,
        dtype: DType = None,
    ) -> None:
        super().__init__()
        self.in1_features = in1_features
        self.in2_features = in2_features
        self.out_features = out_features
        self.weight = blank_parameter((out_features, in1_features, in2_features), device, dtype)
        self.register_parameter("bias", blank_parameter((out_features,), device, dtype) if bias else None)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Draws the starting values."""
        draw_uniform((self.weight, self.bias), self.in1_features)

    def forward(self, input1: Var, input2: Var) -> Var:
        return functional.bilinear(input1, input2, self.weight, self.bias)

    def extra_repr(self) -> str:
        return (
            f"in1_features={self.in1_features}, in2_features={self.in2_features}, "
            f"out_features={self.out_features}, bias={self.bias is not None}"
        )
