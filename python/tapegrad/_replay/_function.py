"""`replay`, and the cache of recordings behind it."""

import functools
import os
import threading
import types
import warnings
import weakref
from collections.abc import Callable
from typing import Any, Generic, NamedTuple, ParamSpec, TypeVar, cast

from .. import _C
from .._C import Var
from . import _under_grad
from ._recorder import Recorder, Step
from ._values import outline
from ._walk import Wrapper

_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")
_Key = tuple[object, ...]

_MOST_STEPS = 32
# A first call or two may set up state. A function that still changes it after these never stops.
_MOST_CHANGES_IN_A_ROW = 3
# Recording costs as much as many calls, so it has to be earned. A function starts with credit for a few recordings,
# and gains one for so many replays, or for so many plain calls, in case its shapes have settled since.
_FIRST_CREDIT, _REPLAYS_FOR_A_RECORDING, _CALLS_FOR_A_RECORDING = 10, 32, 1024

_functions: "weakref.WeakSet[Replayed[Any, Any]]" = weakref.WeakSet()


def _after_fork() -> None:
    for function in _functions:
        function._forget_threads()


os.register_at_fork(after_in_child=_after_fork)


class Statistics(NamedTuple):
    """Counts of calls and of kept recordings. The last five fields describe the recording that was used last."""

    recordings: int
    replays: int
    cached: int
    ops: int = 0
    live_ops: int = 0
    stages: int = 0
    arena_bytes: int = 0
    is_graph: bool = False


class Replayed(Wrapper, Generic[_Parameters, _Result]):
    """What `replay` returns. Call it as you would the function."""

    __wrapped__: Callable[_Parameters, _Result]
    _steps: dict[_Key, list[Step]]
    _probes: dict[_Key, _C._Watches | None]  # for calls under func.grad
    _spent: float  # credit for recordings
    _change: str  # what the last recorded call changed
    _changes: tuple[_Key, int]  # how many like calls in a row have changed something

    def __init__(self, function: Callable[_Parameters, _Result], frozen: bool = False) -> None:
        functools.update_wrapper(self, function, updated=())
        self._function: Callable[_Parameters, _Result] = function
        self._is_frozen = frozen
        self._recordings = self._replays = self._plain_calls = 0
        self._forget_threads()
        self.reset()
        _functions.add(self)

    def _forget_threads(self) -> None:
        """Also after a fork: a thread that was inside the function does not exist in the child, and would never leave."""
        # One call at a time may replay or record, and is the entry of `_turn`. The others call the function plainly.
        self._turn: dict[None, object] = {}
        self._plain_callers: list[None] = []
        # A replay that changes gradients holds it, since it may not overlap with a plain call that does.
        self._gate = threading.RLock()

    def __call__(self, /, *args: _Parameters.args, **kwargs: _Parameters.kwargs) -> _Result:
        if self._is_plain or _C._must_run_eagerly():
            if not self._is_plain and _C._is_under_one_grad():
                return cast(_Result, self._call_under_grad((args, kwargs)))
            return self._function(*args, **kwargs)
        tensors: list[Var] = []
        objects: list[Any] = []
        parts: list[
            object
        ] = []  # the arguments other than plain tensors, each with how many tensors precede it
        for arg in args:
            if type(arg) is Var:  # the usual case, without a call
                tensors.append(arg)
            else:
                parts += len(tensors), outline(arg, tensors, objects)
        if kwargs:
            parts += "by keyword", len(tensors), outline(kwargs, tensors, objects)
        key = _C._summarize_tensors(tensors, objects), len(tensors), tuple(parts) if parts else ()
        turn = self._turn
        try:
            if turn.setdefault(None, tensors) is tensors:
                reason = "it got another shape or other plain values"
                for step in self._steps.get(key, ()):
                    if not step.changes_gradients:
                        outcome = step.run(self._arena, tensors, objects)
                    else:
                        with self._gate:
                            if self._plain_callers:
                                break
                            outcome = step.run(self._arena, tensors, objects)
                    if isinstance(outcome, tuple):
                        self._replays += 1
                        step.last_use = self._replays
                        result: _Result = step.build(iter(outcome))
                        return result
                    reason = outcome
                else:
                    if self._may_record(reason):
                        return cast(_Result, self._record(key, args, kwargs, tensors, objects))
        finally:
            if turn.get(None) is tensors:
                del turn[None]
        callers = self._plain_callers
        with self._gate:
            callers.append(None)
            self._plain_calls += 1
        try:
            return self._function(*args, **kwargs)
        finally:
            callers.pop()

    def _call_under_grad(self, arguments: _under_grad.Arguments) -> Any:
        tensors: list[Var] = []
        objects: list[Any] = []
        key = outline(arguments, tensors, objects), _C._summarize_tensors(tensors, objects)
        watches = self._probes.get(key)
        if watches is not None and not _C._first_change(watches, objects, tensors):
            return _under_grad.call_outside(self, arguments, tensors)
        if (watches is None and key in self._probes) or self._earned() - self._spent < 1:
            self._plain_calls += 1
            return self._function(*arguments[0], **arguments[1])
        self._spent += 1
        if len(self._probes) >= _MOST_STEPS:
            self._probes = {}
        result, self._probes[key] = _under_grad.probe(self._function, arguments, tensors, objects)
        return result

    def _earned(self) -> float:
        return self._replays / _REPLAYS_FOR_A_RECORDING + self._plain_calls / _CALLS_FOR_A_RECORDING

    def _may_record(self, reason: str) -> bool:
        if self._has_given_up or self._plain_callers:
            return False
        if self._earned() - self._spent >= 1:
            return True
        if not self._has_warned:
            self._warn(
                f"keeps being recorded again, so most calls will be plain ones. The last time, {self._change or reason}"
            )
        return False

    def _record(self, key: _Key, args: Any, kwargs: Any, tensors: list[Var], objects: list[Any]) -> Any:
        plain_calls, recorder = self._plain_calls, Recorder(self._function, objects, self._is_frozen)
        result = recorder.call(args, kwargs, tensors)
        self._recordings += 1
        self._spent = max(self._spent, self._earned() - _MOST_STEPS) + 1
        step, self._change = recorder.step, recorder.change
        if (
            not recorder.obstacle
            and self._plain_calls != plain_calls
            and (not step or step.changes_gradients)
        ):
            return result  # another thread's call got in its way
        count = self._changes[1] if self._changes[0] == key else 0
        self._changes = key, count + 1 if recorder.change else 0
        # Even in a frozen function, a first call's change may be one that later calls do not make.
        if step is not None and self._changes[1] != 1:
            self._keep(key, step)
        elif recorder.obstacle or self._changes[1] >= _MOST_CHANGES_IN_A_ROW:
            self._has_given_up, self._is_plain = True, not self._steps
            self._warn(f"will be called plainly, because {recorder.obstacle or recorder.change}")
        return result

    def _keep(self, key: _Key, new: Step) -> None:
        new.last_use = self._replays
        listed = [(key, new), *((its_key, step) for its_key, steps in self._steps.items() for step in steps)]
        listed.sort(key=lambda entry: -entry[1].last_use)  # among equals, the newest stays first
        kept: dict[_Key, list[Step]] = {}
        for its_key, step in [entry for entry in listed if not entry[1].recording.is_obsolete()][
            :_MOST_STEPS
        ]:
            kept.setdefault(its_key, []).append(step)
        self._steps = kept

    def _warn(self, what: str) -> None:
        self._has_warned = True
        name = getattr(self, "__name__", type(self._function).__name__)
        warnings.warn(f"replay: {name} {what}", stacklevel=4)

    def statistics(self) -> Statistics:
        """How often it was recorded and replayed, and what became of the ops of the recording used last."""
        steps = [step for some in self._steps.values() for step in some]
        last = max(steps, key=lambda step: step.last_use).recording.statistics() if steps else ()
        return Statistics(self._recordings, self._replays, len(steps), *last)

    def reset(self) -> None:
        """Forgets the recordings and frees their memory, so that the next call tries to record again."""
        self._steps, self._probes = {}, {}
        self._arena = _C._Arena()
        self._spent = self._earned() - _FIRST_CREDIT
        self._is_plain = self._has_given_up = self._has_warned = False
        self._change = ""
        self._changes = (), 0

    def __get__(self, instance: object, owner: type | None = None) -> Callable[..., _Result]:
        return self if instance is None else types.MethodType(self, instance)

    def __reduce__(self) -> tuple[Any, ...]:
        return Replayed, (self._function, self._is_frozen)


