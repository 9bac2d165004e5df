"""What the ranks of a job have in common, whether MPI joins them or sockets do."""

import abc
import os
from collections.abc import Sequence
from typing import Any, ClassVar

from .. import _C

_THREAD_VARIABLES = ("TAPEGRAD_NUM_THREADS", "OMP_NUM_THREADS")
_DEFAULT_THREADS = _C.get_num_threads()


class DistError(RuntimeError):
    """The ranks are out of step, or one has gone."""


class UsageError(ValueError, RuntimeError):
    """PyTorch has raised both."""


class Job(abc.ABC):
    """This process's place among the ranks. `mpi` and `world` are `mpi4py.MPI` and its `COMM_WORLD`, or act as those."""

    backend: ClassVar[str]
    current: ClassVar["Job"]  # from `init_process_group` on

    def __init__(self, mpi: Any, world: Any, local_rank: int, local_size: int, sharers: int) -> None:
        """`sharers` counts the ranks that may run on this one's cores."""
        self.mpi, self.world, self.local_rank, self.local_size = mpi, world, local_rank, local_size
        self.rank: int = world.rank
        self.size: int = world.size
        self._sharers, self._pid = sharers, os.getpid()
        self._abandoned: list[Any] = []  # requests that may still be written to

    def thread_share(self) -> int:
        """This rank's part of the cores that it shares with others, unless the user chose a number."""
        if _C.get_num_threads() != _DEFAULT_THREADS or any(map(os.environ.get, _THREAD_VARIABLES)):
            return _C.get_num_threads()
        return max(_DEFAULT_THREADS // self._sharers, 1)

    def check_usable(self, op: str) -> None:
        if os.getpid() != self._pid:
            raise DistError(f"{op}: a forked process, such as a loader's worker, is not a rank")
        if self._abandoned:
            raise DistError(f"{op}: an earlier exchange was interrupted, so the ranks are out of step")

    @abc.abstractmethod
    def wait(
        self,
        op: str,
        request: Any,
        peers: Sequence[int],
        timeout: float,
        status: Any = None,
        needs: Any = all,
    ) -> None:
        """For a request that needs `all` or `any` of `peers`. Signal handlers run meanwhile."""

    @abc.abstractmethod
    def end(self) -> None:
        """After the default group is destroyed."""

    def _has_exited(self, op: str, other: int) -> DistError:
        return DistError(
            f"{op}: rank {other} has exited, while rank {self.rank} waits for it; "
            "every rank must make the same calls, and take as many steps"
        )

    def _timed_out(self, op: str, timeout: float) -> DistError:
        return DistError(
            f"{op}: rank {self.rank} timed out after {timeout:g} seconds of waiting for the others; "
            "if they are only slow, give init_process_group a longer timeout"
        )


def job() -> Job:
    return Job.current
