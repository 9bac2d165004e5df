"""Runs a function in several processes."""

import multiprocessing
import sys
import traceback
from collections.abc import Callable, Sequence
from multiprocessing import connection
from typing import Any

__all__ = ["ProcessContext", "ProcessExitedException", "ProcessRaisedException", "spawn", "start_processes"]


class ProcessRaisedException(Exception):
    """A child raised an exception, whose traceback is in the message."""


class ProcessExitedException(Exception):
    """A child exited with a code other than 0, or was killed."""


def _run(fn: Callable[..., object], index: int, args: Sequence[Any], report: Any) -> None:
    try:
        fn(index, *args)
    except Exception:
        report.send(traceback.format_exc())
        sys.exit(1)


class ProcessContext:
    """The children that `spawn` started."""

    def __init__(self, processes: list[Any], reports: list[Any]) -> None:
        self.processes = processes
        self._reports = reports
        self._running = set(range(len(processes)))

    def pids(self) -> list[int]:
        return [process.pid for process in self.processes]

    def _failure(self, index: int) -> Exception | None:
        process, report = self.processes[index], self._reports[index]
        with report:
            try:
                if report.poll():
                    return ProcessRaisedException(f"process {index} raised an exception:\n\n{report.recv()}")
            except EOFError:
                pass  # it ended with nothing to report
        process.join()
        if process.exitcode == 0:
            return None
        return ProcessExitedException(f"process {index} terminated with exit code {process.exitcode}")

    def join(self, timeout: float | None = None) -> bool:
        """Waits for one child or more, and says whether all have ended. If one failed, ends the rest and raises."""
        ends = {end: i for i in self._running for end in (self.processes[i].sentinel, self._reports[i])}
        for index in sorted({ends[end] for end in connection.wait(list(ends), timeout)} if ends else ()):
            self._running.remove(index)
            if (failure := self._failure(index)) is not None:
                for other in self._running:
                    self.processes[other].terminate()
                for process, report in zip(self.processes, self._reports, strict=True):
                    process.join()
                    report.close()
                self._running.clear()
                raise failure
        return not self._running


def spawn(
    fn: Callable[..., object],
    args: Sequence[Any] = (),
    nprocs: int = 1,
    join: bool = True,
    daemon: bool = False,
    start_method: str = "spawn",
) -> ProcessContext | None:
    """Runs `fn(index, *args)` in each of `nprocs` processes. Waits for them, or returns them if `join` is false."""
    context: Any = multiprocessing.get_context(start_method)
    processes, reports = [], []
    for index in range(nprocs):
        reader, writer = context.Pipe(duplex=False)
        with writer:
            processes.append(context.Process(target=_run, args=(fn, index, args, writer), daemon=daemon))
            processes[-1].start()
        reports.append(reader)
    children = ProcessContext(processes, reports)
    while join and not children.join():
        pass
    return None if join else children


start_processes = spawn
