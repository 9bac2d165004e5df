"""Exceptions that cross from a worker to the caller."""

import contextlib
import pickle
import traceback


class WorkerTraceback(Exception):
    """Where a worker raised the exception that this is the cause of."""


class Failure:
    """A worker's exception, on its way to the caller."""

    def __init__(self, error: Exception, worker: int) -> None:
        self._trace = f"in DataLoader worker process {worker}:\n{''.join(traceback.format_exception(error))}"
        self._error: Exception = RuntimeError(f"{type(error).__name__}: {error}")
        # One that does not survive pickling comes as the nearest class that does.
        for kind in (None, *type(error).__mro__[: type(error).__mro__.index(Exception)]):
            with contextlib.suppress(Exception):
                self._error = pickle.loads(pickle.dumps(error if kind is None else kind(str(self._error))))
                break

    def exception(self) -> Exception:
        self._error.__cause__ = WorkerTraceback(self._trace.rstrip())
        return self._error
