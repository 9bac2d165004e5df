"""The older spelling of mixed precision on the CPU."""

import functools

import tapegrad as tg

__all__ = ["GradScaler", "autocast"]

GradScaler = functools.partial(tg.amp.GradScaler, "cpu")


def autocast(enabled: bool = True, dtype: tg.dtype | None = None, cache_enabled: bool = True) -> object:
    return tg.amp.autocast("cpu", dtype=dtype, enabled=enabled, cache_enabled=cache_enabled)
