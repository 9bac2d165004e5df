"""A loader's worker processes, from the loader's side."""

from __future__ import annotations

import collections
import multiprocessing
import multiprocessing.connection
import os
import signal
import socket
import time
import warnings
import weakref
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

from ._fetching import Exhausted, Fetcher
from ._messages import packed, receive, send
from ._worker import GRACE_SECONDS, NewEpoch, work

if TYPE_CHECKING:
    from .dataloader import DataLoader

_POLL_SECONDS = 0.5

# A worker ends when its channel closes, so no forked child may keep our end of one open.
_channels: weakref.WeakSet[socket.socket] = weakref.WeakSet()


def _close_channels() -> None:
    for channel in list(_channels):
        channel.close()


os.register_at_fork(after_in_child=_close_channels)


class _Worker(NamedTuple):
    number: int
    process: Any
    channel: socket.socket

    def death(self) -> RuntimeError:
        self.process.join(GRACE_SECONDS)
        code = self.process.exitcode
        how = f"signal {-code} ({signal.strsignal(-code)})" if code and code < 0 else f"exit code {code}"
        advice = "it may have run out of memory" if code == -signal.SIGKILL else "num_workers=0 may show why"
        return RuntimeError(f"DataLoader: worker {self.number} exited unexpectedly, with {how}; {advice}")


def _stop(workers: list[_Worker], owner: int) -> None:
    if os.getpid() != owner:
        return
    for worker in workers:
        worker.channel.close()
    deadline = time.monotonic() + GRACE_SECONDS
    for worker in workers:
        worker.process.join(max(deadline - time.monotonic(), 0))
        worker.process.kill()
        worker.process.join()
    workers.clear()


class Pool:
    """Workers that make batches ahead. They stop when the epoch ends, this is dropped, or the program exits."""

    def __init__(self, loader: DataLoader[Any], fetcher: Fetcher, seed: int) -> None:
        self._timeout, self._in_order = loader.timeout, loader.in_order
        self._persists = loader.persistent_workers
        self._depth = loader.prefetch_factor or 1
        self._workers: list[_Worker] = []
        # One for each task that has no answer yet.
        self._waiting: collections.deque[_Worker] = collections.deque()
        self._tasks: Iterator[Any] = iter(())
        self._task_error: Exception | None = None
        self._stop = weakref.finalize(self, _stop, self._workers, os.getpid())
        self._owner = os.getpid()
        context = loader.multiprocessing_context
        context = multiprocessing.get_context(context) if isinstance(context, str | None) else context
        try:
            for number in range(loader.num_workers):
                self._start(
                    context, fetcher, number, loader.num_workers, seed + number, loader.worker_init_fn
                )
        except BaseException:
            self._stop()
            raise

    def _start(self, context: Any, *arguments: Any) -> None:
        ours, theirs = socket.socketpair()
        _channels.add(ours)
        try:
            with theirs, warnings.catch_warnings():
                for end in (ours, theirs):
                    end.setblocking(True)  # whatever socket.setdefaulttimeout says
                # Python warns of a fork beside any thread, but those of our pool are ready for one.
                warnings.filterwarnings("ignore", ".*multi-threaded.*fork", DeprecationWarning)
                process = context.Process(target=work, args=(theirs, *arguments), daemon=True)
                process.start()
        except BaseException:
            ours.close()
            raise
        self._workers.append(_Worker(len(self._workers), process, ours))

    @property
    def is_usable(self) -> bool:
        return self._stop.alive and os.getpid() == self._owner

    def start_epoch(self, tasks: Iterator[Any]) -> None:
        while self._waiting:  # from an epoch that was left early
            self._receive()
        self._tasks, self._task_error = tasks, None
        for worker in self._workers:
            self._send(worker, NewEpoch)
        for worker in self._workers * self._depth:
            self._assign(worker)

    def _send(self, worker: _Worker, task: Any) -> None:
        pieces = packed(task)
        try:
            send(worker.channel, pieces)
        except OSError:
            pass  # it has died, which shows when its answer is due
        except BaseException:
            self._stop()
            raise

    def _assign(self, worker: _Worker) -> None:
        try:
            task = next(self._tasks, Exhausted)
            if task is not Exhausted:
                self._send(worker, task)
                self._waiting.append(worker)
        except Exception as error:  # the sampler's; it comes after the batches before it
            self._tasks, self._task_error = iter(()), error

    def _ready(self) -> _Worker:
        candidates = [self._waiting[0]] if self._in_order else list(self._waiting)
        deadline = time.monotonic() + (self._timeout or float("inf"))
        while (left := deadline - time.monotonic()) > 0:
            # A dead worker's own children could keep its channel open.
            dead = [worker for worker in candidates if not worker.process.is_alive()]
            channels = {worker.channel for worker in candidates}
            ready = multiprocessing.connection.wait(channels, 0 if dead else min(left, _POLL_SECONDS))
            if ready:
                return next(worker for worker in candidates if worker.channel in ready)
            if dead:
                raise dead[0].death()
        raise RuntimeError(
            f"DataLoader timed out after {self._timeout} seconds, waiting for worker {candidates[0].number}"
        )

    def _receive(self) -> tuple[_Worker, Any]:
        try:
            worker = self._ready()
            try:
                message = receive(worker.channel)
            except (EOFError, ConnectionError):
                raise worker.death() from None
            self._waiting.remove(worker)
        except BaseException:  # Ctrl-C too, which may leave a message half read
            self._stop()
            raise
        return worker, message

    def take(self) -> Any:
        """The next batch, a `Failure` in its place, or `Exhausted`."""
        while self._waiting:
            if not self.is_usable:
                raise RuntimeError(
                    "DataLoader: this epoch's workers have been stopped; iterate over the loader again"
                )
            worker, message = self._receive()
            batch = None
            try:
                batch = message.load()
            finally:
                if batch is not Exhausted:
                    self._assign(worker)
            if batch is not Exhausted:
                return batch
        if not self._persists:
            self._stop()
        error, self._task_error = self._task_error, None
        if error:
            raise error
        return Exhausted
