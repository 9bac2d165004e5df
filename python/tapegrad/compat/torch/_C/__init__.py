"""What libraries take from PyTorch's extension."""

import enum

from tapegrad import (
    Generator,
    Size,
    Tensor,
    cuda,
    device,
    dtype,
    get_default_device,
    is_grad_enabled,
    layout,
    memory_format,
)
from tapegrad.overrides import DisableTorchFunction, DisableTorchFunctionSubclass
from tapegrad.overrides import disabled_torch_function as _disabled_torch_function_impl
from tapegrad.overrides import has_torch_function as _has_torch_function

__all__ = [
    "DisableTorchFunction",
    "DisableTorchFunctionSubclass",
    "DispatchKey",
    "DispatchKeySet",
    "Generator",
    "Size",
    "TensorBase",
    "_TensorBase",
    "_TensorMeta",
    "_disabled_torch_function_impl",
    "_get_accelerator",
    "_get_default_device",
    "_has_torch_function",
    "device",
    "dtype",
    "is_grad_enabled",
    "layout",
    "memory_format",
]

TensorBase = _TensorBase = Tensor
_TensorMeta = type(Tensor)
DispatchKey = enum.Enum(
    "DispatchKey",
    "CPU CUDA Meta Autograd AutogradCPU AutogradCUDA AutocastCPU AutocastCUDA AutocastXPU "
    "CompositeExplicitAutograd CompositeImplicitAutograd",
)


def _get_accelerator() -> device:
    return device("cuda" if cuda.is_available() else "cpu")


def _get_default_device() -> str:
    return get_default_device().type


def DispatchKeySet(key: DispatchKey) -> frozenset[DispatchKey]:
    """A set of this one key, to be joined with others by `|`."""
    return frozenset([key])
