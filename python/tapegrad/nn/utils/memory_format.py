"""Laying out the weights of a model's convolutions."""

from typing import TypeVar

from ... import _types
from ..modules.module import Module

__all__ = ["convert_conv2d_weight_memory_format", "convert_conv3d_weight_memory_format"]

_Module = TypeVar("_Module", bound=Module)


def _convert(module: _Module, memory_format: _types.memory_format, rank: int) -> _Module:
    from ..modules.conv import _ConvNd  # the modules import this package

    for layer in module.modules():
        if isinstance(layer, _ConvNd) and len(layer.kernel_size) == rank:
            layer.weight.data = layer.weight.detach().clone(memory_format=memory_format)
    return module


def convert_conv2d_weight_memory_format(module: _Module, memory_format: _types.memory_format) -> _Module:
    """Gives this format to the weight of every 2D convolution in `module`, transposed or not."""
    return _convert(module, memory_format, 2)


def convert_conv3d_weight_memory_format(module: _Module, memory_format: _types.memory_format) -> _Module:
    """Gives this format to the weight of every 3D convolution in `module`, transposed or not."""
    return _convert(module, memory_format, 3)
