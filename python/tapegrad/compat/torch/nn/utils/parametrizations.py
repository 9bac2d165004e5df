"""What PyTorch's file of this name has beyond tapegrad's."""

from tapegrad.nn.utils import parametrize

__all__ = ["parametrize"]
