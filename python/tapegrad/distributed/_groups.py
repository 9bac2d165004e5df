"""Groups of ranks, and starting and ending the default one."""

from __future__ import annotations

import datetime
import importlib.util
import itertools
import os
import urllib.parse
import zlib
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from .. import _C, _recording, _types
from . import _mpi
from ._job import DistError, Job, UsageError, job

__all__ = [
    "DistError",
    "FileStore",
    "ProcessGroup",
    "destroy_process_group",
    "get_backend",
    "get_global_rank",
    "get_group_rank",
    "get_process_group_ranks",
    "get_rank",
    "get_world_size",
    "group",
    "init_process_group",
    "is_available",
    "is_initialized",
    "is_launched",
    "is_mpi_available",
    "is_nccl_available",
    "new_group",
]

_DEFAULT_TIMEOUT = datetime.timedelta(minutes=30)


class FileStore:
    """Names a place for `init_process_group` to meet, as 'file://PATH' does. It holds no keys, and needs no `world_size`."""

    def __init__(self, file_name: str, world_size: int = -1) -> None:
        self.path = file_name


class ProcessGroup:
    """Ranks that take part in collectives together. `init_process_group` and `new_group` make one."""

    def __init__(self, communicator: Any, ranks: Sequence[int], timeout: float) -> None:
        self._communicator, self._ranks, self._timeout = communicator, list(ranks), timeout

    def rank(self) -> int:
        """This process's place in the group, or -1 if it is not a member."""
        return int(self._communicator.rank) if self._communicator else -1

    def size(self) -> int:
        """The number of members, or -1 if this process is not one."""
        return len(self._ranks) if self._communicator else -1

    def _place_of(self, op: str, rank: int | None, place: int | None = None) -> int:
        """From a rank in the whole job, or a place in the group."""
        if (rank is None) == (place is None):
            raise ValueError(f"{op}: name the rank once, as src or dst, or as group_src or group_dst")
        known = self._ranks if place is None else range(len(self._ranks))
        given = rank if place is None else place
        if given is None or given not in known:
            raise ValueError(f"{op}: rank {given} is not among the group's {list(known)}")
        return known.index(given)

    def _meet(self, op: str, details: object = "", flags: Sequence[bool] = ()) -> list[bool]:
        """Waits until every member has made this same call, so MPI's own cannot hang or misread a buffer.

        Returns which of `flags` any member has set. Their number must be the same if the details are.
        """
        job().check_usable(op)
        _recording.refuse(f"calls {op}, which waits for other ranks")
        call = f"{op} {details}".strip()
        checksum = zlib.crc32(call.encode())
        extremes = np.array([checksum, -checksum])
        mpi, communicator = job().mpi, self._communicator
        job().wait(op, communicator.Iallreduce(mpi.IN_PLACE, extremes, mpi.MAX), self._ranks, self._timeout)
        if extremes[0] != -extremes[1]:
            calls = communicator.allgather(call)
            other = next(place for place, theirs in enumerate(calls) if theirs != calls[0])
            pairs = enumerate(itertools.zip_longest(calls[0], calls[other]))
            start = max(next(index for index, (a, b) in pairs if a != b) - 100, 0)
            first, second = (
                ("..." if start else "") + calls[place][start : start + 200] for place in (0, other)
            )
            raise DistError(
                f"{op}: the ranks are out of step: rank {self._ranks[0]} called `{first}`, "
                f"but rank {self._ranks[other]} called `{second}`"
            )
        marks = np.array(flags, np.uint8)
        if len(marks):
            communicator.Allreduce(mpi.IN_PLACE, marks, mpi.BOR)
        return list(map(bool, marks.tolist()))

    def __deepcopy__(self, memo: object) -> ProcessGroup:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        if self is not group.WORLD:
            raise TypeError("only the default process group can be pickled")
        return chosen, ("unpickling", None)


class group:
    """`group.WORLD` is the default group, once there is one."""

    WORLD: ProcessGroup | None = None


_groups: list[ProcessGroup] = []
_threads_before_and_after = (0, 0)


