"""A walk over the objects that a function can reach, which watches each of them whole.

Three kinds of object are opened only as far as the call turns out to need, because most of what lies behind them has
nothing to do with the step. A function's closure and defaults are followed when it is called. A Python module's
attributes, and an optimizer's or a scheduler's, are followed when code that has their name is called. `_calls.py`
says when, always before that code runs, so everything is seen before the step can change it.
"""

import functools
import sys
import threading
import types
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _C, _recording
from .._C import Var
from ..nn.modules._base.members import Members
from ..optim import Optimizer
from ..optim.lr_scheduler import LRScheduler
from . import _known, _settings
from ._code import Site
from ._known import Code

# Comparing more than this would cost more than most steps. A dict's entry is two parts.
_MOST_PARTS_OF_ONE, _MOST_PARTS, _MOST_ARRAY_BYTES = 20_000, 400_000, 1 << 20
_HAS_INLINE_VALUES = 1 << 2 if sys.version_info >= (3, 13) else 0  # among the flags of a type
# What describes a class, and is no part of a computation.
_DESCRIPTIONS = ("__annotations__", "__annotate_func__", "__dataclass_fields__", "__orig_bases__", "__doc__")


class Wrapper:
    """A callable of ours, of whose attributes only the function matters."""

    _function: Callable[..., Any]


@dataclass
class Namespace:
    """Attributes that are followed by name."""

    owner: Any
    is_programs: bool = False  # the program's code can reach it
    is_librarys: bool = False  # ours can
    followed: dict[str, Site | None] = field(default_factory=dict)  # with where each was first used


