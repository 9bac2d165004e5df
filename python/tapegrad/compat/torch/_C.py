"""What libraries take from PyTorch's extension."""

from tapegrad.compat import _idle
from tapegrad.overrides import DisableTorchFunction, DisableTorchFunctionSubclass
from tapegrad.overrides import disabled_torch_function as _disabled_torch_function_impl
from tapegrad.overrides import has_torch_function as _has_torch_function

__all__ = [
    "DisableTorchFunction",
    "DisableTorchFunctionSubclass",
    "_disabled_torch_function_impl",
    "_has_torch_function",
]
__all__ += list(_idle.add_to(globals()))
