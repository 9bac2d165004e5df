"""What runs in a loader's worker process."""

import contextlib
import os
import queue
import random
import signal
import socket
import threading
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from ... import _C, _random
from . import _worker_info
from ._failure import Failure
from ._fetching import Fetcher
from ._messages import packed, receive, send

# How long a worker may take to finish its batch, once nobody wants it.
GRACE_SECONDS = 2.0


class NewEpoch:
    """The task that starts a stream again. It has no answer."""


def _read_tasks(channel: socket.socket, tasks: queue.SimpleQueue[Any], is_closed: threading.Event) -> None:
    """The channel closes when the loader is done, and also when its process is killed."""
    with contextlib.suppress(EOFError, OSError):
        while True:
            tasks.put(receive(channel))
    is_closed.set()
    tasks.put(None)
    time.sleep(GRACE_SECONDS)
    os._exit(1)


def _send_answers(channel: socket.socket, answers: queue.SimpleQueue[list[bytes]]) -> None:
    with contextlib.suppress(OSError):
        while True:
            send(channel, answers.get())


def _seed(seed: int) -> None:
    _random.manual_seed(seed)
    random.seed(seed)
    # Mixed first: Python and NumPy have the same generator, and would draw the same numbers from the same words.
    np.random.seed(np.random.SeedSequence(seed).generate_state(4))  # noqa: NPY002


def work(
    channel: socket.socket,
    fetcher: Fetcher,
    number: int,
    count: int,
    seed: int,
    set_up: Callable[[int], None] | None,
) -> None:
    """Answers each task in turn. Threads do the reading and writing, so neither side waits for the other."""
    # Ctrl-C reaches the whole group, and is the caller's to handle.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    tasks: queue.SimpleQueue[Any] = queue.SimpleQueue()
    answers: queue.SimpleQueue[list[bytes]] = queue.SimpleQueue()
    is_closed = threading.Event()
    threading.Thread(target=_read_tasks, args=(channel, tasks, is_closed), daemon=True).start()
    threading.Thread(target=_send_answers, args=(channel, answers), daemon=True).start()
    _C.set_num_threads(1)
    _C.set_default_device(None)  # a forked worker cannot use its parent's GPU
    _seed(seed)
    _worker_info.current = _worker_info.WorkerInfo(number, count, seed, fetcher.dataset)

    def attempt(action: Callable[..., object], *arguments: object) -> Failure | None:
        try:
            action(*arguments)
        except Exception as error:
            return Failure(error, number)
        return None

    # Until these two have worked, every task gets their failure.
    set_up_failure = failure = attempt(set_up, number) if set_up else None

    def answer(message: Any) -> None:
        nonlocal failure
        task = message.load()
        if task is NewEpoch:
            failure = set_up_failure or attempt(fetcher.start_epoch)
        else:
            answers.put(packed(failure or fetcher.fetch(task)))

    while (message := tasks.get()) and not is_closed.is_set():
        if error := attempt(answer, message):
            answers.put(packed(error))
