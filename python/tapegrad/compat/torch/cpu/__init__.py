"""The CPU as a device."""

import functools
from types import SimpleNamespace

import tapegrad as tg
from tapegrad.compat import _idle

__all__ = ["current_device", "device_count", "is_available", "set_device", "synchronize"]

is_available = _idle.constant(True)
device_count = _idle.constant(1)
current_device = _idle.constant("cpu")
set_device = synchronize = _idle.nothing


def _autocast(enabled: bool = True, dtype: tg.dtype | None = None, cache_enabled: bool = True) -> object:
    return tg.amp.autocast("cpu", dtype=dtype, enabled=enabled, cache_enabled=cache_enabled)


amp = SimpleNamespace(autocast=_autocast, GradScaler=functools.partial(tg.amp.GradScaler, "cpu"))
