"""Ranks of one machine, each with a socket to every other.

A thread for each socket takes in whatever arrives, so a send never waits for its receive. As in MPI, a message goes to
the oldest receive that it matches.
"""

import contextlib
import dataclasses
import os
import socket
import struct
import threading
import time
import weakref
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._communicator import CONSTANTS, Communicator, Receipt, Request
from ._job import Job

_HEADER = struct.Struct("qqq")  # the group's number, the tag, and the length of what follows

_open_links: weakref.WeakSet[socket.socket] = weakref.WeakSet()


def _close_links() -> None:
    """A forked child, such as a loader's worker, would hold them open, and so hide its parent's end."""
    for link in _open_links:
        link.close()


os.register_at_fork(after_in_child=_close_links)


def _read(link: socket.socket, length: int) -> NDArray[np.uint8]:
    data, done = np.empty(length, np.uint8), 0
    while done < length:
        if not (count := link.recv_into(data[done:].data, 0, socket.MSG_WAITALL)):
            raise EOFError
        done += count
    return data


@dataclasses.dataclass(eq=False)
class _Message:
    group: int
    tag: int
    sender: int
    data: NDArray[np.uint8]

    def fits(self, receipt: Receipt) -> bool:
        return (self.group, self.tag) == (receipt.group, receipt.tag) and self.sender in receipt.senders


class SocketJob(Job):
    backend = "gloo"

    def __init__(self, rank: int, links: dict[int, socket.socket]) -> None:
        size = len(links) + 1
        super().__init__(CONSTANTS, Communicator(self, range(size), rank, 0), rank, size, sharers=size)
        self.groups_made = 0
        self._links = links
        self._sending = {other: threading.Lock() for other in links}  # or threads would mix their bytes
        self._news = threading.Condition()  # guards the next three
        self._unclaimed: list[_Message] = []
        self._unfilled: list[Receipt] = []
        self._exited: set[int] = set()
        for link in links.values():
            link.setblocking(True)  # under `socket.setdefaulttimeout`, a quiet rank would seem to have exited
            _open_links.add(link)
        self._readers = [
            threading.Thread(target=self._take_in, args=(other,), daemon=True) for other in links
        ]
        for reader in self._readers:
            reader.start()

    def _take_in(self, sender: int) -> None:
        try:
            with contextlib.suppress(EOFError, OSError):
                while True:
                    group, tag, length = _HEADER.unpack(_read(self._links[sender], _HEADER.size).data)
                    self._deliver(_Message(group, tag, sender, _read(self._links[sender], length)))
        finally:
            with contextlib.suppress(
                OSError
            ):  # after a MemoryError, the sender would wait for a reader forever
                self._links[sender].shutdown(socket.SHUT_RDWR)
            with self._news:
                self._exited.add(sender)
                self._news.notify_all()

    def _deliver(self, message: _Message) -> None:
        with self._news:
            if (receipt := next(filter(message.fits, self._unfilled), None)) is None:
                self._unclaimed.append(message)
                return
            self._unfilled.remove(receipt)
            receipt.senders, receipt.data = [message.sender], message.data
            self._news.notify_all()

    @contextlib.contextmanager
    def _abandoning(self, exchange: object) -> Iterator[None]:
        try:
            yield
        except BaseException:
            self._abandoned.append(exchange)
            raise

    def send(self, group: int, tag: int, other: int, data: NDArray[np.uint8]) -> None:
        if other == self.rank:
            self._deliver(_Message(group, tag, other, data.copy()))
            return
        with self._sending[other], self._abandoning(data):
            try:
                self._links[other].sendall(_HEADER.pack(group, tag, len(data)))
                if len(data):
                    self._links[other].sendall(data.data)
            except ConnectionError:
                raise self._has_exited("distributed", other) from None

    def expect(self, group: int, tag: int, senders: Sequence[int]) -> Receipt:
        receipt = Receipt(group, tag, senders)
        with self._news:
            self._unfilled.append(receipt)
            if message := next((message for message in self._unclaimed if message.fits(receipt)), None):
                self._unclaimed.remove(message)
                self._deliver(message)
        return receipt

    def wait(
        self,
        op: str,
        request: Request,
        peers: Sequence[int],
        timeout: float,
        status: Any = None,
        needs: Callable[..., bool] = all,
    ) -> None:
        """The request knows better than `peers` and `needs` whom it still waits for."""
        deadline = time.monotonic() + timeout
        with self._abandoning(request), self._news:
            while missing := [receipt for receipt in request.receipts if receipt.data is None]:
                for receipt in missing:
                    if (others := set(receipt.senders) - {self.rank}) and others <= self._exited:
                        raise self._has_exited(op, min(others))
                if (left := deadline - time.monotonic()) <= 0:
                    raise self._timed_out(op, timeout)
                self._news.wait(min(left, threading.TIMEOUT_MAX))
        request.finish(status)

    def end(self) -> None:
        for link in self._links.values():
            with contextlib.suppress(OSError):
                link.shutdown(socket.SHUT_RDWR)
        for reader, link in zip(self._readers, self._links.values(), strict=True):
            reader.join()
            link.close()
