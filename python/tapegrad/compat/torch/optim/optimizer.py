"""The private helpers that optimizers in PyTorch's style import."""

import functools
from collections.abc import Callable, Iterable
from typing import Any

import tapegrad as tg

__all__ = [
    "_default_to_fused_or_foreach",
    "_get_capturable_supported_devices",
    "_get_scalar_dtype",
    "_get_value",
    "_params_t",
    "_use_grad_for_differentiable",
]

_params_t = Iterable[tg.Var] | Iterable[dict[str, Any]]


def _use_grad_for_differentiable(step: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(step)
    def wrapped(self: Any, *args: Any, **kwargs: Any) -> Any:
        with tg.set_grad_enabled(self.defaults["differentiable"]):
            return step(self, *args, **kwargs)

    return wrapped


def _default_to_fused_or_foreach(
    params: Iterable[tg.Var | None], differentiable: bool, use_fused: bool = False
) -> tuple[bool, bool]:
    return False, not differentiable and all(p is None or p.is_cuda for p in params)


def _get_capturable_supported_devices(supports_xla: bool = True) -> list[str]:
    return ["cuda"]


def _get_scalar_dtype(is_fused: bool | None = None) -> tg.dtype:
    return tg.float64 if not is_fused and tg.get_default_dtype() is tg.float64 else tg.float32


def _get_value(x: Any) -> Any:
    return x.item() if isinstance(x, tg.Var) else x
