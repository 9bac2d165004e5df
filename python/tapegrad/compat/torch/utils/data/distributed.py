"""What PyTorch's file of this name has beyond tapegrad's."""

from tapegrad.utils.data import Dataset

__all__ = ["Dataset"]
