"""An unpickler that imports nothing, and calls only the functions that it is given.

Python's own, even with `find_class` replaced, sets the state of any object, and can be made to overflow the
C stack or to allocate without bound.
"""

import functools
import pickletools
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from ._checks import MAX_DEPTH, LoadError, checked_keys, corrupt, paired, typed

_CONSTANTS = {"NONE": None, "NEWTRUE": True, "NEWFALSE": False, "EMPTY_TUPLE": ()}
_EMPTY = {"EMPTY_LIST": list, "EMPTY_DICT": dict, "EMPTY_SET": set}
_LITERALS = frozenset(
    {"INT", "BININT", "BININT1", "BININT2", "LONG", "LONG1", "LONG4", "FLOAT", "BINFLOAT", "UNICODE"}
    | {
        "BINUNICODE",
        "SHORT_BINUNICODE",
        "BINUNICODE8",
        "BINBYTES",
        "SHORT_BINBYTES",
        "BINBYTES8",
        "BYTEARRAY8",
    }
)
# How many items an opcode takes from the stack; None is all since the last mark.
_TUPLES = {"TUPLE1": 1, "TUPLE2": 2, "TUPLE3": 3, "TUPLE": None}
_ADDITIONS = {"APPEND": 1, "APPENDS": None, "SETITEM": 2, "SETITEMS": None, "ADDITEMS": None}
_SIZED = (str, bytes, bytearray, list, tuple, dict, set, frozenset)
# A pickle may have its functions go over each of its bytes this many times.
_WORK_PER_BYTE = 64


class Global(NamedTuple):
    """A name that a pickle may use."""

    call: Callable[..., Any] | None = None
    value: Any = None  # what it is when it is not called


class Unfinished:
    """An object that cannot be made until its state is known."""

    def __init__(self, finish: Callable[[Any], Any]) -> None:
        self.finish = finish


class _Item:
    __slots__ = ("call", "depth", "is_placed", "value")

    def __init__(self, value: Any, depth: int = 0, call: Callable[..., Any] | None = None) -> None:
        self.value, self.depth, self.call = value, depth, call
        self.is_placed = False  # inside another value; it may not change any more, so no cycle can form