def chosen(op: str, given: ProcessGroup | None) -> ProcessGroup:
    if group.WORLD is None:
        raise UsageError(
            f"{op}: the default process group has not been initialized; call init_process_group()"
        )
    if given is not None and given not in _groups:
        raise UsageError(f"{op}: {given!r} is not a process group, or has been destroyed")
    return given or group.WORLD


def joined(op: str, given: ProcessGroup | None) -> ProcessGroup | None:
    """None for a process outside the group, for which a call does nothing."""
    found = chosen(op, given)
    return found if found.rank() >= 0 else None


def is_available() -> bool:
    """True: ranks that a program starts on one machine need nothing more."""
    return True


def is_mpi_available() -> bool:
    """Whether mpi4py is installed, which ranks from `mpiexec` need."""
    return importlib.util.find_spec("mpi4py") is not None


def is_nccl_available() -> bool:
    """False: NCCL is for GPUs."""
    return False


def is_launched() -> bool:
    """Whether `mpiexec` or its like started this process as one of several. It needs no mpi4py, and starts no MPI."""
    if sizes := _mpi.announced_sizes():
        return any(size != "1" for size in sizes.values())
    return "PMIX_RANK" in os.environ


def is_initialized() -> bool:
    """Whether there is a default group."""
    return group.WORLD is not None


def _check_options(op: str, backend: str | None, timeout: datetime.timedelta | None) -> None:
    names = {part.rpartition(":")[2] for part in ("mpi" if backend is None else backend).lower().split(",")}
    if (others := names - {"mpi", "gloo"}) and (others != {"nccl"} or _C._cuda_why_unavailable()):
        raise UsageError(f"{op}: there is no {backend!r} backend on the CPU; use 'mpi'")
    if not isinstance(timeout, datetime.timedelta | None):
        raise TypeError(f"{op}: the timeout must be a datetime.timedelta, not {timeout!r}")


def _given(name: str, argument: int, init_method: str | None) -> int | None:
    """`init_process_group`'s argument, or else the same in its URL or in the environment."""
    in_url = urllib.parse.parse_qs(urllib.parse.urlsplit(init_method or "").query).get(name, [None])[0]
    text = in_url or os.environ.get(name.upper())
    if argument == -1 and text is not None and not text.isdecimal():
        raise UsageError(f"init_process_group: {name.upper()} must be a number, not {text!r}")
    return argument if argument != -1 else None if text is None else int(text)


def _join(init_method: str | None, world_size: int, rank: int, timeout: float) -> Job:
    size = _given("world_size", world_size, init_method)
    if size is None or _mpi.has_started_ranks():
        return _mpi.join(world_size, rank, timeout)
    from ._meeting import meet, place_of
    from ._sockets import SocketJob

    own = _given("rank", rank, init_method)
    if size == 1 and not own:
        return SocketJob(0, {})
    if own is None or own not in range(size):
        raise UsageError(
            f"init_process_group: each of {size} ranks needs a number below that, as `rank` or RANK, not {own}; "
            f"or start them with `mpiexec -n {size} python script.py`"
        )
    return SocketJob(own, meet(place_of(init_method, size), own, size, timeout))