def replay(
    function: Callable[_Parameters, _Result], *, frozen: bool = False
) -> Replayed[_Parameters, _Result]:
    """`function`, recorded in one call and then run from that recording, without Python. Also a decorator.

    Each call has the effect of one ordinary call: on results, parameters, `.grad`s, optimizer state and random
    numbers. Only printing and logging happen in the calls that record alone. A new shape, dtype, layout, plain value
    or mode records again, and so does a change to any Python object that the function reaches.

    A function that keeps changing Python state, or reaches what cannot be watched, gives one warning and is then
    called plainly. `frozen=True` is your word that its Python state is constant, so that nothing needs watching.

    Results may need a gradient. The call then counts as one op, whose backward pass is replayed too.

    Reading a tensor's value into Python and running a hook are errors.

    It saves Python's time between ops, so it helps most with a training step of many small ones.

    >>> w = nn.Parameter(tapegrad.tensor(0.0))
    >>> optimizer = tapegrad.optim.SGD([w], lr=0.25)
    >>> @tapegrad.replay
    ... def step(target):
    ...     optimizer.zero_grad()
    ...     loss = (w - target) ** 2
    ...     loss.backward()
    ...     optimizer.step()
    ...     return loss.detach()
    >>> [step(tapegrad.tensor(8.0)).item() for _ in range(4)]
    [64.0, 16.0, 4.0, 1.0]
    """
    if not callable(function):
        raise TypeError(f"replay: expected a function, not {type(function).__name__}")
    return Replayed(function, frozen)
