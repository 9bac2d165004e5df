"""Keeps other threads away from a module while `functional_call` has put its own tensors into it."""

from __future__ import annotations

import contextlib
import os
import sys
import threading
from collections.abc import Iterable, Iterator
from types import FrameType
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ..module import Module


def _shared(module: Module) -> RuntimeError:
    return RuntimeError(
        f"functional_call: one thread calls this {type(module).__name__} plainly while another gives it other tensors; "
        "use functional_call in both, or give one thread a copy"
    )


def _is_inside(frame: FrameType | None, module: Module) -> bool:
    while frame and not (frame.f_code.co_name == "__call__" and frame.f_locals.get("self") is module):
        frame = frame.f_back
    return frame is not None


class _Claims:
    """Which thread has put its own tensors into which modules and dicts of members."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._changed = threading.Condition()
        self._holders: dict[int, int] = {}

    def check_call(self, module: Module) -> None:
        if self._holders and self._holders.get(id(module)) not in (None, threading.get_ident()):
            raise _shared(module)

    @contextlib.contextmanager
    def of(self, module: Module, dicts: Iterable[object]) -> Iterator[None]:
        """Another such claim waits its turn. A plain call is refused, since it may be what this one waits for."""
        keys, me = {id(module), *map(id, dicts)}, threading.get_ident()
        taken: set[int] = set()
        try:
            with self._changed:
                self._changed.wait_for(lambda: all(self._holders.get(key, me) == me for key in keys))
                taken = keys - self._holders.keys()
                self._holders.update(dict.fromkeys(taken, me))
            vars(module)["_may_have_hooks"] = True  # its calls then come to `check_call`
            if any(
                _is_inside(frame, module) for thread, frame in sys._current_frames().items() if thread != me
            ):
                raise _shared(module)
            yield
        finally:
            with self._changed:
                for key in taken:
                    self._holders.pop(key, None)
                self._changed.notify_all()


claims = _Claims()
os.register_at_fork(after_in_child=claims.reset)
