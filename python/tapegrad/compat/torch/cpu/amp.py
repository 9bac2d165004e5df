"""The older spelling of mixed precision on the CPU."""

from typing import Any

import tapegrad as tg

__all__ = ["GradScaler", "autocast"]


class GradScaler(tg.amp.GradScaler):
    """`GradScaler("cpu")`."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__("cpu", *args, **kwargs)


def autocast(enabled: bool = True, dtype: tg.dtype | None = None, cache_enabled: bool = True) -> object:
    return tg.amp.autocast("cpu", dtype=dtype, enabled=enabled, cache_enabled=cache_enabled)
