"""The profiler's older names."""

import contextlib
from typing import Any

from .. import profiler
from .._idle import scope as emit_nvtx
from .._idle import scope as record_function

__all__ = ["emit_nvtx", "profile", "record_function"]


def profile(enabled: bool = True, **options: Any) -> Any:
    return profiler.profile(**options) if enabled else contextlib.nullcontext()
