"""PyTorch's file for these names."""

from . import FileWriter, SummaryWriter

__all__ = ["FileWriter", "SummaryWriter"]
