"""The profiler's older names."""

import contextlib
from typing import Any

from .. import profiler

__all__ = ["profile"]


def profile(enabled: bool = True, **options: Any) -> Any:
    return profiler.profile(**options) if enabled else contextlib.nullcontext()
