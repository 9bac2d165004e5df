"""Normalization over the last dimensions."""

from collections.abc import Iterable, Sequence

from ..._C import Var
from .. import functional, init
from ._factory import Device, DType, blank_parameter
from .module import Module

__all__ = ["LayerNorm", "RMSNorm"]


class _RowNorm(Module):
    def __init__(self, shape: int | Sequence[int], has_weight: bool, device: Device, dtype: DType) -> None:
        super().__init__()
        self.normalized_shape = tuple(shape) if isinstance(shape, Iterable) else (shape,)
        self.elementwise_affine = has_weight
        self.register_parameter(
            "weight", blank_parameter(self.normalized_shape, device, dtype) if has_weight else None
        )

    def reset_parameters(self) -> None:
        """Sets the weight to ones, and a bias to zeros."""
        for name, parameter in self.named_parameters(recurse=False):
            init.constant_(parameter, 1 if name == "weight" else 0)

    def extra_repr(self) -> str:
        return f"{self.normalized_shape}, eps={self.eps}, elementwise_affine={self.elementwise_affine}"


class LayerNorm(_RowNorm):
    """(input - mean) / sqrt(variance + eps) * weight + bias, over the last dimensions."""

    def __init__(
        self,
        normalized_shape: int | Sequence[int],
        eps: float = 1e-5,
        elementwise_affine: bool = True,
        bias: bool = True,
        device: Device = None,
        dtype: DType = None,
    ) -> None:
        super().__init__(normalized_shape, elementwise_affine, device, dtype)
        self.eps = eps
        has_bias = elementwise_affine and bias
        self.register_parameter(
            "bias", blank_parameter(self.normalized_shape, device, dtype) if has_bias else None
        )
        self.reset_parameters()

    def forward(self, input: Var) -> Var:
        return functional.layer_norm(input, self.normalized_shape, self.weight, self.bias, self.eps)


class RMSNorm(_RowNorm):
    """input / sqrt(mean(input^2) + eps) * weight, over the last dimensions. `eps` defaults to the machine's."""

    def __init__(
        self,
        normalized_shape: int | Sequence[int],
        eps: float | None = None,
        elementwise_affine: bool = True,
        device: Device = None,
        dtype: DType = None,
    ) -> None:
        super().__init__(normalized_shape, elementwise_affine, device, dtype)
        self.eps = eps
        self.reset_parameters()

    def forward(self, input: Var) -> Var:
        return functional.rms_norm(input, self.normalized_shape, self.weight, self.eps)
