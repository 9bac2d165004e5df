"""What libraries take from PyTorch's extension."""

import enum

from tapegrad import Generator, Size, Tensor, device, dtype, is_grad_enabled, layout, memory_format
from tapegrad.overrides import DisableTorchFunction, DisableTorchFunctionSubclass
from tapegrad.overrides import disabled_torch_function as _disabled_torch_function_impl
from tapegrad.overrides import has_torch_function as _has_torch_function

__all__ = [
    "DisableTorchFunction",
    "DisableTorchFunctionSubclass",
    "DispatchKey",
    "Generator",
    "Size",
    "TensorBase",
    "_TensorBase",
    "_TensorMeta",
    "_disabled_torch_function_impl",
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
