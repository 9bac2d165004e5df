"""The modules, one family to a file."""

import typing as _typing

from ._attention import MultiheadAttention as MultiheadAttention
from ._lazy import *
from .activation import *
from .adaptive import *
from .batchnorm import *
from .channelshuffle import *
from .container import *
from .conv import *
from .distance import *
from .dropout import *
from .flatten import *
from .fold import *
from .instancenorm import *
from .linear import *
from .loss import *
from .module import Module as Module
from .normalization import *
from .padding import *
from .pixelshuffle import *
from .pooling import *
from .rnn import *
from .sparse import *
from .transformer import *
from .upsampling import *

if not _typing.TYPE_CHECKING:  # type checkers follow the star imports, but not this
    # The classes alone, so that `nn` does not get the files.
    __all__ = [name for name, value in globals().items() if isinstance(value, type)]
