"""The aliases that annotations use."""

import os
from typing import IO

from tapegrad import Size, Tensor, device, dtype

__all__ = ["Device", "FileLike", "Number", "Tensor", "_bool", "_device", "_dtype", "_float", "_int", "_size"]

Device = device | str | int | None
FileLike = str | os.PathLike[str] | IO[bytes]
Number = int | float | bool
_bool, _int, _float, _device, _dtype = bool, int, float, device, dtype
_size = Size | list[int] | tuple[int, ...]
