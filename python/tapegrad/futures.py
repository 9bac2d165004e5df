"""Values that arrive later, and what is to be done with them."""

import concurrent.futures
import itertools
from collections.abc import Callable, Sequence
from typing import Any, Generic, TypeVar

__all__ = ["Future", "collect_all", "wait_all"]

_Value = TypeVar("_Value")
_Next = TypeVar("_Next")


class Future(Generic[_Value]):
    """A result or an exception that some thread sets once. `devices` changes nothing, since the GPU has one queue."""

    def __init__(self, *, devices: object = None) -> None:
        self._inner: concurrent.futures.Future[_Value] = concurrent.futures.Future()

    def done(self) -> bool:
        """Whether it has been set."""
        return self._inner.done()

    def wait(self) -> _Value:
        """Waits, and then returns its result or raises its exception."""
        return self._inner.result()

    def value(self) -> _Value:
        """`wait`, for one that is done."""
        if not self.done():
            raise RuntimeError("value: this future is not done; call wait")
        return self.wait()

    def _set(self, setter: Callable[[Any], None], outcome: object) -> None:
        try:
            setter(outcome)
        except concurrent.futures.InvalidStateError:
            raise RuntimeError("Future: it can be set only once") from None

    def set_result(self, result: _Value) -> None:
        """Completes it, and runs its callbacks on this thread."""
        self._set(self._inner.set_result, result)

    def set_exception(self, result: BaseException) -> None:
        """Completes it with an exception for `wait` to raise."""
        if not isinstance(result, BaseException):
            raise TypeError(f"set_exception: expected an exception, not {type(result).__name__}")
        self._set(self._inner.set_exception, result)

    def add_done_callback(self, callback: Callable[["Future[_Value]"], object]) -> None:
        """Calls `callback(self)` once it is done, which may be now. An exception from that is only logged."""
        self._inner.add_done_callback(lambda _: callback(self))

    def then(self, callback: Callable[["Future[_Value]"], _Next]) -> "Future[_Next]":
        """The future of `callback(self)`, which runs once this one is done."""
        chained: Future[_Next] = Future()

        def run(_: object) -> None:
            try:
                result = callback(self)
            except Exception as error:
                chained.set_exception(error)
            else:
                chained.set_result(result)

        self.add_done_callback(run)
        return chained


def collect_all(futures: Sequence[Future[Any]]) -> Future[list[Future[Any]]]:
    """The future of the list of these, which is done when all are. It has the exception of the first that has one."""
    members, arrivals = list(futures), itertools.count()
    all_done: Future[None] = Future()

    def arrive(_: object) -> None:
        if next(arrivals) == len(members):
            all_done.set_result(None)

    def checked(_: object) -> list[Future[Any]]:
        wait_all(members)
        return members

    for member in members:
        member.add_done_callback(arrive)
    arrive(None)
    return all_done.then(checked)


def wait_all(futures: Sequence[Future[Any]]) -> list[Any]:
    """Waits for all, and returns their results."""
    concurrent.futures.wait([future._inner for future in futures])
    return [future.wait() for future in futures]
