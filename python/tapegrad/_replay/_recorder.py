"""One ordinary call of a function, watched so that it can stand for later ones."""

import dis
import inspect
import linecache
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from .. import _C, _recording, _types
from .._C import Var
from ..autograd._anomaly import users_line
from . import _values
from ._surroundings import Surroundings
from ._watches import MISSING, Guard, Watch, is_same, parts

_Value = TypeVar("_Value")
_FLOAT64 = _types.DTYPES["float64"]


@dataclass(slots=True)
class Step:
    """A recording, with the Python side of its guards."""

    key: object
    objects: list[Any]  # the key has their ids
    recording: _C._Recording
    watches: tuple[Watch, ...]
    guards: list[Guard]
    numbers: list[_recording.Numbers]
    build: _values.Builder
    is_obsolete: bool = False
    on_trial_since: int | None = None  # the first id of its call, until another call has confirmed it

    def run(self, arena: _C._Arena, tensors: list[Var]) -> tuple[Var, ...] | str:
        """The results' tensors, or else why the recording does not hold. On trial, it runs nothing."""
        if (position := _C._first_change(self.watches, MISSING)) >= 0:
            changes = [(key, old) for key, old, new in parts(self.watches[position]) if not is_same(old, new)]
            # A flag or a number may come back; an object that was replaced should not be kept alive.
            self.is_obsolete = not all(_values.is_plain(old) for _, old in changes)
            names = [key for key, _ in changes if isinstance(key, str)]
            return f"{names[0]!r} had changed" if names else "a list or dict that it uses had changed"
        for read, value in self.guards:
            if read() != value:
                self.is_obsolete = True
                return "an optimizer or a NumPy array had changed"
        return _C._try_replay(self.recording, None if self.on_trial_since else arena, tensors, self.numbers)


def _return_line(function: Any) -> str:
    """The function's return statement if it has only one, or else its first line."""
    function = inspect.unwrap(getattr(function, "forward", getattr(function, "func", function)))
    code = getattr(function, "__code__", None)
    if code is None:
        return users_line()
    lines, line = set(), code.co_firstlineno
    starts = dict(dis.findlinestarts(code))
    for instruction in dis.get_instructions(code):
        line = starts.get(instruction.offset) or line
        if instruction.opname.startswith("RETURN"):
            lines.add(line)
    number = lines.pop() if len(lines) == 1 else code.co_firstlineno
    source = linecache.getline(code.co_filename, number).strip()
    return f"{code.co_filename}:{number}: {source}\n  called at {users_line()}"


class Recorder:
    """Implements `_recording.Recorder`. After `call`, it has a `step` or else an `obstacle`."""

    def __init__(self, function: Callable[..., Any], key: object, objects: list[Any]) -> None:
        self.step: Step | None = None
        self.obstacle = ""
        self._function, self._key, self._objects = function, key, objects
        self._surroundings = Surroundings([function, *objects])
        self._guards: list[Guard] = []
        self._numbers: list[_recording.Numbers] = []
        self._numbers_read: list[list[float]] = []
        # The extension holds `explain`, which therefore must not hold this object.
        has_returned = self._has_returned = [False]

        def explain(what: str) -> str:
            line = _return_line(function) if has_returned[0] else users_line()
            return f"replay: the function {what}\n  at {line}".encode(errors="backslashreplace").decode()

        self.core = _C._Recorder(explain, list(self._surroundings.tensor_ids))

    def _read_ahead(self, read: Callable[[], _Value]) -> _Value:
        self.core.allow_reading(True)
        try:
            return read()
        finally:
            self.core.allow_reading(False)

    def live_numbers(self, read: _recording.Numbers) -> Var:
        values = list(self._read_ahead(read))
        self._numbers_read.append(values)
        numbers = _C.tensor(values, dtype=_FLOAT64, device="cpu")
        self.core.add_argument(numbers)
        self._numbers.append(read)
        return numbers

    def guard(self, read: Callable[[], _Value]) -> _Value:
        value = self._read_ahead(read)
        self._guards.append((read, value))
        return value

    def refusal(self, what: str) -> Exception:
        return RuntimeError(self.core.note_refusal(what))

    def _check_shared(self, thing: Any) -> None:
        if not self._surroundings.has(thing):
            raise self.refusal(
                f"returns a {type(thing).__name__}, which a replay cannot make again; return tensors and plain "
                "values, in tuples, lists, dicts or dataclasses"
            )

    def call(self, args: tuple[Any, ...], kwargs: dict[str, Any], tensors: list[Var]) -> Any:
        arguments = _values.outline((args, kwargs), [], [])
        results: list[Var] = []
        try:
            _recording.thread.recorder = self
            self.core.start(tensors)
            result = self._function(*args, **kwargs)
            self._has_returned[0] = True
            build = _values.builder(result, results, self._check_shared)
            recording = self.core.finish(results)
        finally:
            self.core.stop()
            _recording.thread.recorder = None
        watches = self._surroundings.settle(set(self.core.pinned_ids()))
        arrays = self._surroundings.array_guards(self.core.reads_afresh)
        now: list[Var] = []
        if _values.outline((args, kwargs), now, []) != arguments or list(map(id, now)) != list(
            map(id, tensors)
        ):
            self.obstacle = "it changes a list, dict or dataclass that it is given"
        elif any(read() != value for read, value in self._guards):
            self.obstacle = "an optimizer changes its state in Python; keep that in tensors, changed in place"
        elif [list(read()) for read in self._numbers] != self._numbers_read:
            self.obstacle = "it changes an optimizer's settings after a step; set them outside"
        elif recording is None or self._surroundings.obstacle:
            self.obstacle = self._surroundings.obstacle or self.core.obstacle() or ""
        else:
            self.step = Step(
                self._key, self._objects, recording, watches, self._guards + arrays, self._numbers, build
            )
        return result
