"""Layers that take the size of their input from the first call, or from a loaded state."""

import contextlib
import functools
import inspect
from typing import Any, ClassVar

from ... import _signatures
from ..._C import Var
from ..parameter import Parameter, UninitializedParameter, is_lazy
from . import batchnorm, conv, instancenorm
from ._factory import Device, DType
from .linear import Linear
from .module import Module

__all__ = [
    "LazyBatchNorm1d",
    "LazyBatchNorm2d",
    "LazyBatchNorm3d",
    "LazyConv1d",
    "LazyConv2d",
    "LazyConv3d",
    "LazyConvTranspose1d",
    "LazyConvTranspose2d",
    "LazyConvTranspose3d",
    "LazyInstanceNorm1d",
    "LazyInstanceNorm2d",
    "LazyInstanceNorm3d",
    "LazyLinear",
]


class _Lazy(Module):
    """Comes before the plain layer among a class's bases, and takes its arguments without the first.

    Once it knows that one, the module becomes a plain layer. Its parameters stay the same objects, so an
    optimizer may be made earlier.
    """

    _plain: ClassVar[Any]
    _size_name: ClassVar[str]

    def __init_subclass__(cls) -> None:
        if cls.__module__ == __name__ and cls.__name__ in __all__:
            cls._plain = cls.__bases__[-1]
            _spell_out(cls)

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        construct: Any = super().__init__
        construct(0, *args, **kwargs)
        self._arguments = args, kwargs
        for parameter in self.parameters():
            parameter.__class__ = UninitializedParameter

    def _size_of_input(self, input: Var) -> int:
        raise NotImplementedError

    def _size_of_state(self, name: str, tensor: Var) -> int | None:
        raise NotImplementedError

    def has_uninitialized_params(self) -> bool:
        """Whether the input's size is still unknown."""
        return "_arguments" in vars(self)

    def _materialize(self, size: int) -> None:
        args, kwargs = self._arguments
        tensors = [*self.parameters(), *self.buffers()]
        with tensors[0].device if tensors else contextlib.nullcontext():
            built = self._plain(size, *args, **kwargs)
        for name, parameter in built.named_parameters():
            ours = getattr(self, name)
            if is_lazy(ours):  # it may have been removed, replaced, or tied to a layer that ran earlier
                ours.__class__ = Parameter
                ours.data = parameter.to(ours)
        for name, buffer in built.named_buffers():
            if (ours := getattr(self, name)) is not None:
                setattr(self, name, buffer.to(ours))
        setattr(self, self._size_name, size)
        del self._arguments
        if type(self).__module__ == __name__:
            object.__setattr__(self, "__class__", self._plain)

    def forward(self, input: Var, *args: Any, **kwargs: Any) -> Any:
        plain = self._plain
        if self.has_uninitialized_params():
            self._materialize(self._size_of_input(input))
        return plain.forward(self, input, *args, **kwargs)

    def _load_from_state_dict(
        self, state_dict: dict[str, Any], prefix: str, *args: Any, **kwargs: Any
    ) -> None:
        given = {name: state_dict.get(prefix + name) for name, _ in self._own_state()}
        sizes = (self._size_of_state(name, x) for name, x in given.items() if isinstance(x, Var))
        if self.has_uninitialized_params() and (size := next(filter(None, sizes), None)):
            self._materialize(size)
        Module._load_from_state_dict(self, state_dict, prefix, *args, **kwargs)


def _spell_out(kind: Any) -> None:
    """Gives the class its own copy of each method that passes arguments on, with the plain layer's parameters."""

    def copy_of(name: str, parameters: list[inspect.Parameter]) -> None:
        method = getattr(_Lazy, name)

        @_signatures.showing(parameters)
        @functools.wraps(method)
        def copy(*args: Any, **kwargs: Any) -> Any:
            return method(*args, **kwargs)

        if getattr(kind, name) is method:
            setattr(kind, name, copy)

    itself, _size, *others = _signatures.parameters_of(kind._plain.__init__)
    copy_of("__init__", [itself, *others])
    copy_of("forward", _signatures.parameters_of(kind._plain.forward))


class LazyLinear(_Lazy, Linear):
    """`Linear` without `in_features`."""

    _size_name = "in_features"

    def _size_of_input(self, input: Var) -> int:
        return input.size(-1)

    def _size_of_state(self, name: str, tensor: Var) -> int | None:
        return tensor.shape[1] if name == "weight" and tensor.ndim == 2 else None


class _LazyConv(_Lazy):
    _size_name = "in_channels"

    def _size_of_input(self, input: Var) -> int:
        return input.size(-1 - len(self.kernel_size))

    def _size_of_state(self, name: str, tensor: Var) -> int | None:
        if name != "weight" or tensor.ndim < 2:
            return None
        return tensor.shape[0] if self.transposed else tensor.shape[1] * int(self.groups)


class _LazyBatchNorm(_Lazy):
    _size_name = "num_features"

    def _size_of_input(self, input: Var) -> int:
        return input.size(1)

    def _size_of_state(self, name: str, tensor: Var) -> int | None:
        return len(tensor) if tensor.ndim == 1 else None


class _LazyInstanceNorm(_LazyBatchNorm):
    def __init__(
        self,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = True,
        track_running_stats: bool = True,
        device: Device = None,
        dtype: DType = None,
        *,
        bias: bool = True,
    ) -> None:
        super().__init__(eps, momentum, affine, track_running_stats, device, dtype, bias=bias)

    def _size_of_input(self, input: Var) -> int:
        self._check_input_dim(input)
        return input.size(-min(self._ranks))


class LazyConv1d(_LazyConv, conv.Conv1d):
    """`Conv1d` without `in_channels`."""


class LazyConv2d(_LazyConv, conv.Conv2d):
    """`Conv2d` without `in_channels`."""


class LazyConv3d(_LazyConv, conv.Conv3d):
    """`Conv3d` without `in_channels`."""


class LazyConvTranspose1d(_LazyConv, conv.ConvTranspose1d):
    """`ConvTranspose1d` without `in_channels`."""


class LazyConvTranspose2d(_LazyConv, conv.ConvTranspose2d):
    """`ConvTranspose2d` without `in_channels`."""


class LazyConvTranspose3d(_LazyConv, conv.ConvTranspose3d):
    """`ConvTranspose3d` without `in_channels`."""


class LazyBatchNorm1d(_LazyBatchNorm, batchnorm.BatchNorm1d):
    """`BatchNorm1d` without `num_features`."""


class LazyBatchNorm2d(_LazyBatchNorm, batchnorm.BatchNorm2d):
    """`BatchNorm2d` without `num_features`."""


class LazyBatchNorm3d(_LazyBatchNorm, batchnorm.BatchNorm3d):
    """`BatchNorm3d` without `num_features`."""


class LazyInstanceNorm1d(_LazyInstanceNorm, instancenorm.InstanceNorm1d):
    """`InstanceNorm1d` without `num_features`. By default it has a weight, a bias and running statistics."""


class LazyInstanceNorm2d(_LazyInstanceNorm, instancenorm.InstanceNorm2d):
    """`InstanceNorm2d` without `num_features`. By default it has a weight, a bias and running statistics."""


class LazyInstanceNorm3d(_LazyInstanceNorm, instancenorm.InstanceNorm3d):
    """`InstanceNorm3d` without `num_features`. By default it has a weight, a bias and running statistics."""
