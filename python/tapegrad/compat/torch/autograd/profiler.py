"""The profiler's older names."""

import contextlib
from typing import Any

from tapegrad.compat import _idle

from .. import profiler

__all__ = ["profile"]
__all__ += list(_idle.add_to(globals()))


def profile(enabled: bool = True, **options: Any) -> Any:
    return profiler.profile(**options) if enabled else contextlib.nullcontext()
