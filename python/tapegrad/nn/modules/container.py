"""Modules that hold other modules or parameters."""

from __future__ import annotations

import itertools
import operator
from collections import OrderedDict
from collections.abc import ItemsView, Iterable, Iterator, KeysView, Mapping, MutableMapping, ValuesView
from typing import Any, Generic, TypeVar, overload

from ..._C import Var
from ..parameter import Parameter
from .module import Module

__all__ = ["Container", "ModuleDict", "ModuleList", "ParameterDict", "ParameterList", "Sequential"]

_Item = TypeVar("_Item")
_Self = TypeVar("_Self", bound="_List[Any]")


class Container(Module):
    """A module whose children are given by keyword. Older programs use it as their base class."""

    def __init__(self, **children: Module) -> None:
        super().__init__()
        for name, child in children.items():
            self.add_module(name, child)


class _Container(Module, Generic[_Item]):
    """Keeps its items among its children or among its parameters, as a subclass chooses."""

    @property
    def _items(self) -> MutableMapping[str, Any]:
        return self._modules

    def _put(self, name: str, item: Any) -> None:
        self.add_module(name, item)

    def __len__(self) -> int:
        return len(self._items)


class _Attributes(MutableMapping[str, Any]):
    """The items of a container of parameters. Each is an attribute, so it may also be a module or a plain value."""

    def __init__(self, owner: _OfParameters) -> None:
        self._owner = owner

    def __len__(self) -> int:
        return len(self._owner._keys)

    def __iter__(self) -> Iterator[str]:
        return iter(self._owner._keys)

    def __getitem__(self, name: str) -> Any:
        if name not in self._owner._keys:
            raise KeyError(name)
        return getattr(self._owner, name)

    def __setitem__(self, name: str, item: Any) -> None:
        owner = self._owner
        if name not in owner._keys:
            owner.register_parameter(name, None)  # which checks the name
            owner._keys[name] = None
        if not isinstance(item, Var):
            delattr(owner, name)  # or it would have to be of the old item's kind
        setattr(
            owner,
            name,
            Parameter(item) if isinstance(item, Var) and not isinstance(item, Parameter) else item,
        )

    def __delitem__(self, name: str) -> None:
        del self._owner._keys[name]
        delattr(self._owner, name)


class _OfParameters(_Container[Parameter]):
    def __init__(self) -> None:
        super().__init__()
        self._keys: dict[str, None] = {}

    @property
    def _items(self) -> MutableMapping[str, Any]:
        return _Attributes(self)

    def _put(self, name: str, item: Any) -> None:
        self._items[name] = item

    def extra_repr(self) -> str:
        present = ((name, p) for name, p in self._parameters.items() if p is not None)
        return "\n".join(
            f"({name}): Parameter of {p.dtype} and shape {tuple(p.shape)}" for name, p in present
        )


class _List(_Container[_Item]):
    _IS_NUMBERED = True  # an item's name is its position, so finding one needs no list of them all

    def __reversed__(self) -> Iterator[_Item]:
        return reversed(list(self))

    def _name_at(self, index: int) -> str:
        if not -len(self) <= operator.index(index) < len(self):
            raise IndexError(f"{type(self).__name__}: index {index} is outside its {len(self)} items")
        number = str(operator.index(index) % len(self))
        return number if self._IS_NUMBERED and number in self._items else list(self._items)[index]

    def _renumber(self, items: list[_Item]) -> None:
        self._items.clear()
        self.extend(items)

    def _part(self, names: list[str]) -> Any:
        return type(self)([self._items[name] for name in names])  # type: ignore[call-arg]

    def _blank(self: _Self) -> _Self:
        """What a sum or a product starts from."""
        return self[:0]

    def __iter__(self) -> Iterator[_Item]:
        return iter(self._items.values())

    @overload
    def __getitem__(self, index: int) -> _Item: ...
    @overload
    def __getitem__(self: _Self, index: slice) -> _Self: ...
    def __getitem__(self, index: int | slice) -> Any:
        return (
            self._part(list(self._items)[index])
            if isinstance(index, slice)
            else self._items[self._name_at(index)]
        )

    def __setitem__(self, index: int, item: _Item) -> None:
        self._put(self._name_at(index), item)

    def __delitem__(self, index: int | slice) -> None:
        items = list(self)
        del items[index]
        self._renumber(items)

    def __iadd__(self: _Self, items: Iterable[_Item]) -> _Self:
        return self.extend(items)

    def __add__(self: _Self, items: Iterable[_Item]) -> _Self:
        return self._blank().extend([*self, *items])

    def __mul__(self: _Self, times: int) -> _Self:
        return self._blank().extend(list(self) * times)

    __rmul__ = __mul__

    def append(self: _Self, module: _Item) -> _Self:
        """Adds an item at the end."""
        number = len(self)
        while str(number) in self._items:  # a slice of a Sequential keeps its items' numbers
            number += 1
        self._put(str(number), module)
        return self

    def extend(self: _Self, modules: Iterable[_Item]) -> _Self:
        """Adds items at the end."""
        for module in list(modules):
            self.append(module)
        return self

    def insert(self: _Self, index: int, module: _Item) -> _Self:
        """Adds an item before position `index`."""
        items = list(self.append(module))
        last = items.pop()
        items.insert(index, last)
        self._renumber(items)
        return self

    def pop(self, key: Any) -> Any:
        """Removes the item at this position, or a slice of them, and returns it."""
        item = self[key]
        del self[key]
        return item


