"""Dynamic sizes: one graph from the traces at several sizes, and the conditions under which it holds."""

from ._probing import Probes
from ._watching import Watcher

__all__ = ["Probes", "Watcher"]
