"""Autocast inside a user's Function."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from .. import _types
from .._autocast import autocast, get_autocast_dtype, is_autocast_enabled
from .._C import Var


def is_autocast_available(device_type: str) -> bool:
    """Whether `autocast` does anything for this kind of device."""
    return device_type in ("cpu", "cuda")


def custom_fwd(
    fwd: Callable[..., Any] | None = None, *, device_type: str, cast_inputs: _types.dtype | None = None
) -> Callable[..., Any]:
    """Decorates a Function's `forward`. Under autocast, `cast_inputs` converts its tensors and switches autocast off."""
    if fwd is None:
        return functools.partial(custom_fwd, device_type=device_type, cast_inputs=cast_inputs)

    def converted(x: Any) -> Any:
        applies = isinstance(x, Var) and x.is_floating_point() and x.device.type == device_type
        return x.to(cast_inputs) if applies else x

    @functools.wraps(fwd)
    def forward(ctx: Any, *args: Any) -> Any:
        is_cast = is_autocast_enabled(device_type)
        ctx._autocast_dtype = get_autocast_dtype(device_type) if is_cast and cast_inputs is None else None
        if not is_cast or cast_inputs is None:
            return fwd(ctx, *args)
        with autocast(device_type, enabled=False):
            return fwd(ctx, *map(converted, args))

    return forward


def custom_bwd(bwd: Callable[..., Any] | None = None, *, device_type: str) -> Callable[..., Any]:
    """Decorates a Function's `backward`, which then runs under the autocast that `custom_fwd` saw."""
    if bwd is None:
        return functools.partial(custom_bwd, device_type=device_type)

    @functools.wraps(bwd)
    def backward(ctx: Any, *seeds: Any) -> Any:
        with autocast(device_type, dtype=ctx._autocast_dtype, enabled=ctx._autocast_dtype is not None):
            return bwd(ctx, *seeds)

    return backward