def init_process_group(
    backend: str | None = None,
    init_method: str | None = None,
    timeout: datetime.timedelta | None = None,
    world_size: int = -1,
    rank: int = -1,
    store: FileStore | None = None,
    *,
    device_id: _types.device | None = None,
) -> None:
    """Joins the processes that `mpiexec` started, or that the program did; a process without others is a group of its own.

    Under `mpiexec`, MPI finds the ranks, so `init_method` changes nothing, and `world_size` and `rank` are only checked.
    Other ranks must be on one machine. They take those two from WORLD_SIZE and RANK if need be, and all name the same
    port, in MASTER_ADDR and MASTER_PORT or as 'tcp://localhost:PORT', or the same file, as 'file://PATH' or a `store`.

    `backend` is 'mpi', 'gloo', or 'nccl' where there is a GPU, whose tensors go through the host; all act alike.
    `device_id` chooses this process's GPU. `timeout` (30 minutes) limits each wait for other ranks. Ranks on one host
    divide its cores. An uncaught exception in one ends an MPI job, and otherwise is an error in those that wait for it.
    """
    global _threads_before_and_after  # noqa: PLW0603
    if is_initialized():
        raise UsageError("init_process_group: called twice; call destroy_process_group() in between")
    _check_options("init_process_group", backend, timeout)
    if store is not None:
        if init_method is not None or not isinstance(store, FileStore):
            raise UsageError(
                f"init_process_group: `store` takes a FileStore, in place of an init_method, not {store!r}"
            )
        init_method = f"file://{urllib.parse.quote(os.path.abspath(store.path))}"
    if device_id is not None:
        _C._open_device(device_id)
    seconds = (timeout or _DEFAULT_TIMEOUT).total_seconds()
    this = Job.current = _join(init_method, world_size, rank, seconds)
    world = ProcessGroup(this.world.Dup(), range(this.size), seconds)
    place = {
        "RANK": this.rank,
        "WORLD_SIZE": this.size,
        "LOCAL_RANK": this.local_rank,
        "LOCAL_WORLD_SIZE": this.local_size,
    }
    os.environ.update({name: str(value) for name, value in place.items()})  # as torchrun sets them
    _threads_before_and_after = _C.get_num_threads(), this.thread_share()
    _C.set_num_threads(_threads_before_and_after[1])
    group.WORLD = world
    _groups.append(world)


def new_group(
    ranks: Iterable[int] | None = None, timeout: datetime.timedelta | None = None, backend: str | None = None
) -> ProcessGroup:
    """A group of these ranks, or of all. Every rank must call it, also those that are left out."""
    world = chosen("new_group", None)
    _check_options("new_group", backend, timeout)
    members = world._ranks if ranks is None else sorted(world._place_of("new_group", rank) for rank in ranks)
    if len(set(members)) != len(members):
        raise ValueError(f"new_group: {members} has a rank twice")
    world._meet("new_group", members)
    communicator = world._communicator.Split(
        0 if world.rank() in members else job().mpi.UNDEFINED, world.rank()
    )
    _groups.append(
        ProcessGroup(communicator, members, timeout.total_seconds() if timeout else world._timeout)
    )
    return _groups[-1]


def _end_all() -> None:
    job().end()
    _groups.clear()
    group.WORLD = None
    before, after = _threads_before_and_after
    if _C.get_num_threads() == after:
        _C.set_num_threads(before)


def destroy_process_group(group: ProcessGroup | None = None) -> None:
    """Ends a group. Ending the default one ends all, and gives this process its threads back."""
    ended = chosen("destroy_process_group", group)
    is_default = ended is chosen("destroy_process_group", None)
    for each in _groups if is_default else [ended]:
        each._communicator.free()
    if is_default:
        _end_all()
    else:
        _groups.remove(ended)


def get_rank(group: ProcessGroup | None = None) -> int:
    """This process's place in the group, from 0."""
    return chosen("get_rank", group).rank()


def get_world_size(group: ProcessGroup | None = None) -> int:
    """The number of processes in the group."""
    return chosen("get_world_size", group).size()


def get_process_group_ranks(group: ProcessGroup | None) -> list[int]:
    """The members' ranks in the whole job."""
    return list(chosen("get_process_group_ranks", group)._ranks)


def get_group_rank(group: ProcessGroup, global_rank: int) -> int:
    """The place in the group of this rank of the whole job."""
    return chosen("get_group_rank", group)._place_of("get_group_rank", global_rank)


def get_global_rank(group: ProcessGroup, group_rank: int) -> int:
    """The rank in the whole job of this place in the group."""
    team = chosen("get_global_rank", group)
    return team._ranks[team._place_of("get_global_rank", None, group_rank)]


def get_backend(group: ProcessGroup | None = None) -> str:
    """Either 'mpi', or 'gloo' for ranks that MPI did not start."""
    chosen("get_backend", group)
    return job().backend
