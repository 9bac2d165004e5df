"""The older spelling of mixed precision on CUDA, which is switched off."""

import functools
from types import SimpleNamespace
from typing import Any

from .. import _idle, amp

__all__ = ["GradScaler", "autocast", "custom_bwd", "custom_fwd"]

autocast = _idle.scope
custom_fwd = functools.partial(amp.custom_fwd, device_type="cuda")
custom_bwd = functools.partial(amp.custom_bwd, device_type="cuda")


class GradScaler(amp.GradScaler):
    """A scaler for CUDA, and so one that only steps the optimizer."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__("cuda", *args, **kwargs)


autocast_mode = SimpleNamespace(autocast=autocast)
grad_scaler = SimpleNamespace(GradScaler=GradScaler)
