"""The Python state that a function can reach: its closure, its globals, and what they lead to.

A replay runs none of the function's code, so it checks instead that this state is as it was. Following only the
names that the code mentions keeps a training loop's own counters and logs out of it.
"""

import enum
import functools
import operator
import pickle
import random
import sys
import types
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _tree
from .._C import Var
from ..nn import Module
from ..nn.modules._hooks import AROUND_CALLS, EVERYWHERE
from ..optim import Optimizer
from ._mentions import Mentions, functions_of, mentions_in, names_in
from ._values import is_plain
from ._watches import LENGTH, MISSING, Guard, Watch, holds, is_same, merged, parts, read

_PACKAGE = __name__.partition(".")[0]
_OPAQUE = {*sys.stdlib_module_names, "numpy", "pytest", "_pytest", "tqdm"} - {"__main__"}
_NOT_CALLED = {"__repr__", "__str__", "__setstate__", "__getstate__"}
_CONSTRUCTORS = {"__init__", "__post_init__", "__new__"}
_BAGS = (type, types.ModuleType, types.SimpleNamespace)
_HEAP_TYPE = 1 << 9
# Anything larger is data, and comparing it would cost more than a step.
_MOST_ITEMS_OF_ONE, _MOST_ITEMS, _MOST_ARRAY_BYTES = 4096, 50_000, 1 << 16


def _origin(thing: Any) -> str:
    name = thing.__name__ if isinstance(thing, types.ModuleType) else getattr(thing, "__module__", None)
    return name.partition(".")[0] if isinstance(name, str) else ""


def _is_users(thing: Any) -> bool:
    if isinstance(thing, types.FunctionType):  # a wrapper takes the __module__ of what it wraps
        origin = str(thing.__globals__.get("__name__")).partition(".")[0]
    else:
        origin = _origin(thing)
    if origin == "builtins" and isinstance(thing, type):  # also a class that exec() defined
        return bool(thing.__flags__ & _HEAP_TYPE)
    return origin != _PACKAGE and origin not in _OPAQUE


