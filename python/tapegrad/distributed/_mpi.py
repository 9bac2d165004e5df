"""Ranks that MPI's launcher started, and what keeps one rank's end from hanging the others.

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

from ._job import Job, UsageError

# MPICH, Intel MPI and Slurm's PMI-2; Open MPI; MVAPICH. PMIx gives only a rank.
_SIZE_VARIABLES = ("PMI_SIZE", "OMPI_COMM_WORLD_SIZE", "MV2_COMM_WORLD_SIZE")
# Set inside `srun` alone. A batch script has SLURM_NTASKS too, though it is one process.
_SLURM_SIZE_VARIABLE = "SLURM_STEP_NUM_TASKS"
_HAS_OTHER_RANKS = any(os.environ.get(name, "1") != "1" for name in _SIZE_VARIABLES)
_SPIN_SECONDS, _NAP_SECONDS = 0.05, 0.001
# What a rank sent just before it exited has this long to arrive.
_GRACE_SECONDS = 3.0
_LEAST_START_SECONDS = 60.0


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
def _time_limit_for_start(seconds: float) -> Iterator[None]:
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


class _MpiJob(Job):
    backend = "mpi"

    def __init__(self) -> None:
        mpi = _import_mpi()
        self._exited: set[int] = set()
        self._farewells = mpi.COMM_WORLD.Dup()
        host = mpi.COMM_WORLD.Split_type(mpi.COMM_TYPE_SHARED)
        cores = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else {0}
        sharers = sum(bool(cores & other) for other in host.allgather(cores))
        super().__init__(mpi, mpi.COMM_WORLD, host.rank, host.size, sharers)
        host.Free()
        if self.size > 1:
            _end_job_on_exceptions()
            atexit.register(self._leave)

    def end(self) -> None:
        """MPI can only start once, so it stays until the process exits."""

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
                        raise self._has_exited(op, min(gone))
                if now - start > timeout:
                    raise self._timed_out(op, timeout)
        except BaseException:
            self._abandoned.append(request)
            raise


_job = functools.cache(_MpiJob)


def announced_sizes() -> dict[str, str]:
    """What the launcher's variables say of the job's size."""
    sizes = {name: os.environ[name] for name in (*_SIZE_VARIABLES, "WORLD_SIZE") if name in os.environ}
    # An mpiexec inside Slurm passes on the variable of the step that runs its own helpers.
    if _SLURM_SIZE_VARIABLE in os.environ and not sizes and "PMIX_RANK" not in os.environ:
        return {_SLURM_SIZE_VARIABLE: os.environ[_SLURM_SIZE_VARIABLE]}
    return sizes


def has_started_ranks() -> bool:
    """Whether this process is one of several that MPI knows, or ought to."""
    sizes = [os.environ[name] for name in (*_SIZE_VARIABLES, _SLURM_SIZE_VARIABLE) if name in os.environ]
    if set(sizes) - {"1"} or (not sizes and "PMIX_RANK" in os.environ):
        return True
    mpi = sys.modules.get("mpi4py.MPI")
    return bool(mpi and mpi.Is_initialized() and not mpi.Is_finalized() and mpi.COMM_WORLD.size > 1)


def _check_launch(this: Job, world_size: int, rank: int) -> None:
    """Processes that MPI does not know as one job would each train alone, in silence."""
    size = this.size
    claims = announced_sizes()
    if size == 1 and claims.get(_SLURM_SIZE_VARIABLE, "1") != "1":
        raise UsageError(
            f"init_process_group: Slurm started {claims[_SLURM_SIZE_VARIABLE]} tasks, but MPI has 1 rank; give srun "
            f"--mpi=pmi2 or --mpi=pmix, or unset {_SLURM_SIZE_VARIABLE} if each task is meant to run alone"
        )
    if size == 1 and os.environ.get("PMIX_RANK", "0") != "0":
        raise UsageError(
            f"init_process_group: PMIX_RANK is {os.environ['PMIX_RANK']}, but MPI has 1 rank; "
            "start the program with the launcher of the MPI that mpi4py loads"
        )
    claims.pop(_SLURM_SIZE_VARIABLE, None)
    for source, claim in (claims | ({"world_size": str(world_size)} if world_size != -1 else {})).items():
        if claim != str(size):
            advice = "the mpiexec of the MPI that mpi4py loads" if source in _SIZE_VARIABLES else "mpiexec"
            raise UsageError(
                f"init_process_group: {source} is {claim}, but MPI has {size} rank(s); "
                f"start the program with {advice}, as in `mpiexec -n {claim} python script.py`"
            )
    if rank not in (-1, this.rank):
        raise UsageError(f"init_process_group: rank is {rank}, but MPI made this process rank {this.rank}")


def join(world_size: int, rank: int, timeout: float) -> Job:
    with _time_limit_for_start(timeout):
        this = _job()
    _check_launch(this, world_size, rank)
    return this
