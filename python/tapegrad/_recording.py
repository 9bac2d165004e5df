"""How the library's Python code tells `replay` what a step depends on. Outside a recording, each call only reads."""

import threading
from collections.abc import Callable, Sequence
from typing import Protocol, TypeVar

from . import _C, _types
from ._C import Var

_Value = TypeVar("_Value")
Numbers = Callable[[], Sequence[float]]


class Recorder(Protocol):
    def live_numbers(self, read: Numbers) -> Var: ...
    def guard(self, read: Callable[[], _Value]) -> _Value: ...
    def refusal(self, what: str) -> Exception: ...


class _Thread(threading.local):
    recorder: Recorder | None = None


thread = _Thread()
_FLOAT64 = _types.DTYPES["float64"]
_CPU = _C.device("cpu")


def live_numbers(read: Numbers) -> Var:
    """`read()` as a float64 vector. A replay calls `read` again, so a learning rate may change between steps."""
    if thread.recorder is not None:
        return thread.recorder.live_numbers(read)
    return _C.tensor(read(), dtype=_FLOAT64, device=_CPU)


def guard(read: Callable[[], _Value]) -> _Value:
    """`read()`, which decides what ops run. When it gives another value, the step is recorded again."""
    return read() if thread.recorder is None else thread.recorder.guard(read)


def refuse(what: str) -> None:
    """Raises during a recording, for work in Python that a replay would skip."""
    if thread.recorder is not None:
        raise thread.recorder.refusal(what)
