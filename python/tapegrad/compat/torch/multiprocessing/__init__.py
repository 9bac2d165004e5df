"""Python's multiprocessing, and `spawn`."""

import multiprocessing
from multiprocessing import connection, pool

from .spawn import ProcessContext, ProcessExitedException, ProcessRaisedException, spawn, start_processes

__all__ = [
    "ProcessContext",
    "ProcessExitedException",
    "ProcessRaisedException",
    "connection",
    "pool",
    "spawn",
    "start_processes",
]

__all__ += multiprocessing.__all__
globals().update({name: getattr(multiprocessing, name) for name in multiprocessing.__all__})
