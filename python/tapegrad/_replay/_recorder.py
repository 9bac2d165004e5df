"""One ordinary call of a function, watched so that it can stand for later ones."""

import functools
import gc
import weakref
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _C, _overriding, _recording, _tree, _types
from .._C import Var
from ..autograd._anomaly import users_line
from . import _values
from ._calls import Calls
from ._code import return_line
from ._walk import Walk, contents_of, modes_in

_FLOAT64 = _types.DTYPES["float64"]
_Reader = Callable[[], Sequence[float] | None]
# A function, and what it must give.
_Guard = tuple[Callable[[], object], object]


@dataclass(slots=True, eq=False)
class Step:
    """A recording, with the Python side of its guards. It holds none of the function's objects."""

    recording: _C._Recording
    watches: _C._Watches | None
    guards: list[_Guard]
    readers: list[_Reader]
    build: _values.Builder
    changes_gradients: bool
    last_use: int = 0

    def run(self, arena: _C._Arena, tensors: list[Var], objects: list[Any]) -> tuple[Var, ...] | str:
        """The results' tensors, or else why the recording does not hold."""
        if self.watches is not None and (change := _C._first_change(self.watches, objects, tensors)):
            return f"{repr(change[1]) if change[1] else 'a ' + type(change[0]).__name__} that it reaches had changed"
        for read, value in self.guards:
            if read() != value:
                return "an object that it reaches had changed"
        return _C._try_replay(self.recording, arena, tensors, self.readers)


def _weakly(thing: object) -> Callable[[], Any]:
    try:
        return weakref.ref(thing)
    except TypeError:
        return lambda: thing


def _reader(owner: object, read: _recording.Numbers) -> _Reader:
    find = weakref.ref(owner)
    return lambda: None if (alive := find()) is None else read(alive)


def _addresses(array: NDArray[Any]) -> tuple[int, int]:
    spans = (np.array(array.shape, np.int64) - 1) * np.array(array.strides, np.int64)
    first = array.ctypes.data
    return first + int(spans[spans < 0].sum()), first + int(spans[spans > 0].sum()) + array.itemsize


class Recorder:
    """Implements `_recording.Recorder`.

    After `call` it has a `step`, an `obstacle` that any call would meet, or a `change` that this call made and a later
    one may not. With `is_frozen`, there may be both a step and a change.
    """

    def __init__(self, function: Callable[..., Any], objects: list[Any], is_frozen: bool) -> None:
        self.step: Step | None = None
        self.obstacle = self.change = self._function_with_state = ""
        self._function, self._objects, self._is_frozen = function, objects, is_frozen
        self._walk = Walk(function, objects, is_strict=not is_frozen)
        self._guards: list[_Guard] = []
        self._numbers: list[tuple[weakref.ref[object], _Reader, list[float]]] = []
        # The extension holds `explain`, which therefore must not hold this object.
        has_returned = self._has_returned = [False]

        def explain(what: str) -> str:
            line = return_line(function) if has_returned[0] else users_line()
            return f"replay: the function {what}\n  at {line}".encode(errors="backslashreplace").decode()

        self._core = _C._Recorder(explain)

    def live_numbers(self, owner: object, read: _recording.Numbers) -> Var:
        self._core.allow_reading(True)
        try:
            values = list(read(owner) or ())
        finally:
            self._core.allow_reading(False)
        numbers = _C.tensor(values, dtype=_FLOAT64, device="cpu")
        self._core.add_argument(numbers)
        self._numbers.append((weakref.ref(owner), _reader(owner, read), values))
        return numbers

    def give_up(self, what: str) -> None:
        self.obstacle = self.obstacle or what
        self._core.abandon()

    def note_function(self, name: str, state: object) -> None:
        if not all(map(_values.is_plain, _tree.leaves(state))):
            self._function_with_state = name

    def refusal(self, what: str) -> Exception:
        return RuntimeError(self._core.note_refusal(what))

    def _hold_weakly(self, thing: object) -> Callable[[], Any]:
        """A way to an object that does not keep it alive. The step holds only as long as it lives."""
        find = _weakly(thing)
        self._guards.append((lambda: find() is None, False))
        return find

    def _share(self, thing: Any, must: bool) -> Callable[[], Any] | None:
        """For a part of the result: a way to it, if it is older than the call and so must be returned itself."""
        if self._walk.has(thing):
            return self._hold_weakly(thing)
        if must:
            raise self.refusal(
                f"returns a {type(thing).__name__}, which a replay cannot make again; return tensors and plain "
                "values, in tuples, lists, dicts or dataclasses"
            )
        return None

    def call(self, args: tuple[Any, ...], kwargs: dict[str, Any], tensors: list[Var]) -> Any:
        arguments = _values.fingerprint(args, kwargs)
        results: list[Var] = []
        try:
            _recording.thread.recorder = self
            self._core.start(tensors)
            result = Calls(self._walk, self._core.abandon).run(self._function, args, kwargs)
            self.obstacle = self.obstacle or self._walk.obstacle
            if self.obstacle:
                return result
            self._has_returned[0] = True
            build = _values.builder(result, results, self._share)
            if self._function_with_state and any(x.requires_grad for x in results):
                self.obstacle = (
                    f"its results need a gradient, and {self._function_with_state} keeps more on ctx than plain values; "
                    "use save_for_backward"
                )
                return result
            for tensor in filter(self._walk.has, tensors):
                self._core.pin(tensor)
            self._walk.watches.note_arguments(tensors)
            if self._is_frozen and _C._first_change(self._walk.watches, self._objects, tensors):
                gc.collect()  # garbage would pass for tensors that the call has left behind
            recording = self._core.finish(results)
        finally:
            self._core.stop()
            _recording.thread.recorder = None
        self.change = self._walk.first_change(self._objects, tensors, self._is_written)
        if _values.fingerprint(args, kwargs) != arguments:
            self.change = "it changes a list, dict, dataclass or tensor's attribute that it is given"
        elif any(self._is_dressed_up(tensor, tensors) for tensor in results):
            self.change = "it returns a new tensor that has attributes or a class of its own"
        elif any(owner() is not None and list(read() or ()) != old for owner, read, old in self._numbers):
            self.change = "it changes an optimizer's settings after a step; set them outside"
        elif recording is None:
            self.change = (not self._is_frozen and self.change) or self._core.obstacle() or ""
        elif not self.change or (self._is_frozen and not self._core.has_survivors()):
            self.step = self._step(recording, build)
        return result

    def _is_dressed_up(self, result: Var, arguments: list[Var]) -> bool:
        is_older = self._walk.has(result) or any(result is argument for argument in arguments)
        return not is_older and (not _overriding.only_keeps_class(result) or bool(vars(result)))

    def _is_written(self, array: NDArray[Any]) -> bool:
        return array.size > 0 and self._core.writes_to(*_addresses(array))

    def _step(self, recording: _C._Recording, build: _values.Builder) -> Step:
        walk, guards = self._walk, self._guards
        guards += [(functools.partial(modes_in, state), modes) for state, modes in walk.thread_states]
        if self._is_frozen:  # without watches, a new object at a dead one's address would pass for it
            for thing in self._objects:
                self._hold_weakly(thing)
        else:
            guards += [(functools.partial(contents_of, array), contents) for array, contents in walk.arrays]
        # An optimizer that lived only inside the call had its numbers from the code.
        readers = [read if owner() is not None else old.copy for owner, read, old in self._numbers]
        watches = None if self._is_frozen else walk.watches
        return Step(recording, watches, guards, readers, build, recording.changes_gradients())