class Surroundings:
    """Made before the recorded call, and settled after it."""

    def __init__(self, roots: Iterable[Any]) -> None:
        self.tensor_ids: set[int] = set()
        self.obstacle: str | None = None
        self._mentions = Mentions()
        self._seen: dict[int, Any] = {}
        self._names: dict[int, Any] = {}  # by which each object was first reached
        self._watches: dict[tuple[int, Any], Watch] = {}
        self._waiting = deque(roots)
        self._selective: list[Any] = []  # whose parts are followed only when they are mentioned
        # Those of optimizers, whose learning rates may change unless they are mentioned.
        self._groups: set[int] = set()
        self._texts: set[str] = set()  # among the values, which getattr may take as names
        self._reads_any_attribute = False
        self._generators: list[Any] = []
        self._iterators: list[Any] = []
        self._arrays: list[tuple[NDArray[Any], bytes]] = []
        self._room = _MOST_ITEMS
        while self._waiting:
            while self._waiting:
                self._visit(self._waiting.popleft())
            for holder in self._selective:
                self._follow_mentioned(holder)
        self._random_states = self._read_random_states()

    def has(self, thing: object) -> bool:
        return id(thing) in self._seen

    def _watch(self, owner: Any, key: Any) -> None:
        if (id(owner), key) in self._watches:
            return
        value = read(owner, key)
        self._watches[id(owner), key] = owner, key, value
        self._names.setdefault(id(value), key)
        self._waiting.extend(item for item in (value if key is None else [value]) if not self.has(item))

    def _visit(self, thing: Any) -> None:
        if isinstance(thing, str):
            self._texts.add(thing)
        is_users_enum = isinstance(thing, enum.Enum) and _is_users(type(thing))  # it may have methods
        if self.has(thing) or (is_plain(thing) and not is_users_enum) or thing is MISSING:
            return
        self._seen[id(thing)] = thing
        if isinstance(thing, Var):
            self.tensor_ids.add(thing.id)
            if _attributes(thing):
                self._selective.append(thing)
        elif isinstance(thing, operator.attrgetter):
            self._reads_any_attribute = True
        elif isinstance(thing, types.FunctionType):
            self._visit_function(thing)
        elif isinstance(thing, types.MethodType | types.BuiltinMethodType | types.MethodWrapperType):
            self._waiting += thing.__self__, getattr(thing, "__func__", None)
            self._mentions.methods.add(getattr(thing, "__name__", ""))
        elif isinstance(thing, functools.partial):
            self._waiting += thing.func, thing.args, thing.keywords
        elif isinstance(thing, dict | list | tuple | set | deque):
            self._visit_container(thing)
        elif isinstance(thing, np.ndarray):
            if thing.nbytes <= _MOST_ARRAY_BYTES:
                self._arrays.append((thing, thing.tobytes()))
        elif _is_generator(thing):
            self._generators.append(thing)
        elif not isinstance(thing, type | types.ModuleType) or _is_users(thing):
            self._visit_object(thing)

    def _visit_function(self, function: types.FunctionType) -> None:
        for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
            self._watch(cell, name)
        self._waiting += function.__defaults__, tuple((function.__kwdefaults__ or {}).values())
        if _is_users(function):
            mentions = mentions_in(function.__code__)
            if not self.has(function.__code__):
                self._seen[id(function.__code__)] = function.__code__
                self._mentions.add(mentions)
                self._waiting.extend(map(sys.modules.get, mentions.modules))
                self._reads_any_attribute |= "vars" in mentions.globals or "__dict__" in mentions.attributes
            for name in mentions.globals:
                if name in function.__globals__:
                    self._watch(function.__globals__, name)
            if vars(function):
                self._selective.append(function)

    def _visit_container(self, container: Any) -> None:
        items = dict.values(container) if isinstance(container, dict) else container
        if len(items) > min(_MOST_ITEMS_OF_ONE, self._room):
            self.tensor_ids.update(item.id for item in items if isinstance(item, Var))
            return
        self._room -= len(items)
        self._waiting.extend(items)
        is_group = id(container) in self._groups
        if is_group or _is_users(type(container)):
            self._selective.append(container)
        if not is_group and not isinstance(container, tuple):
            self._watch(container, None)

    def _visit_object(self, thing: Any) -> None:
        if isinstance(thing, Iterator):
            self._iterators.append(thing)
        if isinstance(thing, Optimizer):  # it guards its own settings and state
            groups = getattr(thing, "param_groups", [])
            self._groups.update(map(id, groups))
            held = [groups, list(getattr(thing, "state", {}).values())]
            self.tensor_ids.update(leaf.id for leaf in _tree.leaves(held) if isinstance(leaf, Var))
        attributes = _attributes(thing)
        if "__wrapped__" in attributes:
            self._waiting.append(attributes["__wrapped__"])
            if _is_users(type(thing)):
                self._selective.append(thing)
        elif (
            isinstance(thing, _BAGS)
            or _is_users(type(thing))
            or _origin(type(thing)) in (_PACKAGE, "argparse")
        ):
            self._selective.append(thing)

    def _follow_mentioned(self, holder: Any) -> None:
        mentions = self._mentions
        if id(holder) in self._groups:
            for key in mentions.texts.intersection(holder):
                self._watch(holder, key)
            return
        classes = holder.__mro__ if isinstance(holder, type) else type(holder).__mro__
        library: list[Any] = [
            kind for kind in classes if _origin(kind) == _PACKAGE and not issubclass(kind, Optimizer)
        ]
        ours = frozenset[str]().union(*(names_in(kind) for kind in library))

        def is_used(name: str, can_be_called: bool) -> bool:
            return name in mentions.attributes or name in ours or (can_be_called and name in mentions.methods)

        attributes = _attributes(holder)
        for name, value in list(attributes.items()):
            if type(holder) in library or is_used(name, callable(value)) or self._may_look_up(holder, name):
                self._watch(attributes, name)
        if not isinstance(holder, type | types.ModuleType) and type(holder).__dictoffset__:
            for name in mentions.methods:
                if isinstance(getattr(type(holder), name, None), types.FunctionType):
                    self._watch(attributes, name)  # the object may get its own
        if mentions.globals & {"getattr", "hasattr"} and not isinstance(holder, type | types.ModuleType):
            self._watch(attributes, LENGTH)  # the code may ask for one that is not there yet
        if isinstance(holder, Module):
            self._watch(attributes, "forward")
            for registry in AROUND_CALLS:
                self._watch(EVERYWHERE[registry], None)
        for name, member in (item for kind in classes if _is_users(kind) for item in vars(kind).items()):
            is_special = name.startswith("__") and name.endswith("__")
            if name in _NOT_CALLED or not (is_special or is_used(name, True)):
                continue
            if name in _CONSTRUCTORS and not isinstance(holder, type):
                continue
            if functions := functions_of(member):
                if isinstance(member, types.FunctionType) and not is_special:
                    self._watch(classes[0], name)
                self._waiting.extend(function for function in functions if not self.has(function))
            elif isinstance(member, types.MemberDescriptorType) or not hasattr(member, "__get__"):
                if not is_special:
                    self._watch(holder, name)
            elif not is_special and not self.has(member):
                self._waiting.append(member)

    def _may_look_up(self, holder: Any, name: str) -> bool:
        """Whether the code may reach this attribute under a name that it computes, as in `getattr(x, f"scale{i}")`."""
        if isinstance(holder, types.ModuleType | Optimizer) or not isinstance(name, str):
            return False
        if self._reads_any_attribute:
            return True
        if "getattr" not in self._mentions.globals:
            return False
        return name in self._texts or any(
            text and (name.startswith(text) or name.endswith(text)) for text in self._mentions.texts
        )

    def _read_random_states(self) -> list[Any]:
        states: list[Any] = [random.getstate(), *map(pickle.dumps, self._generators)]
        if "random" in self._mentions.attributes:
            states.append(pickle.dumps(np.random.get_state()))  # noqa: NPY002
        return states

    def settle(self, used_ids: set[int]) -> tuple[Watch, ...]:
        """What to check before each replay. Sets `obstacle` if the call changed something that the next one reads."""
        if self._read_random_states() != self._random_states:
            self.obstacle = "it draws from NumPy's or Python's random numbers; use tapegrad's"
        mentions = self._mentions
        if self._iterators and ("next" in mentions.globals or mentions.methods & {"__next__", "send"}):
            self.obstacle = "it takes from an iterator; pass the items as arguments"
        kept = []
        for watch in self._watches.values():
            if holds(watch):
                kept.append(watch)
                continue
            owner, key, before = watch
            if key is LENGTH:
                self.obstacle = "it gives an object a new attribute"
                continue
            whole = self._names.get(id(owner), "")
            if (
                key is None
                and "len" in mentions.globals
                and mentions.reads[whole] > 1
                and len(read(owner, None)) != len(before)
            ):
                self.obstacle = f"it changes the length of {whole!r}; count in a tensor, changed in place"
            for part, old, new in parts(watch):
                name = part if isinstance(part, str) else whole
                if not is_same(old, new) and self._matters(name, old, new, used_ids):
                    self.obstacle = (
                        f"it changes {name!r} in Python; keep such state in a tensor, changed in place"
                    )
                elif key is None and isinstance(owner, dict) and part is not None and is_same(old, new):
                    kept.append((owner, part, old))
        return merged(kept)

    def array_guards(self, reads_afresh: Callable[[int, int], bool]) -> list[Guard]:
        """For the arrays that NumPy may have computed from: those that the step made no tensor on."""
        guards: list[Guard] = []
        for array, contents in self._arrays:
            if array.tobytes() != contents:
                self.obstacle = "it changes a NumPy array; keep such state in a tensor, changed in place"
            elif not reads_afresh(array.ctypes.data, array.ctypes.data + array.nbytes):
                guards.append((array.tobytes, contents))
        return guards

    def _matters(self, name: Any, old: Any, new: Any, used_ids: set[int]) -> bool:
        """Logs, and counters that are only raised, are side effects that no later call can notice."""
        if type(old) is int and type(new) is int:
            return self._mentions.reads[name] > 1
        if isinstance(old, tuple | complex | np.generic) and self._mentions.reads[name] > 0:
            return True
        if old is MISSING or new is MISSING or old is None or isinstance(old, bool | float | str):
            return True
        held = _tree.leaves([old, _attributes(old)])
        return any(isinstance(leaf, Var) and leaf.id in used_ids for leaf in held)


def _attributes(thing: Any) -> dict[str, Any]:
    try:
        found = object.__getattribute__(thing, "__dict__")
    except (AttributeError, TypeError):
        return {}
    return found if isinstance(found, dict) and not isinstance(thing, type) else {}


def _is_generator(thing: Any) -> bool:
    if isinstance(thing, random.Random):
        return not isinstance(thing, random.SystemRandom)
    return _origin(type(thing)) == "numpy" and type(thing).__name__ in ("Generator", "RandomState")
