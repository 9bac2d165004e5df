"""How PyTorch's modules read the arguments of `to`."""

from typing import Any

import tapegrad as tg

__all__ = ["_parse_to"]


def _parse_to(*args: Any, **kwargs: Any) -> tuple[tg.device | None, tg.dtype | None, bool, Any]:
    """The device, dtype, `non_blocking` and memory format that `to(*args, **kwargs)` names."""
    device, dtype, flags = kwargs.get("device"), kwargs.get("dtype"), []
    for value in (*args, kwargs.get("tensor")):
        if isinstance(value, tg.Var):
            device, dtype = value.device, value.dtype
        elif isinstance(value, tg.dtype):
            dtype = value
        elif isinstance(value, bool):
            flags.append(value)
        elif value is not None:
            device = value
    non_blocking = flags[0] if flags else kwargs.get("non_blocking", False)
    return None if device is None else tg.device(device), dtype, non_blocking, kwargs.get("memory_format")