class _Dict(_Container[_Item]):
    def __iter__(self) -> Iterator[str]:
        return iter(self._items)

    def __reversed__(self) -> Iterator[str]:
        return reversed(list(self))

    def __contains__(self, key: object) -> bool:
        return key in self._items

    def __getitem__(self, key: str) -> _Item:
        item: _Item = self._items[key]
        return item

    def __setitem__(self, key: str, item: _Item) -> None:
        self._put(key, item)

    def __delitem__(self, key: str) -> None:
        del self._items[key]

    def keys(self) -> KeysView[str]:
        """The names, in the order in which they were added."""
        return self._items.keys()

    def values(self) -> ValuesView[_Item]:
        """The items."""
        return self._items.values()

    def items(self) -> ItemsView[str, _Item]:
        """The names with their items."""
        return self._items.items()

    def update(self, modules: Mapping[str, _Item] | _Dict[_Item] | Iterable[tuple[str, _Item]]) -> None:
        """Adds or replaces items."""
        for key, item in list(modules.items() if isinstance(modules, Mapping | _Dict) else modules):
            self[key] = item

    def pop(self, key: str) -> _Item:
        """Removes an item, and returns it."""
        item: _Item = self._items.pop(key)
        return item

    def clear(self) -> None:
        """Removes every item."""
        self._items.clear()


class Sequential(_List[Module]):
    """Feeds each module's output to the next. Takes the modules, or one dict that names them.

        Sequential(f, g, h)(x) = h(g(f(x)))

    An index gives one module, and a slice gives a `Sequential` of the same modules.

    >>> model = nn.Sequential(nn.Linear(4, 8), nn.ReLU(), nn.Linear(8, 2))
    >>> x = tapegrad.ones(5, 4)
    >>> model(x).shape, model[:2](x).shape
    (tapegrad.Size([5, 2]), tapegrad.Size([5, 8]))
    """

    _IS_NUMBERED = False

    def __init__(self, *args: Any) -> None:
        super().__init__()
        if len(args) == 1 and isinstance(args[0], Mapping):
            for name, module in args[0].items():
                self.add_module(name, module)
        else:
            self.extend(args)

    def _part(self, names: list[str]) -> Any:
        # A subclass's constructor may take other arguments. Its slice is then a plain one, if that computes the same.
        kind = type(self)
        is_plain = kind.forward is Sequential.forward and kind.__init__ is not Sequential.__init__
        return (Sequential if is_plain else kind)(OrderedDict((name, self._modules[name]) for name in names))

    def _blank(self) -> Any:
        return Sequential()

    def forward(self, input: Any) -> Any:
        for module in self:
            input = module(input)
        return input


class ModuleList(_List[Module]):
    """A list whose modules are children.

    Modules in a plain list are hidden from `parameters()`, and so are never trained. Unlike `Sequential`, this has no
    `forward`: you write the loop.

    >>> model = nn.Module()
    >>> model.layers = nn.ModuleList(nn.Linear(2, 2, bias=False) for _ in range(3))
    >>> [name for name, _ in model.named_parameters()]
    ['layers.0.weight', 'layers.1.weight', 'layers.2.weight']
    """

    def __init__(self, modules: Iterable[Module] | None = None) -> None:
        super().__init__()
        if modules is not None:
            self.extend(modules)

    def _child_lines(self) -> list[str]:
        """Neighbours that print alike share a line."""
        lines = []
        for text, run in itertools.groupby(self._modules, lambda name: repr(self._modules[name])):
            first, *rest = run
            lines.append(f"({first}-{rest[-1]}): {len(rest) + 1} x {text}" if rest else f"({first}): {text}")
        return lines


class ParameterList(_OfParameters, _List[Parameter]):
    """A list whose tensors are parameters. Other values are kept as they are."""

    def __init__(self, values: Iterable[Any] | None = None) -> None:
        super().__init__()
        if values is not None:
            self.extend(values)


class ModuleDict(_Dict[Module]):
    """A dict whose modules are children.

    A module does not look inside a plain dict, so the parameters of the modules there would not be trained or saved.

    >>> heads = nn.ModuleDict({"age": nn.Linear(4, 1), "kind": nn.Linear(4, 3)})
    >>> heads["kind"](tapegrad.ones(4)).shape, len(list(heads.parameters()))
    (tapegrad.Size([3]), 4)
    """

    def __init__(self, modules: Mapping[str, Module] | Iterable[tuple[str, Module]] | None = None) -> None:
        super().__init__()
        if modules is not None:
            self.update(modules)


class ParameterDict(_OfParameters, _Dict[Parameter]):
    """A dict whose tensors are parameters. Other values are kept as they are."""

    def __init__(self, parameters: Mapping[str, Any] | Iterable[tuple[str, Any]] | None = None) -> None:
        super().__init__()
        if parameters is not None:
            self.update(parameters)

    def update(self, parameters: Mapping[str, Any] | _Dict[Parameter] | Iterable[tuple[str, Any]]) -> None:
        """Adds or replaces items. As in PyTorch, a plain dict's come in the order of their names."""
        is_plain = isinstance(parameters, Mapping) and not isinstance(parameters, OrderedDict)
        super().update(sorted(dict(parameters).items()) if is_plain else parameters)

    def get(self, key: str, default: Any = None) -> Any:
        """The item, or `default` if there is none."""
        return self._items.get(key, default)

    def setdefault(self, key: str, default: Any = None) -> Parameter:
        """The item, which becomes `default` if there is none."""
        if key not in self:
            self[key] = default
        return self[key]

    def popitem(self) -> tuple[str, Parameter | None]:
        """Removes the last item, and returns it with its name."""
        if not self._keys:
            raise KeyError("popitem: the dict is empty")
        key = next(reversed(self._keys))
        return key, self.pop(key)

    def copy(self) -> ParameterDict:
        """Another dict of the same parameters."""
        return ParameterDict(self.items())

    def __or__(self, other: ParameterDict) -> ParameterDict:
        return ParameterDict([*self.items(), *other.items()])
