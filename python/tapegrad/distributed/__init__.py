"""Several processes that work together. Start them with `mpiexec -n 2 python script.py`, or on one machine in any way."""

from . import _collectives, _groups, _objects, _pairs
from . import nn as nn
from ._collectives import *
from ._groups import *
from ._objects import *
from ._pairs import *

__all__ = []
__all__ += _collectives.__all__
__all__ += _groups.__all__
__all__ += _objects.__all__
__all__ += _pairs.__all__
