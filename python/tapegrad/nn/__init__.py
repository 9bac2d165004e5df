"""Modules, and the functions behind them."""

from . import functional as functional
from . import init as init
from . import utils as utils
from .modules import *
from .parameter import Parameter as Parameter
