"""The dicts in which a module keeps its parameters, buffers and children."""

import weakref
from collections.abc import Mapping
from typing import Any, TypeVar

_Member = TypeVar("_Member")
_MISSING: Any = object()


class Members(dict[str, _Member]):
    """A dict that repeats its entries among its owner's attributes.

    `self.weight` is then an ordinary attribute, several times faster to reach than through `__getattr__`,
    and programs that write to `_parameters` or `_modules` themselves still see their changes.
    """

    def __init__(self, owner: object, entries: Mapping[str, _Member] | None = None) -> None:
        self._owner = weakref.ref(owner)
        self.update(entries or {})

    def _attributes(self) -> dict[str, Any]:
        owner = self._owner()
        return {} if owner is None else vars(owner)

    def __setitem__(self, name: str, member: _Member) -> None:
        super().__setitem__(name, member)
        self._attributes()[name] = member

    def __delitem__(self, name: str) -> None:
        super().__delitem__(name)
        self._attributes().pop(name, None)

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
        name, member = super().popitem()
        self._attributes().pop(name, None)
        return name, member

    def clear(self) -> None:
        while self:
            self.popitem()

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (), None, None, iter(self.items())
