"""Batch norm."""

import sys
from typing import Any, ClassVar

from ... import _C, _types
from ..._C import Var
from .. import functional, init
from ._factory import Device, DType, blank_parameter, reset_affine
from .module import Module

__all__ = ["BatchNorm1d", "BatchNorm2d", "BatchNorm3d", "SyncBatchNorm"]


class _NormBase(Module):
    """A weight, a bias and running statistics for each channel, any of which may be None."""

    _ranks: ClassVar[tuple[int, ...]] = ()
    _optional_state = ("num_batches_tracked",)  # old checkpoints lack it

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = True,
        track_running_stats: bool = True,
        device: Device = None,
        dtype: DType = None,
        *,
        bias: bool = True,
    ) -> None:
        super().__init__()
        self.num_features = num_features
        self.eps = eps
        self.momentum = momentum
        self.affine = affine
        self.track_running_stats = track_running_stats
        shape = (num_features,)
        self.register_parameter("weight", blank_parameter(shape, device, dtype) if affine else None)
        self.register_parameter("bias", blank_parameter(shape, device, dtype) if affine and bias else None)
        statistics = {
            "running_mean": _C.zeros(shape, device=device, dtype=dtype),
            "running_var": _C.ones(shape, device=device, dtype=dtype),
            "num_batches_tracked": _C.zeros((), device=device, dtype=_types.DTYPES["int64"]),
        }
        for name, start in statistics.items():
            self.register_buffer(name, start if track_running_stats else None)
        self.reset_parameters()

    def reset_running_stats(self) -> None:
        """Forgets the batches seen so far."""
        if self.track_running_stats:
            init.zeros_(self.running_mean)
            init.ones_(self.running_var)
            init.zeros_(self.num_batches_tracked)

    def reset_parameters(self) -> None:
        """Sets the weight to ones and the bias to zeros, and resets the running statistics."""
        self.reset_running_stats()
        reset_affine(self)

    def _check_input_dim(self, input: Var) -> None:
        if self._ranks and input.ndim not in self._ranks:
            ranks = " or ".join(f"{rank}D" for rank in self._ranks)
            raise ValueError(f"{type(self).__name__}: expected {ranks} input, not shape {tuple(input.shape)}")

    def extra_repr(self) -> str:
        return (
            f"{self.num_features}, eps={self.eps}, momentum={self.momentum}, affine={self.affine}, "
            f"bias={self.bias is not None}, track_running_stats={self.track_running_stats}"
        )


class _BatchNorm(_NormBase):
    def forward(self, input: Var) -> Var:
        self._check_input_dim(input)
        learns = self.training and self.track_running_stats and self.num_batches_tracked is not None
        momentum: float | Var = self.momentum or 0.0
        if learns and self.momentum is None:  # the plain average of all batches
            momentum = 1 / (self.num_batches_tracked + 1).double()
        mean, variance = self.running_mean, self.running_var
        if self.training and not self.track_running_stats:
            mean = variance = None
        uses_batch = self.training or (mean is None and variance is None)
        if uses_batch and self.eps == 0:  # a constant channel would give NaN
            raise ValueError(
                f"{type(self).__name__}: eps must be positive when the batch's statistics are used"
            )
        output = functional.batch_norm(
            input, mean, variance, self.weight, self.bias, uses_batch, momentum, self.eps
        )
        if learns:
            self.num_batches_tracked.add_(1)
        return output


class BatchNorm1d(_BatchNorm):
    """Shifts and scales each channel to a mean of 0 and a variance of 1 over the batch.

        out = (input - mean) / sqrt(variance + eps) * weight + bias

    In training, the mean and the variance are the batch's own, so each channel needs more than one value. Running
    averages of them are kept, and those are used after `eval()`:

        running = (1 - momentum) * running + momentum * the batch's

    The batch's variance divides by the count in the first formula, and by the count less 1 in the second.

    - `num_features`: the number of channels.
    - `momentum`: None averages all batches equally.
    - `affine`: whether it learns `weight` and `bias`, which start at 1 and 0.
    - `track_running_stats`: if false, it uses the batch's statistics after `eval()` too.

    Shapes: (batch, num_features) or (batch, num_features, length), and the same for the result.

    >>> norm = nn.BatchNorm1d(2)
    >>> norm(tapegrad.tensor([[0.0, 10.0], [4.0, 50.0]])).detach().round(decimals=3)
    tensor([[-1., -1.],
            [ 1.,  1.]])
    >>> norm.running_mean
    tensor([0.2000, 3.0000])
    """

    _ranks = (2, 3)


class BatchNorm2d(_BatchNorm):
    """Shifts and scales each channel of a batch of images to a mean of 0 and a variance of 1.

    A channel's statistics are taken over the batch, the height and the width. `BatchNorm1d` has the formulas and the
    arguments. It subtracts the mean, so a convolution before it needs no bias.

    Shapes: (batch, num_features, height, width), and the same for the result.

    >>> out = nn.BatchNorm2d(3)(5 + 10 * tapegrad.randn(8, 3, 4, 4))
    >>> out.var((0, 2, 3), correction=0).detach().round(decimals=3)
    tensor([1., 1., 1.])
    """

    _ranks = (4,)


class BatchNorm3d(_BatchNorm):
    """`BatchNorm1d` for (batch, channels, depth, height, width)."""

    _ranks = (5,)


class SyncBatchNorm(_BatchNorm):
    """Batch norm of any rank, for programs that also run on several GPUs. It trains on one process only."""

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = True,
        track_running_stats: bool = True,
        process_group: Any = None,
        device: Device = None,
        dtype: DType = None,
        *,
        bias: bool = True,
    ) -> None:
        super().__init__(num_features, eps, momentum, affine, track_running_stats, device, dtype, bias=bias)
        self.process_group = process_group

    def _check_input_dim(self, input: Var) -> None:
        if input.ndim < 2:
            raise ValueError(f"SyncBatchNorm: expected at least 2D input, not shape {tuple(input.shape)}")

    def forward(self, input: Var) -> Var:
        distributed = sys.modules.get("tapegrad.distributed")  # no group exists before it is imported
        if (
            self.training
            and distributed is not None
            and distributed.is_initialized()
            and distributed.get_world_size(self.process_group) > 1
        ):
            raise ValueError(
                "SyncBatchNorm: cannot share statistics between processes; use BatchNorm2d, or GroupNorm"
            )
        return super().forward(input)

    @classmethod
    def convert_sync_batchnorm(cls, module: Module, process_group: Any = None) -> Module:
        """Replaces each batch norm in `module` by one of these with the same tensors, and returns the result."""
        converted = module
        if isinstance(module, _BatchNorm):
            settings = module.eps, module.momentum, module.affine, module.track_running_stats
            converted = cls(module.num_features, *settings, process_group).train(module.training)
            converted._parameters.update(module._parameters)
            converted._buffers.update(module._buffers)
        for name, child in list(module.named_children()):
            converted.add_module(name, cls.convert_sync_batchnorm(child, process_group))
        return converted
