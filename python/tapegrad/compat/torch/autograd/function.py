"""An older name of `Function`."""

from tapegrad.autograd import Function as InplaceFunction

__all__ = ["InplaceFunction"]
