"""The dicts in which a module keeps its parameters, buffers and children."""

import weakref
from collections.abc import Mapping
from typing import Any, TypeVar

_Member = TypeVar("_Member")
_MISSING: Any = object()


class Members(dict[str, _Member]):
    """A dict that repeats its entries among its owners' attributes.

    `self.weight` is then an ordinary attribute, several times faster to reach than through `__getattr__`,
    and programs that write to `_parameters` or `_modules` themselves still see their changes.
    """

    def __init__(self, entries: Mapping[str, _Member] | None = None) -> None:
        super().__init__(entries or {})
        self._owners: list[weakref.ref[object]] = []

    def has_owner(self, owner: object) -> bool:
        return any(known() is owner for known in self._owners)

    def join(self, owner: object) -> None:
        """Adds an owner. A shallow copy of a module shares the original's dicts, so there may be several."""
        if not self.has_owner(owner):
            self._owners = [known for known in self._owners if known() is not None] + [weakref.ref(owner)]
            vars(owner).update(self)

    def leave(self, owner: object) -> None:
        """Takes the entries out of this owner's attributes alone."""
        self._owners = [known for known in self._owners if known() is not owner]
        for name in self:
            vars(owner).pop(name, None)

    def _attributes(self) -> list[dict[str, Any]]:
        return [vars(owner) for known in self._owners if (owner := known()) is not None]

    def __setitem__(self, name: str, member: _Member) -> None:
        super().__setitem__(name, member)
        for attributes in self._attributes():
            attributes[name] = member

    def __delitem__(self, name: str) -> None:
        super().__delitem__(name)
        for attributes in self._attributes():
            attributes.pop(name, None)

    def update(self, entries: Any = (), /, **more: _Member) -> None:
        for name, member in dict(entries, **more).items():
            self[name] = member

    def setdefault(self, name: str, member: Any = None) -> Any:
        if name not in self:
            self[name] = member
        return self[name]

    def pop(self, name: str, default: Any = _MISSING) -> Any:
        if name not in self and default is not _MISSING:
            return default
        member = self[name]
        del self[name]
        return member

    def popitem(self) -> tuple[str, _Member]:
        if not self:
            raise KeyError("popitem: there are no members")
        name = next(reversed(self))
        return name, self.pop(name)

    def clear(self) -> None:
        while self:
            self.popitem()

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (), None, None, iter(self.items())
