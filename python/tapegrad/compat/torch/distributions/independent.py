"""What PyTorch's file of this name has beyond tapegrad's."""

from tapegrad import Size

__all__ = ["Size"]
