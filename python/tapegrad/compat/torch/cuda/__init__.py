"""What `torch.cuda` has beyond tapegrad.cuda."""

import contextlib

from tapegrad.cuda import Stream, stream
from tapegrad.cuda import max_memory_reserved as max_memory_cached
from tapegrad.cuda import memory_reserved as memory_cached
from tapegrad.cuda import reset_peak_memory_stats as reset_max_memory_allocated

__all__ = ["StreamContext", "max_memory_cached", "memory_cached", "reset_max_memory_allocated"]


class StreamContext(contextlib.ExitStack):
    """`stream`, as a class."""

    def __init__(self, chosen: Stream | None) -> None:
        super().__init__()
        self.stream = chosen

    def __enter__(self) -> "StreamContext":
        self.enter_context(stream(self.stream))
        return self
