"""PyTorch's built-in ops, and the compiled libraries of ops for which tapegrad has its own."""

import importlib
import os
from pathlib import Path

from tapegrad import ops

from ._aten import aten

__all__ = ["aten", "load_library"]

# A library's folder and name -> the module that defines the same ops when it is imported.
_REPLACEMENTS = {
    ("torchvision", "_C"): "tapegrad.compat.torchvision.detection",
    ("torchvision", "image"): "tapegrad.compat.torchvision.image",
}


def load_library(path: str | os.PathLike[str]) -> None:
    """Defines tapegrad's versions of the library's ops. If there are none, it raises OSError."""
    file = Path(path)
    replacement = _REPLACEMENTS.get((file.parent.name, file.name.partition(".")[0]))
    if replacement is None:
        ops.load_library(path)
    importlib.import_module(replacement)
