"""What PyTorch's file of this name has beyond tapegrad's."""

from tapegrad.nn import (
    LazyConv1d,
    LazyConv2d,
    LazyConv3d,
    LazyConvTranspose1d,
    LazyConvTranspose2d,
    LazyConvTranspose3d,
    Parameter,
    UninitializedParameter,
    init,
)
from tapegrad.nn.modules.utils import _pair, _single, _triple

__all__ = [
    "LazyConv1d",
    "LazyConv2d",
    "LazyConv3d",
    "LazyConvTranspose1d",
    "LazyConvTranspose2d",
    "LazyConvTranspose3d",
    "Parameter",
    "UninitializedParameter",
    "_pair",
    "_single",
    "_triple",
    "init",
]
