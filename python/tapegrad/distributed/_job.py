"""This process's place in the MPI job, and what keeps one rank's end from hanging the others.

MPI's launcher ends the job when a rank is killed, but not when one raises or exits: that one waits in
MPI_Finalize for the others, and they wait for it. So an uncaught exception aborts the job, a rank that exits
says so to all, and every wait for other ranks is a loop that listens for that. The same goes for MPI_Init.
"""

import atexit
import contextlib
import faulthandler
import functools
import os
import signal
import sys
import time
from collections.abc import Iterator, Sequence
from typing import Any

from .. import _C

# MPICH, Intel MPI and Slurm's PMI-2; Open MPI; MVAPICH. PMIx gives only a rank.
SIZE_VARIABLES = ("PMI_SIZE", "OMPI_COMM_WORLD_SIZE", "MV2_COMM_WORLD_SIZE")
# Set inside `srun` alone. A batch script has SLURM_NTASKS too, though it is one process.
SLURM_SIZE_VARIABLE = "SLURM_STEP_NUM_TASKS"
_HAS_OTHER_RANKS = any(os.environ.get(name, "1") != "1" for name in SIZE_VARIABLES)
_THREAD_VARIABLES = ("TAPEGRAD_NUM_THREADS", "OMP_NUM_THREADS")
_DEFAULT_THREADS = _C.get_num_threads()
_SPIN_SECONDS, _NAP_SECONDS = 0.05, 0.001
# What a rank sent just before it exited has this long to arrive.
_GRACE_SECONDS = 3.0
_LEAST_START_SECONDS = 60.0


class DistError(RuntimeError):
    """The ranks are out of step, or one has gone."""


class _MissingMpi(ImportError, RuntimeError):
    pass


def _import_mpi() -> Any:
    try:
        from mpi4py import MPI
    except (ImportError, RuntimeError) as error:  # the second is for a missing MPI library
        raise _MissingMpi(
            "init_process_group: this needs mpi4py and an MPI; run `pip install mpi4py`, "
            "and `pip install mpich` if the machine has no mpiexec"
        ) from error
    return MPI


def _flush() -> None:
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(Exception):
            stream.flush()
    time.sleep(0.2)  # for the launcher to pass the output on


def _report_and_end_job(report: Any, owner: int, *exception: Any) -> None:
    try:
        report(*exception)
    finally:
        if os.getpid() == owner:
            _flush()
            mpi = sys.modules.get("mpi4py.MPI")
            if mpi is None or not mpi.Is_initialized():
                # Before MPI starts, only a signal makes the launcher end the job.
                os.kill(owner, signal.SIGKILL)
            elif not mpi.Is_finalized():
                mpi.COMM_WORLD.Abort(1)


@functools.cache
def _end_job_on_exceptions() -> None:
    sys.excepthook = functools.partial(_report_and_end_job, sys.excepthook, os.getpid())


@contextlib.contextmanager
def time_limit_for_start(seconds: float) -> Iterator[None]:
    """MPI_Init waits for every rank while it holds the GIL, so only a thread outside Python can end that."""
    if not _HAS_OTHER_RANKS:
        yield
        return
    faulthandler.dump_traceback_later(max(seconds, _LEAST_START_SECONDS), exit=True, file=2)
    try:
        yield
    finally:
        faulthandler.cancel_dump_traceback_later()


if _HAS_OTHER_RANKS:
    _end_job_on_exceptions()


class Job:
    def __init__(self) -> None:
        self.mpi = _import_mpi()
        self.world = self.mpi.COMM_WORLD
        self.rank: int = self.world.rank
        self.size: int = self.world.size
        self._pid = os.getpid()
        self._exited: set[int] = set()
        self._abandoned: list[Any] = []  # requests that MPI may still write to
        self._farewells = self.world.Dup()
        host = self.world.Split_type(self.mpi.COMM_TYPE_SHARED)
        self.local_rank, self.local_size = host.rank, host.size
        cores = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else {0}
        self._sharers = sum(bool(cores & other) for other in host.allgather(cores))
        host.Free()
        if self.size > 1:
            _end_job_on_exceptions()
            atexit.register(self._leave)

    def thread_share(self) -> int:
        """This rank's part of the cores that it shares with others, unless the user chose a number."""
        if _C.get_num_threads() != _DEFAULT_THREADS or any(map(os.environ.get, _THREAD_VARIABLES)):
            return _C.get_num_threads()
        return max(_DEFAULT_THREADS // self._sharers, 1)

    def _listen(self) -> None:
        while message := self._farewells.improbe():
            self._exited.add(message.recv())

    def _leave(self) -> None:
        if os.getpid() != self._pid or self.mpi.Is_finalized():
            return
        if self._abandoned:
            print(
                f"tapegrad: rank {self.rank} exits in the middle of an exchange; ending the job",
                file=sys.stderr,
            )
            _flush()
            self.world.Abort(1)
        sent = [self._farewells.isend(self.rank, other) for other in range(self.size) if other != self.rank]
        while len(self._exited) < self.size - 1:  # MPI_Finalize would wait too, but spinning
            self._listen()
            time.sleep(_NAP_SECONDS)
        self.mpi.Request.waitall(sent)

    def wait(
        self,
        op: str,
        request: Any,
        peers: Sequence[int],
        timeout: float,
        status: Any = None,
        needs: Any = all,
    ) -> None:
        """For a request that needs `all` or `any` of `peers`. Signal handlers run meanwhile, unlike inside MPI."""
        start, deadline = time.monotonic(), None
        try:
            while not request.Test(status):
                now = time.monotonic()
                if now - start < _SPIN_SECONDS:
                    os.sched_yield()
                    continue
                time.sleep(_NAP_SECONDS)
                self._listen()
                gone = self._exited.intersection(peers)
                if gone and not needs(peer not in gone for peer in peers):
                    deadline = deadline or now + _GRACE_SECONDS
                    if now > deadline:
                        raise DistError(
                            f"{op}: rank {min(gone)} has exited, while rank {self.rank} waits for it; "
                            "every rank must make the same calls, and take as many steps"
                        )
                if now - start > timeout:
                    raise DistError(
                        f"{op}: rank {self.rank} timed out after {timeout:g} seconds of waiting for the others; "
                        "if they are only slow, give init_process_group a longer timeout"
                    )
        except BaseException:
            self._abandoned.append(request)
            raise

    def check_usable(self, op: str) -> None:
        if os.getpid() != self._pid:
            raise DistError(f"{op}: a forked process, such as a loader's worker, is not a rank")
        if self._abandoned:
            raise DistError(f"{op}: an earlier exchange was interrupted, so the ranks are out of step")


@functools.cache
def job() -> Job:
    """MPI starts on the first call, and can only start once."""
    return Job()
