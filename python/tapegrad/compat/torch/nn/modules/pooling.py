"""What PyTorch's file of this name has beyond tapegrad's."""

from tapegrad.nn.modules.utils import _pair, _single, _triple

__all__ = ["_pair", "_single", "_triple"]
