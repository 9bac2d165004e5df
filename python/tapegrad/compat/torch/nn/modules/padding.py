"""What PyTorch's file of this name has beyond tapegrad's."""

from tapegrad.nn.modules.utils import _pair, _quadruple

__all__ = ["_pair", "_quadruple"]
