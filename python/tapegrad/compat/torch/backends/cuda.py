"""The switches of attention and of products."""

import tapegrad as tg
from tapegrad.compat import _idle

__all__ = ["is_built"]

is_built = tg.cuda.is_available
vars(tg.backends.cuda.matmul).update(_idle.members("backends.cuda.matmul"))
