"""Takes back what a checkpoint's second run assigns to modules, since its first run has done so already."""

import contextlib
import threading
from collections.abc import Iterator
from typing import Any


class _Thread(threading.local):
    old_values: list[tuple[object, str, Any]] | None = None


thread = _Thread()


def note(owner: object, name: str, old: Any) -> None:
    """Before an attribute that it has is assigned again."""
    if thread.old_values is not None:
        thread.old_values.append((owner, name, old))


@contextlib.contextmanager
def undone() -> Iterator[None]:
    old_values: list[tuple[object, str, Any]] = []
    outer, thread.old_values = thread.old_values, old_values
    try:
        yield
    finally:
        thread.old_values = None
        for owner, name, old in reversed(old_values):
            setattr(owner, name, old)
        thread.old_values = outer
