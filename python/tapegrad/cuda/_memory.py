"""What the GPU's caching allocator holds. Every figure is in bytes, and is 0 for a GPU that has not been used."""

from .. import _C
from ._devices import Gpu, is_current, start


def _use(function: str, device: Gpu) -> tuple[int, int, int, int]:
    return _C._cuda_memory_use() if is_current(function, device) else (0, 0, 0, 0)


def memory_allocated(device: Gpu = None) -> int:
    """The bytes that tensors hold."""
    return _use("memory_allocated", device)[0]


def max_memory_allocated(device: Gpu = None) -> int:
    """The peak of `memory_allocated` since the last `reset_peak_memory_stats`."""
    return _use("max_memory_allocated", device)[1]


def memory_reserved(device: Gpu = None) -> int:
    """The bytes taken from the driver: those of tensors, and those in the cache."""
    return _use("memory_reserved", device)[2]


def max_memory_reserved(device: Gpu = None) -> int:
    """The peak of `memory_reserved` since the last `reset_peak_memory_stats`."""
    return _use("max_memory_reserved", device)[3]


def memory_stats(device: Gpu = None) -> dict[str, int]:
    """The figures above, under keys such as 'allocated_bytes.all.peak'. Active bytes are the allocated ones."""
    allocated, most_allocated, reserved, most_reserved = _use("memory_stats", device)
    figures = {
        "active": (allocated, most_allocated),
        "allocated": (allocated, most_allocated),
        "reserved": (reserved, most_reserved),
    }
    return {
        f"{kind}_bytes.all.{moment}": value
        for kind, values in figures.items()
        for moment, value in zip(("current", "peak"), values, strict=True)
    }


def memory_summary(device: Gpu = None, abbreviated: bool = False) -> str:
    """The figures above as a table, which is short whatever `abbreviated` says."""
    cells = [f"{value / 2**20:12.1f}" for value in _use("memory_summary", device)]
    return f"{'MiB':9}{'now':>12}{'peak':>12}\nallocated{cells[0]}{cells[1]}\nreserved {cells[2]}{cells[3]}"


def reset_peak_memory_stats(device: Gpu = None) -> None:
    """Starts the peaks again from the present figures."""
    if is_current("reset_peak_memory_stats", device):
        _C._cuda_reset_memory_peaks()


def empty_cache() -> None:
    """Gives back to the driver the memory that no tensor uses, pinned memory too."""
    _C._cuda_empty_cache()


def mem_get_info(device: Gpu = None) -> tuple[int, int]:
    """The GPU's free bytes, as the driver counts them, and its total. This starts it."""
    start("mem_get_info", device)
    return _C._cuda_free_and_total_memory()
