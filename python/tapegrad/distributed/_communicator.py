"""The calls of mpi4py that the collectives make, under its names, for ranks that sockets join.

Those with a capital take arrays, and the others Python objects. A *place* is a rank's index in the group.
"""

from __future__ import annotations

import dataclasses
import functools
import math
import pickle
import types
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from ._sockets import SocketJob

_Array = NDArray[Any]
_COLLECTIVE = -1  # the tag of all but `Isend`


@dataclasses.dataclass
class _Status:
    source: int = -1
    count: int = 0

    def Get_count(self) -> int:
        return self.count


CONSTANTS = types.SimpleNamespace(
    IN_PLACE=None,
    ANY_SOURCE=None,
    UNDEFINED=None,
    Status=_Status,
    SUM=np.add,
    PROD=np.multiply,
    MIN=np.minimum,
    MAX=np.maximum,
    BAND=np.bitwise_and,
    BOR=np.bitwise_or,
    BXOR=np.bitwise_xor,
    LAND=np.logical_and,
    LOR=np.logical_or,
    LXOR=np.logical_xor,
)


@dataclasses.dataclass(eq=False)
class Receipt:
    """For a message from any of `senders`, which are ranks of the job. Once it has come, its own is the only one."""

    group: int
    tag: int
    senders: Sequence[int]
    data: Any = None


@dataclasses.dataclass
class Request:
    """`finish` takes a status or None, once the messages have come."""

    receipts: Sequence[Receipt] = ()
    finish: Callable[[Any], None] = lambda status: None

    def Get_status(self) -> bool:
        return all(receipt.data is not None for receipt in self.receipts)


def _bytes(array: _Array) -> _Array:
    return array.reshape(-1).view(np.uint8)


def _pickled(value: object) -> _Array:
    return np.frombuffer(pickle.dumps(value), np.uint8)


def _combine(parts: Iterable[_Array], op: np.ufunc, out: _Array) -> None:
    with np.errstate(all="ignore"):
        out[:] = functools.reduce(op, (part.view(out.dtype) for part in parts))


class Communicator:
    """A group, for one of its members. `number` tells its messages from those of other groups."""

    def __init__(self, job: SocketJob, members: Sequence[int], rank: int, number: int) -> None:
        self._job, self._members, self._number = job, members, number
        self.rank, self.size = rank, len(members)

    def __bool__(self) -> bool:
        return self.size > 0

    def free(self) -> None:
        self.size = 0

    def Split(self, colour: int | None, key: int) -> Communicator:
        """The places keep their order, which is what `key` always asks for."""
        self._job.groups_made += 1
        colours = self.allgather(colour)
        members = [rank for rank, theirs in zip(self._members, colours, strict=True) if theirs == colour]
        members, place = ([], -1) if colour is None else (members, members.index(self._job.rank))
        return Communicator(self._job, members, place, self._job.groups_made)

    def Dup(self) -> Communicator:
        """Also a barrier."""
        return self.Split(0, self.rank)

    def _start(self, parts: dict[int, _Array], sources: Iterable[int]) -> list[Receipt]:
        """Sends each part to its place, and expects one from each of `sources`."""
        for place, part in parts.items():
            self._job.send(self._number, _COLLECTIVE, self._members[place], _bytes(part))
        return [self._job.expect(self._number, _COLLECTIVE, [self._members[place]]) for place in sources]

    def _exchange(self, parts: dict[int, _Array], sources: Iterable[int]) -> list[_Array]:
        """Without a time limit, since the ranks have met."""
        receipts = self._start(parts, sources)
        self._job.wait("distributed", Request(receipts), self._members, math.inf)
        return [receipt.data for receipt in receipts]

    def _to_all(self, part: _Array) -> dict[int, _Array]:
        return dict.fromkeys(range(self.size), part)

    def _scattered(self, parts: Iterable[_Array], root: int) -> _Array:
        return self._exchange(dict(enumerate(parts)) if self.rank == root else {}, [root])[0]

    def _gathered(self, part: _Array, root: int) -> list[_Array]:
        return self._exchange({root: part}, range(self.size) if self.rank == root else ())

    def Iallreduce(self, in_place: None, values: _Array, op: np.ufunc) -> Request:
        receipts = self._start(self._to_all(values), range(self.size))
        return Request(receipts, lambda status: _combine((receipt.data for receipt in receipts), op, values))

    def Allreduce(self, in_place: None, values: _Array, op: np.ufunc) -> None:
        """Each rank combines one piece, and sends that round, so all have the same bits."""
        pieces = np.array_split(values, self.size)
        own, others = pieces[self.rank], {i: piece for i, piece in enumerate(pieces) if i != self.rank}
        _combine([own, *self._exchange(others, others)], op, own)
        for piece, data in zip(
            others.values(), self._exchange(dict.fromkeys(others, own), others), strict=True
        ):
            _bytes(piece)[:] = data

    def Bcast(self, values: _Array, root: int) -> None:
        if self.rank == root:
            self._exchange({place: values for place in range(self.size) if place != root}, ())
        else:
            _bytes(values)[:] = self._exchange({}, [root])[0]

    def Allgather(self, part: _Array, whole: _Array) -> None:
        np.concatenate(self._exchange(self._to_all(part), range(self.size)), out=_bytes(whole))

    def Gather(self, part: _Array, whole: _Array, root: int) -> None:
        if parts := self._gathered(part, root):
            np.concatenate(parts, out=_bytes(whole))

    def Scatter(self, whole: _Array | None, part: _Array, root: int) -> None:
        _bytes(part)[:] = self._scattered(() if whole is None else np.split(whole, self.size), root)

    def alltoall(self, values: Iterable[object]) -> list[Any]:
        parts = self._exchange(dict(enumerate(map(_pickled, values))), range(self.size))
        return [pickle.loads(part.data) for part in parts]

    def allgather(self, value: object) -> list[Any]:
        return self.alltoall([value] * self.size)

    def scatter(self, values: Iterable[object] | None, root: int) -> Any:
        return pickle.loads(self._scattered(map(_pickled, values or ()), root).data)

    def bcast(self, value: object, root: int) -> Any:
        return self.scatter([value] * self.size, root)

    def gather(self, value: object, root: int) -> list[Any]:
        return [pickle.loads(part.data) for part in self._gathered(_pickled(value), root)]

    def Isend(self, values: _Array, place: int, tag: int) -> Request:
        self._job.send(self._number, tag, self._members[place], _bytes(values))
        return Request()

    def Irecv(self, values: _Array, place: int | None, tag: int) -> Request:
        receipt = self._job.expect(
            self._number, tag, self._members if place is None else [self._members[place]]
        )

        def finish(status: _Status) -> None:
            status.source, status.count = self._members.index(receipt.senders[0]), len(receipt.data)
            if status.count == values.nbytes:
                _bytes(values)[:] = receipt.data

        return Request([receipt], finish)
