"""Finding a GPU, choosing it, and waiting for it."""

from __future__ import annotations

from typing import NamedTuple

from .. import _C
from .._C import Var

Gpu = _C.device | str | int | None


def why_unavailable() -> str | None:
    """Which piece is missing (the driver, a GPU, the `cuda` extra), or None if the GPU can be used."""
    return _C._cuda_why_unavailable() or None


def is_available() -> bool:
    """Whether there is a driver, a GPU that is new enough, and the `cuda` extra."""
    return why_unavailable() is None


def require_gpu() -> None:
    if reason := why_unavailable():
        raise RuntimeError(reason)


def index_of(function: str, device: Gpu) -> int:
    """None, and "cuda" without an index, stand for the current GPU."""
    named = _C.device("cuda" if device is None else device)
    if named.type != "cuda":
        raise ValueError(f"{function}: expected a cuda device, not '{named}'")
    return _C._cuda_index() if named.index is None else named.index


def is_current(function: str, device: Gpu) -> bool:
    return index_of(function, device) == _C._cuda_index()


def start(function: str, device: Gpu) -> _C.device:
    return _C._open_device(index_of(function, device))


def device_count() -> int:
    """The GPUs that the driver sees, or 0 if none can be used."""
    return _C._cuda_device_count()


def init() -> None:
    """Starts the GPU, which its first use does otherwise. From then on the process cannot change to another."""
    start("init", None)


def is_initialized() -> bool:
    """Whether this process has started the GPU."""
    return _C._cuda_has_started()


def current_device() -> int:
    """The index of the GPU that "cuda" names."""
    require_gpu()
    return _C._cuda_index()


def _names_none(device: Gpu) -> bool:
    return device is None or (isinstance(device, int) and device < 0)


def set_device(device: Gpu) -> None:
    """Chooses the process's GPU, which cannot change once it has started. None or a negative index does nothing."""
    if not _names_none(device):
        index = index_of("set_device", device)
        require_gpu()
        _C._cuda_choose_index(index)


class device:
    """`set_device` as a scope. A GPU that starts inside it stays the process's GPU afterwards."""

    def __init__(self, device: Gpu) -> None:
        self._index = None if _names_none(device) else index_of("device", device)
        self._outer: list[int] = []

    def __enter__(self) -> None:
        outer = _C._cuda_index()
        set_device(self._index)
        self._outer.append(outer)

    def __exit__(self, *exception: object) -> None:
        outer = self._outer.pop()
        if self._index is not None and not is_initialized():
            _C._cuda_choose_index(outer)


class device_of(device):
    """The `device` scope of a tensor's GPU. For a tensor that is elsewhere it does nothing."""

    def __init__(self, obj: Var) -> None:
        super().__init__(obj.get_device())


class DeviceProperties(NamedTuple):
    """`major` and `minor` are the compute capability. Memory is in bytes."""

    name: str
    major: int
    minor: int
    total_memory: int
    multi_processor_count: int
    shared_memory_per_block_optin: int
    warp_size: int = 32


def get_device_properties(device: Gpu = None) -> DeviceProperties:
    """A GPU's `name`, `major`, `minor`, `total_memory`, `multi_processor_count` and more. It starts none."""
    return DeviceProperties(*_C._cuda_properties(index_of("get_device_properties", device)))


def get_device_name(device: Gpu = None) -> str:
    """The name of a GPU's model."""
    return get_device_properties(device).name


def get_device_capability(device: Gpu = None) -> tuple[int, int]:
    """A GPU's compute capability, such as (9, 0)."""
    found = get_device_properties(device)
    return found.major, found.minor


def is_tf32_supported() -> bool:
    """Whether there is a GPU whose tensor cores take TF32."""
    return is_available() and get_device_capability() >= (8, 0)


def is_bf16_supported(including_emulation: bool = True) -> bool:
    """Whether there is a GPU that computes in bfloat16; without `including_emulation`, on its tensor cores."""
    return is_available() if including_emulation else is_tf32_supported()


def synchronize(device: Gpu = None) -> None:
    """Waits for the queued work, and raises the first error that a kernel found, such as a bad index.

    It returns at once if the GPU has not started.
    """
    if is_current("synchronize", device) and is_initialized():
        _C._cuda_wait()
