"""What PyTorch says of its build."""

import sys
from types import ModuleType

import tapegrad as tg

from . import torch_version

__all__ = ["__version__", "cuda", "debug", "git_version", "hip", "xpu"]

__version__ = str(torch_version.__version__)
cuda: str | None
debug, git_version = False, ""
hip = xpu = None


class _WithCuda(ModuleType):
    """Looking for a GPU is slow, so it waits until somebody asks."""

    @property
    def cuda(self) -> str | None:
        return "13.0" if tg.cuda.is_available() else None


sys.modules[__name__].__class__ = _WithCuda
