"""Modules, and the functions behind them."""

import sys as _sys
import typing as _typing

from .. import _lazy
from .. import older as _older
from . import functional as functional
from . import init as init
from . import utils as utils
from ._linear_loss import LinearCrossEntropyOptions as LinearCrossEntropyOptions
from .modules import *
from .modules._data_parallel import DataParallel as DataParallel
from .modules._factory import factory_kwargs as factory_kwargs
from .modules._quantized import QuantizedLinear as QuantizedLinear
from .modules._rotary import RotaryEmbedding as RotaryEmbedding
from .parameter import Buffer as Buffer
from .parameter import Parameter as Parameter
from .parameter import UninitializedBuffer as UninitializedBuffer
from .parameter import UninitializedParameter as UninitializedParameter

_sys.modules[f"{__name__}._older"] = _older  # its name in older pickles

if _typing.TYPE_CHECKING:
    from . import attention as attention
    from . import grad as grad
    from . import parallel as parallel
else:
    __getattr__, __dir__ = _lazy.attributes(__name__, ("attention", "grad", "parallel"))
