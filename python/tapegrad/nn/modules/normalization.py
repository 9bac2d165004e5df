"""Normalization of each sample by its own statistics."""

from collections.abc import Iterable, Sequence

from ..._C import Var
from .. import functional
from ._factory import Device, DType, blank_parameter, reset_affine
from .module import Module

__all__ = ["CrossMapLRN2d", "GroupNorm", "LayerNorm", "LocalResponseNorm", "RMSNorm"]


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
        reset_affine(self)

    def extra_repr(self) -> str:
        return f"{self.normalized_shape}, eps={self.eps}, elementwise_affine={self.elementwise_affine}"


class LayerNorm(_RowNorm):
    """Shifts and scales each sample's features to a mean of 0 and a variance of 1.

        out = (input - mean) / sqrt(variance + eps) * weight + bias

    The variance divides by the count. Unlike batch norm, it treats each sample alone, and the same after `eval()`.

    - `normalized_shape`: the size of the last dimension, or of the last few, over which the statistics are taken.
    - `elementwise_affine`: whether it learns `weight` and `bias`, which have that shape and start at 1 and 0.

    Shapes: the result has the input's shape.

    >>> nn.LayerNorm(3)(tapegrad.tensor([[0.0, 10.0, 50.0], [100.0, 200.0, 600.0]])).detach()
    tensor([[-0.9258, -0.4629,  1.3887],
            [-0.9258, -0.4629,  1.3887]])
    """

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

    def extra_repr(self) -> str:
        return f"{super().extra_repr()}, bias={self.bias is not None}"


class RMSNorm(_RowNorm):
    """x / sqrt(mean(x^2) + eps) * weight, over the last dimensions. `eps` defaults to the machine's.

    It is `LayerNorm` without the mean taken away, and without a bias. `normalized_shape` is the size of the last
    dimension, or of the last few. The result has the input's shape.

    >>> nn.RMSNorm(2)(tapegrad.tensor([1.0, 7.0])).detach()  # divided by 5
    tensor([0.2000, 1.4000])
    """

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

    def forward(self, x: Var) -> Var:
        return functional.rms_norm(x, self.normalized_shape, self.weight, self.eps)


class GroupNorm(Module):
    """Standardizes each group of channels of (batch, channels, ...), with a weight and a bias for each channel.

        out = (input - mean) / sqrt(variance + eps) * weight + bias

    The statistics are taken in each sample alone, over a group's channels and all their positions, so it works with a
    batch of any size. `num_groups` must divide `num_channels`. The result has the input's shape.

    >>> nn.GroupNorm(2, 4)(tapegrad.tensor([[0.0, 10.0, 500.0, 100.0]])).detach().round(decimals=3)
    tensor([[-1.,  1.,  1., -1.]])
    """

    def __init__(
        self,
        num_groups: int,
        num_channels: int,
        eps: float = 1e-5,
        affine: bool = True,
        device: Device = None,
        dtype: DType = None,
        *,
        bias: bool = True,
    ) -> None:
        super().__init__()
        if num_groups < 1 or num_channels % num_groups:
            raise ValueError(
                f"GroupNorm: num_channels={num_channels} must be divisible by num_groups={num_groups}"
            )
        self.num_groups = num_groups
        self.num_channels = num_channels
        self.eps = eps
        self.affine = affine
        shape = (num_channels,)
        self.register_parameter("weight", blank_parameter(shape, device, dtype) if affine else None)
        self.register_parameter("bias", blank_parameter(shape, device, dtype) if affine and bias else None)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Sets the weight to ones, and the bias to zeros."""
        reset_affine(self)

    def forward(self, input: Var) -> Var:
        return functional.group_norm(input, self.num_groups, self.weight, self.bias, self.eps)

    def extra_repr(self) -> str:
        return f"{self.num_groups}, {self.num_channels}, eps={self.eps}, affine={self.affine}, bias={self.bias is not None}"


class LocalResponseNorm(Module):
    """input / (k + alpha * mean(input^2)) ** beta, over `size` neighbouring channels."""

    def __init__(self, size: int, alpha: float = 1e-4, beta: float = 0.75, k: float = 1.0) -> None:
        super().__init__()
        self.size = size
        self.alpha = alpha
        self.beta = beta
        self.k = k

    def forward(self, input: Var) -> Var:
        return functional.local_response_norm(input, self.size, self.alpha, self.beta, self.k)

    def extra_repr(self) -> str:
        return f"{self.size}, alpha={self.alpha}, beta={self.beta}, k={self.k}"


class CrossMapLRN2d(LocalResponseNorm):
    """The older name of `LocalResponseNorm`, for (batch, channels, height, width)."""

    def __init__(self, size: int, alpha: float = 1e-4, beta: float = 0.75, k: float = 1) -> None:
        super().__init__(size, alpha, beta, k)

    def forward(self, input: Var) -> Var:
        if input.ndim != 4:
            raise ValueError(f"CrossMapLRN2d: needs 4 dimensions, not shape {tuple(input.shape)}")
        return super().forward(input)
