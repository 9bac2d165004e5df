"""Files, beyond `save` and `load`."""

from ._serialization import load, load_objects, save, save_for_pytorch
from ._serialization._atomic import write_atomically
from ._serialization._safetensors import safetensors_index, safetensors_metadata

__all__ = [
    "load",
    "load_objects",
    "safetensors_index",
    "safetensors_metadata",
    "save",
    "save_for_pytorch",
    "write_atomically",
]
