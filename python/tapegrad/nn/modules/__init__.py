"""The modules, one family to a file."""

from .activation import *
from .container import *
from .dropout import *
from .embedding import *
from .flatten import *
from .linear import *
from .loss import *
from .module import *
from .normalization import *
from .transformer import *
