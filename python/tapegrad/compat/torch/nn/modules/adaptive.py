"""What PyTorch's file of this name has beyond tapegrad's."""

from tapegrad.nn import Linear, Module, ModuleList, Sequential

__all__ = ["Linear", "Module", "ModuleList", "Sequential"]
