"""PyTorch's file for these names."""

from tapegrad.nn import Linear, Module, ModuleList, Sequential

__all__ = ["Linear", "Module", "ModuleList", "Sequential"]
