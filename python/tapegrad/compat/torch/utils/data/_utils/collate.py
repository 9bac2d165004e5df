"""PyTorch's file for these names."""

from tapegrad.utils.data import default_collate, default_convert

__all__ = ["default_collate", "default_convert"]
