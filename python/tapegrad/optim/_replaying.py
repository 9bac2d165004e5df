"""Guards that keep a replayed step true to the optimizer's Python state."""

import operator
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from .._recording import guard

Listing = Callable[[], list[Any]]


def is_equal(a: object, b: object) -> bool:
    """Compares numbers and text by value, and all else, tensors too, by identity."""
    return a is b or (isinstance(a, int | float | str) and isinstance(b, int | float | str) and a == b)


def guard_objects(listing: Listing, compare: Callable[[Any, Any], bool] = operator.is_) -> Callable[[], bool]:
    """Makes the recording depend on `listing()` giving the same objects. Returns the test of that."""
    recorded = listing()

    def is_unchanged() -> bool:
        current = listing()
        return len(current) == len(recorded) and all(map(compare, current, recorded))

    guard(is_unchanged)
    return is_unchanged


@contextmanager
def depending_on(listing: Listing, compare: Callable[[Any, Any], bool] = operator.is_) -> Iterator[None]:
    """`guard_objects`, around code that may itself change the objects, as a first step makes the state."""
    is_unchanged = guard_objects(listing, compare)
    yield
    if not is_unchanged():
        # A replay would skip that change, so this recording must never match again.
        guard(object)
