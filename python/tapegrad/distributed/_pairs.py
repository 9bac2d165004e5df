"""Tensors from one rank to one other."""

from collections.abc import Callable
from typing import Any

from .. import _recording
from .._C import Var
from ._buffers import blank, describe, memory, store
from ._groups import ProcessGroup, joined
from ._job import DistError, job

__all__ = ["Work", "irecv", "isend", "recv", "send"]

# MPI uses a request's memory until it completes, whether or not the caller keeps the Work.
_unfinished: set["Work"] = set()


def _has_failed() -> None:
    raise DistError("wait: an earlier wait for this exchange failed or was interrupted")


class Work:
    """A call that may still be running. A collective has always finished by the time it returns one."""

    def __init__(self, request: Any = None, finish: Callable[[], None] | None = None) -> None:
        self._request, self._finish = request, finish
        if finish is not None:
            _unfinished.add(self)

    def wait(self) -> bool:
        """Returns once the call has finished."""
        finish, self._finish = self._finish, None
        if finish is not None:
            try:
                finish()
            except BaseException:
                self._finish = _has_failed
                raise
            _unfinished.discard(self)
        return True

    def is_completed(self) -> bool:
        """Whether it has finished."""
        return self._finish is None or (bool(self._request.Get_status()) and self.wait())


def _check(op: str, tensor: Var, tag: int) -> None:
    if tag < 0:
        raise ValueError(f"{op}: a tag cannot be negative, as {tag} is")
    describe(op, tensor)
    job().check_usable(op)
    _recording.refuse(f"calls {op}, which waits for another rank")


def isend(
    tensor: Var,
    dst: int | None = None,
    group: ProcessGroup | None = None,
    tag: int = 0,
    group_dst: int | None = None,
) -> Work:
    """Starts to send a copy of the tensor to rank `dst`."""
    if not (team := joined("send", group)):
        return Work()
    _check("send", tensor, tag)
    place = team._place_of("send", dst, group_dst)
    request = team._communicator.Isend(memory(tensor.detach().clone()), place, tag)
    return Work(request, lambda: job().wait("send", request, [team._ranks[place]], team._timeout))


def _start_receiving(
    team: ProcessGroup, tensor: Var, src: int | None, tag: int, group_src: int | None
) -> tuple[Work, Any]:
    _check("recv", tensor, tag)
    mpi, values = job().mpi, blank(*tensor.shape, dtype=tensor.dtype)
    is_from_any = src is None and group_src is None
    place = mpi.ANY_SOURCE if is_from_any else team._place_of("recv", src, group_src)
    peers = [rank for rank in team._ranks if rank != job().rank] if is_from_any else [team._ranks[place]]
    request, status = team._communicator.Irecv(memory(values), place, tag), mpi.Status()

    def finish() -> None:
        job().wait("recv", request, peers, team._timeout, status, needs=any if is_from_any else all)
        if status.Get_count() != values.nbytes:
            raise DistError(f"recv: got {status.Get_count()} bytes for a tensor {describe('recv', tensor)}")
        store("recv", tensor, values, tensor)

    return Work(request, finish), status


def irecv(
    tensor: Var,
    src: int | None = None,
    group: ProcessGroup | None = None,
    tag: int = 0,
    group_src: int | None = None,
) -> Work:
    """Starts `recv`. The tensor is filled by `wait`."""
    team = joined("recv", group)
    return _start_receiving(team, tensor, src, tag, group_src)[0] if team else Work()


def send(
    tensor: Var,
    dst: int | None = None,
    group: ProcessGroup | None = None,
    tag: int = 0,
    group_dst: int | None = None,
) -> None:
    """Sends the tensor to rank `dst`."""
    isend(tensor, dst, group, tag, group_dst).wait()


def recv(
    tensor: Var,
    src: int | None = None,
    group: ProcessGroup | None = None,
    tag: int = 0,
    group_src: int | None = None,
) -> int:
    """Fills the tensor with one of its dtype and size from rank `src`, or from any. Returns the sender's rank."""
    if not (team := joined("recv", group)):
        return -1
    work, status = _start_receiving(team, tensor, src, tag, group_src)
    work.wait()
    return int(team._ranks[status.source])
