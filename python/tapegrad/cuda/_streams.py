"""Events and streams. All streams share one queue, whose order is one that any program of streams allows."""

from __future__ import annotations

import contextlib
import functools
import threading
from collections.abc import Iterator

from .. import _C
from ._devices import Gpu, start


class Event:
    """A point in the GPU's queue. `blocking` changes nothing, and events cannot cross processes."""

    def __init__(
        self, enable_timing: bool = False, blocking: bool = False, interprocess: bool = False
    ) -> None:
        if interprocess:
            raise NotImplementedError("Event: cannot be shared between processes")
        start("Event", None)
        self._is_timed, self._is_recorded = bool(enable_timing), False
        self._event = _C._CudaEvent(self._is_timed)

    def record(self, stream: Stream | None = None) -> None:
        """Moves the event to the end of the work that is queued now."""
        self._event.record()
        self._is_recorded = True

    def query(self) -> bool:
        """Whether the work before it is done."""
        return not self._is_recorded or self._event.is_done()

    def synchronize(self) -> None:
        """Waits until the work before it is done."""
        if self._is_recorded:
            self._event.wait()

    def wait(self, stream: Stream | None = None) -> None:
        """Makes a stream's later work follow the event, which it does in any case."""

    def elapsed_time(self, end_event: Event) -> float:
        """The GPU's milliseconds from this event to the other. It waits for both."""
        if not isinstance(end_event, Event):
            raise TypeError(f"elapsed_time: expected an Event, not {type(end_event).__name__}")
        if not (self._is_timed and end_event._is_timed):
            raise ValueError("elapsed_time: both events must be made with enable_timing=True")
        if not (self._is_recorded and end_event._is_recorded):
            raise ValueError("elapsed_time: both events must be recorded first")
        self.synchronize()
        end_event.synchronize()
        return self._event.milliseconds_until(end_event._event)


class Stream:
    """A name for the one queue, and a scope that makes it current. `priority` changes nothing.

    A program of several streams gives the same results, but its streams do not overlap.
    """

    cuda_stream = 0  # the driver's handle of the default stream

    def __init__(self, device: Gpu = None, priority: int = 0) -> None:
        self.device = start("Stream", device)
        self.priority = priority

    def wait_event(self, event: Event) -> None:
        """Makes its later work follow the event, which it does in any case."""

    def wait_stream(self, stream: Stream) -> None:
        """Makes its later work follow the other stream's, which it does in any case."""

    def record_event(self, event: Event | None = None) -> Event:
        """Records this event or a new one, and returns it."""
        event = Event() if event is None else event
        event.record(self)
        return event

    def query(self) -> bool:
        """Whether all the queued work is done."""
        return self.record_event().query()

    def synchronize(self) -> None:
        """Waits for all the queued work."""
        _C._cuda_wait()

    def __enter__(self) -> Stream:
        _thread.outer.append(_thread.current)
        _thread.current = self
        return self

    def __exit__(self, *exception: object) -> None:
        _thread.current = _thread.outer.pop()


class _Thread(threading.local):
    def __init__(self) -> None:
        self.current: Stream | None = None
        self.outer: list[Stream | None] = []


_thread = _Thread()


@functools.cache
def _default_stream() -> Stream:
    return Stream()


def default_stream(device: Gpu = None) -> Stream:
    """The stream that is current outside every `stream` scope."""
    start("default_stream", device)
    return _default_stream()


def current_stream(device: Gpu = None) -> Stream:
    """This thread's current stream."""
    start("current_stream", device)
    return _thread.current or _default_stream()


def set_stream(stream: Stream | None) -> None:
    """Makes a stream this thread's current one. None does nothing."""
    _thread.current = stream or _thread.current


@contextlib.contextmanager
def stream(stream: Stream | None) -> Iterator[None]:
    """A scope in which a stream is current. None does nothing."""
    with stream or contextlib.nullcontext():
        yield
