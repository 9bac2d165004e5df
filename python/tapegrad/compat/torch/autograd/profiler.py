"""The profiler's older names."""

import contextlib
from typing import Any

from tapegrad.compat._idle import scope as emit_nvtx
from tapegrad.compat._idle import scope as record_function

from .. import profiler

__all__ = ["emit_nvtx", "profile", "record_function"]


def profile(enabled: bool = True, **options: Any) -> Any:
    return profiler.profile(**options) if enabled else contextlib.nullcontext()
