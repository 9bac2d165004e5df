"""`replay`, and the cache of recordings behind it."""

import functools
import os
import threading
import types
import warnings
import weakref
from collections.abc import Callable
from typing import Any, Generic, NamedTuple, ParamSpec, TypeVar

from .. import _C
from .._C import Var
from ._recorder import Recorder, Step
from ._values import outline

_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")

_MOST_STEPS = 32
_MISSES_IN_A_ROW_TO_WARN = 10

_functions: "weakref.WeakSet[Replayed[Any, Any]]" = weakref.WeakSet()


def _after_fork() -> None:
    for function in _functions:
        function._after_fork()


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


class Replayed(Generic[_Parameters, _Result]):
    """What `replay` returns. Call it as you would the function."""

    __wrapped__: Callable[_Parameters, _Result]

    def __init__(self, function: Callable[_Parameters, _Result]) -> None:
        functools.update_wrapper(self, function, updated=())
        self._steps: list[Step] = []  # the one used last comes first
        self._arena = _C._Arena()
        self._lock = threading.RLock()
        self._is_busy = self._has_warned = False
        self._recordings = self._replays = self._misses_in_a_row = 0
        self._obstacle = ""  # why the last recording was not kept
        _functions.add(self)

    def _after_fork(self) -> None:
        """A thread that was inside the function does not exist in the child, and would never leave it."""
        if self._lock.acquire(blocking=False):
            self._lock.release()
        else:
            self._lock, self._arena, self._is_busy = threading.RLock(), _C._Arena(), False

    def __call__(self, /, *args: _Parameters.args, **kwargs: _Parameters.kwargs) -> _Result:
        if _C._must_run_eagerly():
            return self.__wrapped__(*args, **kwargs)
        tensors: list[Var] = []
        objects: list[Any] = []
        key: list[object] = []
        for arg in args:
            if type(arg) is Var:  # the usual case, without a call
                tensors.append(arg)
                key.append(Var)
            else:
                key.append(outline(arg, tensors, objects))
        if kwargs:
            key += ("by keyword", outline(kwargs, tensors, objects))
        with self._lock:
            if self._is_busy:  # a signal handler called it in the middle of a replay
                return self.__wrapped__(*args, **kwargs)
            try:
                self._is_busy = True
                reason, trial = "", None
                for position, step in enumerate(self._steps):
                    if step.key != key:
                        continue
                    outcome = step.run(self._arena, tensors)
                    if isinstance(outcome, str):
                        reason = reason or outcome
                        continue
                    if step.on_trial_since is not None:
                        trial, step.is_obsolete = step.on_trial_since, True
                        break
                    if position > 0:
                        self._steps.insert(0, self._steps.pop(position))
                    self._replays += 1
                    self._misses_in_a_row, self._obstacle = 0, ""
                    result: _Result = step.build(iter(outcome))
                    return result
                self._warn_if_futile(self._obstacle or reason or "it got other plain values")
                return self._record(Recorder(self.__wrapped__, key, objects), args, kwargs, tensors, trial)
            finally:
                self._is_busy = False

    def _record(
        self, recorder: Recorder, args: Any, kwargs: Any, tensors: list[Var], trial: int | None
    ) -> _Result:
        self._steps = [step for step in self._steps if not (step.is_obsolete or step.recording.is_obsolete())]
        result: _Result = recorder.call(args, kwargs, tensors)
        self._recordings += 1
        self._misses_in_a_row += 1
        self._obstacle = recorder.obstacle
        if recorder.step is None:
            return result
        # Tensors that a call leaves behind in Python may be state that only a first call makes, or state that each
        # call hands to the next. They are a mere log once a like call has used nothing made since.
        is_carried = trial is not None and max(recorder.core.pinned_ids(), default=0) > trial
        if recorder.core.has_survivors() and (trial is None or is_carried):
            recorder.step.on_trial_since = recorder.core.first_id()
            self._obstacle = (
                "it hands a new tensor to the next call; change one in place" if is_carried else ""
            )
        self._steps = [recorder.step, *self._steps[: _MOST_STEPS - 1]]
        return result

    def _warn_if_futile(self, reason: str) -> None:
        """It comes before the call, so that a warning that is an error loses no result."""
        is_frequent = self._recordings >= 2 * _MOST_STEPS and self._recordings > self._replays // 10
        if not self._has_warned and (is_frequent or self._misses_in_a_row + 1 >= _MISSES_IN_A_ROW_TO_WARN):
            self._has_warned = True
            name = getattr(self, "__name__", type(self.__wrapped__).__name__)
            warnings.warn(
                f"replay: {name} keeps being recorded again, which is slower than calling it. The last time, {reason}",
                stacklevel=3,
            )

    def statistics(self) -> Statistics:
        """How often it was recorded and replayed, and what became of the ops of the recording used last."""
        with self._lock:
            last = self._steps[0].recording.statistics() if self._steps else ()
            return Statistics(self._recordings, self._replays, len(self._steps), *last)

    def reset(self) -> None:
        """Forgets the recordings and frees their memory, so that the next call runs the function's Python again."""
        with self._lock:
            self._steps, self._arena = [], _C._Arena()
            self._misses_in_a_row = 0

    def __get__(self, instance: object, owner: type | None = None) -> Callable[..., _Result]:
        return self if instance is None else types.MethodType(self, instance)

    def __reduce__(self) -> tuple[Any, ...]:
        return replay, (self.__wrapped__,)


def replay(function: Callable[_Parameters, _Result]) -> Replayed[_Parameters, _Result]:
    """`function`, recorded in one call and then run from that recording, without Python. Also a decorator.

    Python side effects, such as `print` or appending to a list, happen only in the calls that record. Otherwise
    each call has the effect of one ordinary call: on results, parameters, `.grad`s, optimizer state and random
    numbers. A new shape, dtype, layout, plain value or mode records again.

    Reading a tensor's value into Python, running a hook or a `Function`, and returning a result that needs a
    gradient are errors.
    """
    if not callable(function):
        raise TypeError(f"replay: expected a function, not {type(function).__name__}")
    return Replayed(function)