class Unpickler:
    """Runs one pickle. `encoding` is that of Python 2's strings, or 'bytes'.

    `classes` are those among the allowed names that a caller trusts, and `advice` ends the refusal of any other name.
    """

    def __init__(
        self,
        allowed: Mapping[str, Global],
        set_state: Callable[[Any, Any], None],
        persistent_load: Callable[[Any], Any],
        encoding: str,
        classes: Sequence[type] = (),
        advice: str = "if you trust the file, open it in PyTorch and save only a state_dict() and plain values",
    ) -> None:
        self._allowed, self._set_state, self._persistent_load = allowed, set_state, persistent_load
        self._encoding, self._classes, self._advice = encoding, classes, advice
        self._stack: list[_Item] = []
        self._marked: list[list[_Item]] = []
        self._memo: dict[int, _Item] = {}
        self._work = 0

    def load(self, file: Any, size: int) -> Any:
        self._work = _WORK_PER_BYTE * size
        for opcode, argument, _ in pickletools.genops(file):
            self._step(opcode.name, argument)
        return self._take(1)[0][0]

    def _take(self, count: int | None) -> tuple[list[Any], int]:
        """Values from the stack, and the depth of a container of them."""
        if count is None:
            items, self._stack = self._stack, self._marked.pop()
        else:
            items = [self._stack.pop() for _ in range(count)][::-1]
        depth = 0
        for item in items:
            if type(item.value) is Unfinished:
                raise LoadError("it holds an object that contains itself or lacks its state")
            item.is_placed = True
            depth = max(depth, item.depth + 1)
        if depth > 2 * MAX_DEPTH:  # a call's arguments are a level of their own
            raise LoadError(f"it is nested more than {MAX_DEPTH} deep, which is the limit")
        return [item.value for item in items], depth

    def _target(self, depth: int) -> _Item:
        item = self._stack[-1]
        if item.is_placed and type(item.value) not in self._classes:
            raise LoadError("it holds a value that contains itself")
        item.depth = max(item.depth, depth)
        return item

    def _charge(self, arguments: Any) -> None:
        self._work -= len(arguments) if isinstance(arguments, _SIZED) else 0
        if isinstance(arguments, tuple):
            self._work -= sum(len(part) for part in arguments if isinstance(part, _SIZED))
        if self._work < 0:
            raise LoadError(
                f"its pickle unpacks to more than {_WORK_PER_BYTE} times its size, which is the limit"
            )

    def _find(self, module: str, name: str) -> _Item:
        dotted = f"{module}.{name}"
        if dotted not in self._allowed:
            raise LoadError(
                f"its pickle asks for {dotted[:200]}, which is not a dense tensor or a plain value, "
                f"and could run code; {self._advice}"
            )
        return _Item(self._allowed[dotted].value, call=self._allowed[dotted].call)

    def _add(self, opcode: str, values: list[Any], target: Any) -> None:
        if opcode.startswith("APPEND") and type(target) in (list, deque, *self._classes):
            target.extend(values)
        elif opcode.startswith("SETITEM") and isinstance(target, dict):
            for key, value in paired(values):
                target[key] = value
        else:
            typed(target, set, "a container").update(checked_keys(values))

    def _step(self, opcode: str, argument: Any) -> None:
        if opcode in ("BINPUT", "LONG_BINPUT", "PUT", "MEMOIZE"):
            self._memo[len(self._memo) if argument is None else argument] = self._stack[-1]
        elif opcode in ("BINGET", "LONG_BINGET", "GET"):
            self._stack.append(self._memo[argument])
        elif opcode == "MARK":
            self._marked.append(self._stack)
            self._stack = []
        elif opcode in _ADDITIONS:
            values, depth = self._take(_ADDITIONS[opcode])
            self._add(opcode, values, self._target(depth).value)
        elif opcode == "BUILD":
            (state,), depth = self._take(1)
            self._charge(state)
            item = self._target(depth)
            if type(item.value) is Unfinished:
                item.value = item.value.finish(state)
            else:
                self._set_state(item.value, state)
        elif opcode not in ("PROTO", "FRAME", "STOP"):
            item = self._make(opcode, argument)
            self._stack.append(item)

    def _make(self, opcode: str, argument: Any) -> _Item:
        if opcode in _LITERALS:
            return _Item(argument)
        if opcode in _CONSTANTS:
            return _Item(_CONSTANTS[opcode])
        if opcode in _EMPTY:
            return _Item(_EMPTY[opcode]())
        if opcode in _TUPLES or opcode == "FROZENSET":
            values, depth = self._take(_TUPLES.get(opcode))
            return _Item(tuple(values) if opcode in _TUPLES else frozenset(checked_keys(values)), depth)
        if opcode in ("BINSTRING", "SHORT_BINSTRING"):
            data = argument.encode("latin-1")
            return _Item(data if self._encoding == "bytes" else data.decode(self._encoding))
        if opcode in ("GLOBAL", "INST"):
            item = self._find(*argument.split(" ", 1))
            if opcode == "GLOBAL":
                return item
        if opcode == "STACK_GLOBAL":
            return self._find(*(typed(name, str, "a name") for name in self._take(2)[0]))
        if opcode == "BINPERSID":
            return _Item(self._persistent_load(*self._take(1)[0]))
        if opcode in ("REDUCE", "NEWOBJ"):
            call, kind = self._stack[-2].call, self._stack[-2].value
            if opcode == "NEWOBJ" and any(kind is trusted for trusted in self._classes):
                call = functools.partial(kind.__new__, kind)
            (_, arguments), depth = self._take(2)
            if call is None:
                raise corrupt("its pickle calls something that is not a function")
            self._charge(typed(arguments, tuple, "a call's arguments"))
            return _Item(call(*arguments), depth - 1)
        raise LoadError(f"its pickle uses the opcode {opcode}, which checkpoints of plain values do not")
