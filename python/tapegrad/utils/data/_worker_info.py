"""How a dataset tells which of a loader's workers runs it."""

from typing import Any, NamedTuple


class WorkerInfo(NamedTuple):
    """A worker's number, the number of workers, its seed, and its copy of the dataset."""

    id: int
    num_workers: int
    seed: int
    dataset: Any


current: WorkerInfo | None = None


def get_worker_info() -> WorkerInfo | None:
    """Which of a loader's workers this process is; None outside of one."""
    return current
