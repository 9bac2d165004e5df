"""Places in Python's objects, with what they held. The extension compares many of them at once."""

import itertools
import types
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any

from .. import _C

# (owner, key, value): a dict's entry, a cell's contents or an object's attribute. With a key of None, the value
# is all of a collection's items, or all of a dict's keys and values in turn.
Watch = tuple[Any, Any, Any]
MISSING: Any = object()
LENGTH = ...  # as a key, it stands for a dict's length
# A function, and what it gave.
Guard = tuple[Callable[[], Any], Any]


def read(owner: Any, key: Any) -> Any:
    if key is None:
        return tuple(itertools.chain(*dict.items(owner)) if isinstance(owner, dict) else owner)
    if key is LENGTH:
        return len(owner)
    if isinstance(owner, dict):
        return dict.get(owner, key, MISSING)
    try:
        return owner.cell_contents if isinstance(owner, types.CellType) else getattr(owner, key)
    except (AttributeError, ValueError):
        return MISSING


def holds(watch: Watch) -> bool:
    """Numbers and text are compared by value, and all else by identity."""
    return _C._first_change((watch,), MISSING) < 0


def parts(watch: Watch) -> list[tuple[Any, Any, Any]]:
    """(key or position, old, new) for everything that the watch saw."""
    owner, key, old = watch
    if key is not None:
        return [(key, old, read(owner, key))]
    if isinstance(owner, dict):
        return [(k, value, dict.get(owner, k, MISSING)) for k, value in zip(old[::2], old[1::2], strict=True)]
    return list(zip(itertools.count(), old, itertools.chain(owner, itertools.repeat(MISSING)), strict=False))


def is_same(old: Any, new: Any) -> bool:
    return holds(([new], None, (old,)))


def merged(watches: Iterable[Watch]) -> tuple[Watch, ...]:
    """Watches that hold now. A dict whose every entry is watched is compared as a whole, which is quicker."""
    by_owner = defaultdict(list)
    for watch in watches:
        by_owner[id(watch[0])].append(watch)
    result: list[Watch] = []
    for same in by_owner.values():
        owner, keys = same[0][0], {key for _, key, _ in same}
        is_whole = isinstance(owner, dict) and (None in keys or (len(owner) > 4 and keys.issuperset(owner)))
        result += [(owner, None, read(owner, None))] if is_whole else same
    return tuple(result)
