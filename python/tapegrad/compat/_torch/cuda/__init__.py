"""CUDA on a machine that has no GPU."""

from types import SimpleNamespace
from typing import Any

import tapegrad as tg

from .. import _idle

_ANSWERS: list[tuple[Any, str]] = [
    (_idle.never, "is_available is_initialized is_bf16_supported is_tf32_supported"),
    (_idle.zero, "device_count memory_allocated max_memory_allocated memory_reserved max_memory_reserved"),
    (_idle.empty_list, "get_rng_state_all get_arch_list"),
    (_idle.nothing, "manual_seed manual_seed_all seed seed_all set_rng_state set_rng_state_all"),
    (_idle.nothing, "empty_cache ipc_collect synchronize reset_peak_memory_stats reset_max_memory_allocated"),
    (_idle.scope, "stream device_of"),
]
_NEEDING_A_GPU = (
    "init current_device get_device_name get_device_capability get_device_properties get_rng_state initial_seed "
    "mem_get_info memory_summary current_stream default_stream Stream Event CUDAGraph graph"
)
_TENSOR_TYPES = [
    f"{kind}Tensor"
    for kind in ["Bool", "Byte", "Char", "Short", "Int", "Long", "Half", "BFloat16", "Float", "Double"]
]

OutOfMemoryError = tg.OutOfMemoryError
nvtx = SimpleNamespace(
    range=_idle.scope, range_push=_idle.nothing, range_pop=_idle.nothing, mark=_idle.nothing
)


def set_device(device: object) -> None:
    """A negative number, or None, means to stay on the CPU. Anything else is refused."""
    if not (device is None or (isinstance(device, int) and device < 0)):
        _idle.refusal("cuda.set_device")()


def device(device: object) -> Any:
    """`set_device` as a scope."""
    set_device(device)
    return _idle.scope()


_MADE = {
    **{name: answer for answer, names in _ANSWERS for name in names.split()},
    **{name: _idle.refusal(f"cuda.{name}") for name in _NEEDING_A_GPU.split()},
    **{name: type(name, (), {"__new__": _idle.refusal(f"cuda.{name}")}) for name in _TENSOR_TYPES},
}
globals().update(_MADE)

__all__ = ["OutOfMemoryError", "device", "set_device"]
__all__ += list(_MADE)
