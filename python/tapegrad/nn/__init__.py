"""Modules, and the functions behind them."""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING as _TYPE_CHECKING

from . import functional as functional
from . import init as init
from . import utils as utils
from .modules import *
from .modules._data_parallel import DataParallel as DataParallel
from .modules._rotary import RotaryEmbedding as RotaryEmbedding
from .parameter import Buffer as Buffer
from .parameter import Parameter as Parameter
from .parameter import UninitializedParameter as UninitializedParameter

if _TYPE_CHECKING:
    from . import parallel as parallel
else:

    def __getattr__(name: str) -> object:
        if name == "parallel":  # it loads on first use, which keeps the import short
            return _import_module(".parallel", __name__)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}", name=name)
