"""Decides whether one call of a loop's body, or of a branch, can stand for all of them."""

import sys
import warnings
from collections.abc import Callable, Sequence
from typing import TypeVar

from .. import _C
from .._C import Var
from ._calls import Calls
from ._walk import Walk

_Flat = Callable[[Sequence[Var]], list[Var]]
_Result = TypeVar("_Result")
# A first step or two may set up Python state, or settle the carry's dtype.
_MOST_TRIES = 3


class _LeftAnEffect(RuntimeError):
    """A function that was only to be recorded has done something in Python, so a plain loop would come too late."""


def _stop() -> None:
    raise RuntimeError("stopped at an obstacle")


class _Watch:
    """Makes one call under replay's rules for Python state, and then says what it has broken.

    A call that `is_a_trial` is one that the program did not ask for. It is stopped at the first obstacle.
    """

    def __init__(self, reached: object, *, is_a_trial: bool = False) -> None:
        self.obstacle = self.change = ""
        self._reached, self._is_a_trial = reached, is_a_trial
        # A replay or a loop around this one does not see the call, and learns of what it finds.
        outer = getattr(sys.getprofile(), "__self__", None)
        self.outer = outer if isinstance(outer, Calls) else None

    def call(self, function: Callable[[], _Result]) -> _Result:
        profiler = _C._SavedProfiler()
        sys.setprofile(None)
        walk = Walk(self._reached, [], is_strict=True)
        try:
            result: _Result = Calls(walk, _stop if self._is_a_trial else lambda: None).run(function, (), {})
            return result
        finally:
            self.obstacle = walk.obstacle
            self.change = "" if walk.obstacle else walk.first_change([], []).partition(";")[0]
            if self.outer and (self.obstacle or self.change):
                self.outer.give_up(self.obstacle or self.change)
            profiler.restore()

    def record(self, functions: list[_Flat], examples: list[Var]) -> _C._Closure:
        closure = self.call(lambda: _C._Closure(functions, examples))
        is_seen_again = self.outer and not (self.obstacle or self.change)
        return _C._Closure(functions, examples) if is_seen_again else closure


class Body:
    """A loop's function, whose first `carried` results are its next arguments. `reached` is what it calls."""

    def __init__(self, op: str, function: _Flat, reached: object, carried: int) -> None:
        self._op, self._function, self._reached, self._carried = op, function, reached, carried
        self._tries = 0 if _C._is_listening() else _MOST_TRIES  # an export holds each step
        self._is_steady = False

    def run(self, tensors: list[Var]) -> list[Var]:
        """One plain step."""
        if not self._tries:
            return self._function(tensors)
        self._tries -= 1
        watch = _Watch(self._reached)
        results = watch.call(lambda: self._function(tensors))
        reason = watch.obstacle or watch.change
        for old, new in zip(tensors, results[: self._carried], strict=False):
            if (old.dtype, old.shape) != (new.dtype, new.shape):
                reason = (
                    f"it turns a carry of {old.dtype} {tuple(old.shape)} into {new.dtype} {tuple(new.shape)}"
                )
        self._is_steady = not reason
        if watch.obstacle or (reason and not self._tries):
            self._give_up(f"a function cannot be recorded if {reason}")
        return results

    def recorded(self, examples: list[Var]) -> _C._Closure | None:
        """The function for the remaining steps, if the last one showed that it can be recorded."""
        if not self._is_steady:
            return None
        try:
            return _C._Closure([self._function], examples)
        except _LeftAnEffect:
            raise
        except Exception as error:  # it does nothing in Python, so this call has left no trace
            self._give_up(str(error))
        return None

    def _give_up(self, reason: str) -> None:
        self._tries, self._is_steady = 0, False
        warnings.warn(f"{self._op}: runs as a Python loop: {reason}", stacklevel=4)


def recorded_unseen(op: str, functions: list[_Flat], examples: list[Var], reached: object) -> _C._Closure:
    """Records functions that cannot be called plainly, since the condition that they depend on cannot be read."""
    if _C._is_listening():
        raise NotImplementedError(
            f"export: there is no ONNX translation for {op} on a condition that depends on the inputs"
        )
    watch = _Watch(reached)
    try:
        return watch.record(functions, examples)
    finally:
        if reason := watch.obstacle or watch.change:
            raise _LeftAnEffect(
                f"{op}: under vmap or replay, and inside a loop, its functions must be recorded. One cannot be, "
                f"because {reason}"
            )


def recorded_unasked(
    functions: list[_Flat], examples: list[Var], reached: object, complaint: str
) -> _C._Closure | None:
    """Records functions that a plain call skips, if they can be. `complaint` takes what they changed in Python."""
    watch = _Watch(reached, is_a_trial=True)
    try:
        return watch.record(functions, examples)
    except Exception:
        return None
    finally:
        if watch.change:
            raise _LeftAnEffect(complaint.format(watch.change))


def recorded_rule(function: _Flat, examples: list[Var], reached: object) -> _C._Closure:
    """Records a rule of a `Function`. If that fails, so does the recording of the body that calls it."""
    watch = _Watch(reached, is_a_trial=True)
    try:
        return watch.record([function], examples)
    finally:
        if reason := watch.obstacle or watch.change:
            raise RuntimeError(f"a function cannot be recorded if, in the rule of a Function, {reason}")
