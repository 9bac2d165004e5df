"""Mixed precision: products in 16 bits, and everything that needs it in float32."""

import threading
from collections.abc import Callable
from typing import Any, TypeVar

from . import _C, _types
from ._grad_mode import decorate

_Function = TypeVar("_Function", bound=Callable[..., Any])
_LOW_DTYPES = (_types.DTYPES["bfloat16"], _types.DTYPES["float16"])
_OTHER_DEVICES = ("cuda", "mps", "xpu", "hpu", "xla", "mtia")


class _Thread(threading.local):
    def __init__(self) -> None:
        self.outer_modes: list[tuple[bool, _types.dtype]] = []


_thread = _Thread()


def _is_cpu(function: str, device_type: str) -> bool:
    if not isinstance(device_type, str):
        raise ValueError(f"{function}: device_type is a str such as 'cpu', not {device_type!r}")
    kind = device_type.partition(":")[0]
    if kind != "cpu" and kind not in _OTHER_DEVICES:
        raise RuntimeError(f"{function}: {device_type!r} is no kind of device; use 'cpu'")
    return kind == "cpu"


def is_autocast_enabled(device_type: str = "cpu") -> bool:
    """Whether this thread is inside an enabled `autocast`."""
    return _is_cpu("is_autocast_enabled", device_type) and _C._is_autocast_on()


def get_autocast_dtype(device_type: str = "cpu") -> _types.dtype:
    """The dtype that `autocast` gives products on this thread."""
    return _C._autocast_dtype() if _is_cpu("get_autocast_dtype", device_type) else _LOW_DTYPES[1]


class autocast:
    """A scope, or a decorator, in which products, attention and convolutions take and give `dtype`.

    They sum in float32, and parameters and their gradients stay float32. Losses and linear algebra run in
    float32. The mode belongs to the thread, and the backward pass runs without it. For another kind of device
    it does nothing, since no tensor is there. No cast is cached, so `cache_enabled` changes nothing.
    """

    def __init__(
        self,
        device_type: str = "cpu",
        dtype: _types.dtype | None = None,
        enabled: bool = True,
        cache_enabled: bool | None = None,
    ) -> None:
        self._is_for_cpu = _is_cpu("autocast", device_type)
        if dtype is not None and not isinstance(dtype, _types.dtype):
            raise TypeError(f"autocast: dtype must be a dtype, not {dtype!r}")
        if self._is_for_cpu and enabled and dtype not in (None, *_LOW_DTYPES, _types.DTYPES["float32"]):
            raise ValueError(
                f"autocast: dtype must be bfloat16, float16 or, for no casts, float32; not {dtype}"
            )
        self._dtype = dtype if dtype in _LOW_DTYPES else None
        self._is_enabled = bool(enabled) and dtype in (None, *_LOW_DTYPES)

    def __enter__(self) -> "autocast":
        _thread.outer_modes.append((_C._is_autocast_on(), _C._autocast_dtype()))
        if self._is_for_cpu:
            _C._set_autocast(self._is_enabled, self._dtype or _C._autocast_dtype())
        return self

    def __exit__(self, *exception: object) -> None:
        _C._set_autocast(*_thread.outer_modes.pop())

    def __call__(self, function: _Function) -> _Function:
        return decorate(self, function)


def current_autocast() -> autocast:
    """A scope that brings back the mode that this thread has now."""
    return autocast("cpu", _C._autocast_dtype(), _C._is_autocast_on())
