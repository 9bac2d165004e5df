"""The file that TensorBoard's events go to."""

import os
import socket
import struct
import time
from typing import Any

from tensorboardX.event_file_writer import EventFileWriter  # type: ignore[import-untyped]
from tensorboardX.proto.event_pb2 import Event  # type: ignore[import-untyped]
from tensorboardX.record_writer import masked_crc32c  # type: ignore[import-untyped]


def _checked(data: bytes) -> bytes:
    return data + struct.pack("<I", masked_crc32c(data))


class EventFile:
    """Appends each event before `add_event` returns, so neither an exit nor a kill loses any.

    tensorboardX's own queues them for a thread that `flush` does not wait for.
    """

    def __init__(self, folder: str, name: str) -> None:
        os.makedirs(folder, exist_ok=True)
        self._folder, self._path = folder, os.path.abspath(os.path.join(folder, name))
        self.add_event(Event(wall_time=time.time(), file_version="brain.Event:2"))

    def get_logdir(self) -> str:
        return self._folder

    def add_event(self, event: Any) -> None:
        data = event.SerializeToString()
        # In one write, so that the records of threads and of forked children do not mix.
        with open(self._path, "ab") as file:
            file.write(_checked(struct.pack("<Q", len(data))) + _checked(data))

    def flush(self) -> None:
        """Nothing is held back, and no file is kept open."""

    close = reopen = flush


def open_events(folder: str, queue_size: int = 10, flush_seconds: float = 120, suffix: str = "") -> Any:
    """A new file, also for writers that start in the same second. TensorBoard reads them in the order of their names."""
    seconds, nanoseconds = divmod(time.time_ns(), 10**9)
    ending = f".{nanoseconds:09}.{os.getpid()}{suffix}"
    if "://" in folder:  # a bucket, to which nothing can be appended
        return EventFileWriter(folder, queue_size, flush_seconds, ending)
    return EventFile(folder, f"events.out.tfevents.{seconds}.{socket.gethostname()}{ending}")