class Walk:
    """Call `finish` after each of the other methods. With `is_strict`, it stops at the first `obstacle`."""

    def __init__(self, function: object, objects: list[Any], is_strict: bool) -> None:
        self.watches = _C._Watches(objects)
        self.obstacle = ""
        self.arrays: list[tuple[NDArray[Any], object]] = []  # with their contents
        self.thread_states: list[tuple[threading.local, object]] = []
        self.site: Site | None = None  # what is found now is found through this place
        self._is_strict = is_strict
        # By id: the object, what holds it, its name there if that is known, and the site.
        self._found: dict[int, tuple[Any, Any, str | None, Site | None]] = {}
        self._waiting: list[Any] = []
        self._can_watch: dict[int, bool] = {}
        self._uncalled: defaultdict[int, list[types.FunctionType]] = defaultdict(
            list
        )  # by the id of their code
        self._called: set[int] = set()
        self._namespaces: dict[int, Namespace] = {}
        self._program_names: set[str] = {"__getattr__"}
        self._library_names: set[str] = set()
        self._is_reflective = self._sees_settings = False
        self._groups: list[Any] = []  # optimizers' lists of groups, whose numbers are not watched yet
        self._add([function, Var, *objects], None)

    def has(self, thing: object) -> bool:
        return id(thing) in self._found

    def tensors(self) -> list[Var]:
        return [entry[0] for entry in self._found.values() if issubclass(type(entry[0]), Var)]

    def has_function_of(self, code: types.CodeType) -> bool:
        return id(code) in self._uncalled

    def finish(self) -> None:
        """Visits all that has been found."""
        while self._waiting and not self.obstacle:
            self._visit(self._waiting.pop())

    # What the code that is about to run adds.

    def open_functions_of(self, code: types.CodeType) -> None:
        self._called.add(id(code))
        for function in self._uncalled.get(id(code), ()):
            self._open_function(function)

    def follow(self, namespace: dict[str, Any], names: Iterable[str], is_librarys: bool = False) -> None:
        """Watches these entries of a module's globals, or that they are absent."""
        space = self._namespaces.setdefault(id(namespace), Namespace(namespace))
        self._follow(space, names, is_librarys)

    def add_names(self, names: Iterable[str], is_librarys: bool) -> None:
        known = self._library_names if is_librarys else self._program_names
        if new := set(names) - known:
            known |= new
            for space in list(self._namespaces.values()):
                if space.is_librarys if is_librarys else space.is_programs:
                    self._follow_attributes(space, new, is_librarys)

    def reflect(self) -> None:
        """The program may compute names, so from here on its modules are watched whole."""
        if not self._is_reflective:
            self._is_reflective = True
            for space in list(self._namespaces.values()):
                if space.is_programs:
                    self._follow_all(space)

    def expose_settings(self) -> None:
        """Code may read a learning rate as a Python number, so a new one must make it record again."""
        self._sees_settings = True
        self._add(self._groups, None, "param_groups")
        for space in list(self._namespaces.values()):
            if isinstance(space.owner, Optimizer | LRScheduler):
                self._follow_all(space)

    # Messages.

    def block(self, what: str, site: Site | None) -> None:
        if self._is_strict and not self.obstacle:
            self.obstacle = what + (f"\n  at {site}" if site else "")

    def first_change(
        self,
        objects: list[Any],
        tensors: list[Var],
        is_written: Callable[[NDArray[Any]], bool] = lambda _: False,
    ) -> str:
        """What the call has changed of all that was found, if anything."""
        change = _C._first_change(self.watches, objects, tensors)
        for array, contents in self.arrays:
            if contents_of(array) != contents or is_written(array):
                change = array, None
        if change:
            name, site = self.describe(*change)
            return f"it changes {name} in Python; keep such state in a tensor, changed in place" + (
                f"\n  at {site}" if site else ""
            )
        if any(modes_in(state) != modes for state, modes in self.thread_states):
            return "it leaves a mode or a cache of tapegrad's changed"
        return ""

    def describe(self, thing: object, key: str | None = None) -> tuple[str, Site | None]:
        """The names that lead to an object, or to one of its entries, and where the code uses the first."""
        space = self._namespaces.get(id(thing))
        names, site = [key], space.followed.get(key or "") if space else None
        thing = space.owner if space else thing
        while thing is not None and id(thing) in self._found:
            _, holder, name, outer_site = self._found[id(thing)]
            if name is None and type(holder) is dict:
                name = next((k for k, value in holder.items() if value is thing and type(k) is str), None)
            names.append(name)
            thing, site = holder, outer_site or site
        path = [
            name for name in reversed(names) if name and name not in ("_modules", "_parameters", "_buffers")
        ]
        if site is not None and path:
            site = site._replace(name=path[0])
        return repr(".".join(path)) if path else "an argument, or an object without a name", site

    def _cannot_watch(self, thing: Any, why: str = "") -> None:
        name, site = self.describe(thing)
        kind = "class" if issubclass(type(thing), type) else type(thing).__name__
        why = why or (
            "is not known to depend on its arguments alone" if callable(thing) else "cannot be watched"
        )
        self.block(f"it reaches {name} ({kind}), which {why}", site)

    # The walk.

    def _add(self, things: Iterable[Any], holder: Any, name: str | None = None) -> None:
        found = self._found
        for thing in things:
            if id(thing) not in found:
                found[id(thing)] = thing, holder, name, self.site
                self._waiting.append(thing)

    def _watch(self, thing: Any, only_entries: bool = False) -> list[Any]:
        """Returns its parts."""
        most = min(_MOST_PARTS_OF_ONE, _MOST_PARTS - self.watches.size()) if self._is_strict else sys.maxsize
        parts = self.watches.add(thing, most, only_entries)
        if parts is None:
            self._cannot_watch(
                thing, "is too large to watch" if most == _MOST_PARTS_OF_ONE else "is one too many"
            )
        return parts or []

    def _visit(self, thing: Any) -> None:
        kind = type(thing)  # isinstance would believe a proxy
        if kind is dict or kind is list or kind is tuple or kind is set:
            self._add(self._watch(thing), thing)
        elif kind is types.FunctionType:
            self._visit_function(thing)
        elif issubclass(kind, type):
            self._visit_class(thing)
        elif issubclass(kind, types.ModuleType):
            self.watches.keep(thing)
            self._add([kind], thing)
            self._open(thing, is_librarys=False)
        elif id(kind) not in self._can_watch and (_known.is_constant(thing) or _known.is_output(thing)):
            self.watches.keep(thing)
            if _known.is_reflective(thing):
                self.reflect()
        elif kind is types.BuiltinFunctionType or kind is types.MethodWrapperType:
            self._visit_builtin(thing)
        elif kind is np.ndarray:
            self._visit_array(thing)
        else:
            self._visit_instance(thing, kind)

    def _visit_instance(self, thing: Any, kind: type) -> None:
        if id(kind) not in self._can_watch:
            self._can_watch[id(kind)] = _known.can_watch(kind)
        if not self._can_watch[id(kind)]:
            self._cannot_watch(thing)
            return
        has_inline_values = kind.__flags__ & _HAS_INLINE_VALUES
        if has_inline_values or (kind.__dictoffset__ and not issubclass(kind, dict | Var)):
            # Python keeps the values without their names until the dict is asked for, and from 3.13 on until it is set.
            attributes = object.__getattribute__(thing, "__dict__")
            if has_inline_values:
                object.__setattr__(thing, "__dict__", attributes)
        if kind is Members:  # its attributes only lead back to its module
            self._add([kind, *self._watch(thing, only_entries=True)], thing)
            return
        parts = self._watch(thing)
        self._add([kind], thing)
        if issubclass(kind, Wrapper):
            self.follow(vars(thing), ["_function"])
        elif issubclass(kind, functools.cached_property):  # it has a lock
            self.follow(vars(thing), ["func", "attrname"])
        elif issubclass(kind, Optimizer | LRScheduler):
            self._open(thing, is_librarys=False)
            self._open(thing, is_librarys=True)
        else:
            if _known.is_reflective(kind):
                self.reflect()
            self._add(parts, thing)

    def _visit_class(self, kind: type) -> None:
        if _known.is_extensions(kind) and _known.is_class(kind):  # a program may add methods
            self._watch(kind)
            self._add([m for m in vars(kind).values() if type(m) is types.FunctionType], kind)
        elif _known.is_class(kind):
            self.watches.keep(kind)
            if _known.is_reflective(kind):
                self.reflect()
        elif not _known.is_written_in_python(kind):
            self._cannot_watch(kind)
        else:
            self._watch(kind)
            self._add([kind.__bases__, type(kind)], kind)
            for name, member in vars(kind).items():
                if name not in _DESCRIPTIONS:
                    self._add([member], kind, name)

    def _visit_function(self, function: types.FunctionType) -> None:
        if _known.code_in(function.__globals__) is Code.PROGRAM:
            attributes = vars(function)  # before it is watched, since asking makes the dict
            self._watch(function)
            self._add([attributes], function)
        self._uncalled[id(function.__code__)].append(function)
        if id(function.__code__) in self._called:
            self._open_function(function)

    def _open_function(self, function: types.FunctionType) -> None:
        if _known.code_in(function.__globals__) is not Code.PROGRAM:
            if function.__closure__ is None:
                self.watches.keep(function)
                return
            self._watch(function)
        else:
            self._add(filter(None, [function.__defaults__, function.__kwdefaults__]), function)
        if function.__closure__:
            self._watch(function.__closure__)
            for name, cell in zip(function.__code__.co_freevars, function.__closure__, strict=True):
                self._add([cell], None, name)

    def _visit_builtin(self, function: Any) -> None:
        if not _known.is_builtin(function):
            self._cannot_watch(function)
            return
        self.watches.keep(function)
        if getattr(function, "__module__", None) != _C.__name__:
            self._add([function.__self__], function)

    def _visit_array(self, array: NDArray[Any]) -> None:
        if array.dtype.hasobject:
            self._cannot_watch(array, "holds objects")
        elif array.nbytes + sum(other.nbytes for other, _ in self.arrays) > _MOST_ARRAY_BYTES:
            self._cannot_watch(array, "is too large to watch; make a tensor of it outside the function")
        else:
            self.arrays.append((array, contents_of(array)))

    # Attributes that are followed by name.

    def _open(self, owner: Any, is_librarys: bool) -> None:
        space = self._namespaces.setdefault(id(vars(owner)), Namespace(owner))
        space.owner = owner
        if is_librarys and not space.is_librarys:
            space.is_librarys = True
            self._follow_attributes(space, self._library_names, True)
        elif not is_librarys and not space.is_programs:
            space.is_programs = True
            self._follow_attributes(space, self._program_names, False)
            if self._is_reflective or (self._sees_settings and isinstance(owner, Optimizer | LRScheduler)):
                self._follow_all(space)

    def _follow_attributes(self, space: Namespace, names: set[str], is_librarys: bool) -> None:
        owner, attributes = space.owner, vars(space.owner)
        is_module = isinstance(owner, types.ModuleType)
        if is_librarys:  # our code asks for no attribute that may be absent, though one may hide a class's
            names = {
                name for name in names if name in attributes or (not is_module and hasattr(type(owner), name))
            }
        self._follow(space, names, is_librarys and is_module)

    def _follow_all(self, space: Namespace) -> None:
        attributes = vars(space.owner)
        if not isinstance(space.owner, types.ModuleType) or not _known.holds_no_settings(attributes):
            self._watch(attributes)
            self._follow(space, [name for name in attributes if not str(name).startswith("__")], False)

    def _follow(self, space: Namespace, names: Iterable[str], is_librarys: bool) -> None:
        owner = space.owner
        entries = owner if type(owner) is dict else vars(owner)
        names = list(names)
        if new := [name for name in names if name not in space.followed]:
            space.followed.update(dict.fromkeys(new, self.site))
            self.watches.add_entries(entries, new)
        holder = None if owner is entries else owner
        for name in names:
            if name not in entries:
                continue
            value = entries[name]
            if name == "param_groups" and isinstance(owner, Optimizer) and _settings.has_live_numbers(owner):
                self._visit_groups(owner, value)
            elif not is_librarys or self._matters_to_library(value):
                self._add([value], holder, name)

    def _matters_to_library(self, value: Any) -> bool:
        """Of the globals of our own code, what a program can change: registries, modes, and what it has patched."""
        kind = type(value)
        if kind is types.ModuleType:
            if value is not _C and _known.code_in(vars(value)) is Code.LIBRARY:
                self._open(value, is_librarys=True)
            return False
        if issubclass(kind, threading.local):
            if value is not _recording.thread and all(value is not known for known, _ in self.thread_states):
                self.thread_states.append((value, modes_in(value)))
            return False
        if kind is types.FunctionType:
            return _known.is_ours(value.__globals__) or not _known.is_installed(value.__code__.co_filename)
        if issubclass(kind, type):
            return _known.is_our_python(value)
        return issubclass(kind, dict | list | set | Var | functools.partial)

    def _visit_groups(self, optimizer: Optimizer, groups: list[dict[str, Any]]) -> None:
        """Watches all but the numbers that a replay reads afresh. Any other way to a group watches those too."""
        if self._sees_settings:
            self._add([groups], optimizer, "param_groups")
        elif all(groups is not known for known in self._groups):
            self._groups.append(groups)
            self._watch(groups)
            for group in groups:
                names = _settings.fixed_names(optimizer, group)
                self.watches.add_entries(group, names)
                for name in names:
                    self._add([group.get(name)], optimizer, name)


def contents_of(array: NDArray[Any]) -> object:
    return array.shape, array.strides, array.dtype, array.tobytes()


def modes_in(state: threading.local) -> object:
    """A copy of one of our own thread's states, such as the stack of inference modes. A cache counts by its size."""
    values = (value for value in vars(state).values() if value is not None)
    return [v[:] if isinstance(v, list) else len(v) if isinstance(v, dict) else v for v in values]
