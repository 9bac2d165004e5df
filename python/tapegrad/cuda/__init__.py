"""The NVIDIA GPU. A process uses one, and queues all its work there in the order of the calls."""

from .. import _constructors
from .._types import OutOfMemoryError
from ._devices import (
    current_device,
    device,
    device_count,
    device_of,
    get_device_capability,
    get_device_name,
    get_device_properties,
    init,
    is_available,
    is_bf16_supported,
    is_initialized,
    is_tf32_supported,
    set_device,
    synchronize,
    why_unavailable,
)
from ._memory import (
    empty_cache,
    max_memory_allocated,
    max_memory_reserved,
    mem_get_info,
    memory_allocated,
    memory_reserved,
    memory_stats,
    memory_summary,
    reset_peak_memory_stats,
)
from ._random import (
    get_rng_state,
    get_rng_state_all,
    initial_seed,
    manual_seed,
    manual_seed_all,
    seed,
    seed_all,
    set_rng_state,
    set_rng_state_all,
)
from ._streams import Event, Stream, current_stream, default_stream, set_stream, stream

__all__ = [
    "BFloat16Tensor",
    "BoolTensor",
    "ByteTensor",
    "CharTensor",
    "DoubleTensor",
    "Event",
    "FloatTensor",
    "HalfTensor",
    "IntTensor",
    "LongTensor",
    "OutOfMemoryError",
    "ShortTensor",
    "Stream",
    "current_device",
    "current_stream",
    "default_stream",
    "device",
    "device_count",
    "device_of",
    "empty_cache",
    "get_device_capability",
    "get_device_name",
    "get_device_properties",
    "get_rng_state",
    "get_rng_state_all",
    "init",
    "initial_seed",
    "is_available",
    "is_bf16_supported",
    "is_initialized",
    "is_tf32_supported",
    "manual_seed",
    "manual_seed_all",
    "max_memory_allocated",
    "max_memory_reserved",
    "mem_get_info",
    "memory_allocated",
    "memory_reserved",
    "memory_stats",
    "memory_summary",
    "reset_peak_memory_stats",
    "seed",
    "seed_all",
    "set_device",
    "set_rng_state",
    "set_rng_state_all",
    "set_stream",
    "stream",
    "synchronize",
    "why_unavailable",
]

BFloat16Tensor = _constructors.on_gpu(_constructors.BFloat16Tensor)
BoolTensor = _constructors.on_gpu(_constructors.BoolTensor)
ByteTensor = _constructors.on_gpu(_constructors.ByteTensor)
CharTensor = _constructors.on_gpu(_constructors.CharTensor)
DoubleTensor = _constructors.on_gpu(_constructors.DoubleTensor)
FloatTensor = _constructors.on_gpu(_constructors.FloatTensor)
HalfTensor = _constructors.on_gpu(_constructors.HalfTensor)
IntTensor = _constructors.on_gpu(_constructors.IntTensor)
LongTensor = _constructors.on_gpu(_constructors.LongTensor)
ShortTensor = _constructors.on_gpu(_constructors.ShortTensor)
