"""Mixed precision: products in 16 bits, and everything that needs it in float32."""

import contextlib
import threading
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from . import _C, _types
from ._grad_mode import decorate

_Function = TypeVar("_Function", bound=Callable[..., Any])
_LOW_DTYPES = (_types.DTYPES["bfloat16"], _types.DTYPES["float16"])
_OTHER_DEVICES = ("mps", "xpu", "hpu", "xla", "mtia")

# Whether it is on, and its dtype: for the CPU, and then for the GPU.
Modes = list[tuple[bool, _types.dtype]]


class _Thread(threading.local):
    def __init__(self) -> None:
        self.outer_modes: list[tuple[bool, _types.dtype]] = []


_thread = _Thread()


def _is_gpu(function: str, device_type: str) -> bool | None:
    """None for a kind of device that tapegrad lacks."""
    if not isinstance(device_type, str):
        raise ValueError(f"{function}: device_type is a str such as 'cpu', not {device_type!r}")
    kind = device_type.partition(":")[0]
    if kind not in ("cpu", "cuda", *_OTHER_DEVICES):
        raise RuntimeError(f"{function}: {device_type!r} is no kind of device; use 'cpu' or 'cuda'")
    return None if kind in _OTHER_DEVICES else kind == "cuda"


def current_modes() -> Modes:
    return [(_C._is_autocast_on(on_gpu), _C._autocast_dtype(on_gpu)) for on_gpu in (False, True)]


def _set_modes(modes: Modes) -> None:
    for on_gpu, mode in zip((False, True), modes, strict=True):
        _C._set_autocast(on_gpu, *mode)


@contextlib.contextmanager
def in_modes(modes: Modes) -> Iterator[None]:
    """A scope that brings back what `current_modes` gave."""
    outer = current_modes()
    _set_modes(modes)
    try:
        yield
    finally:
        _set_modes(outer)


def is_autocast_enabled(device_type: str = "cpu") -> bool:
    """Whether this thread is inside an enabled `autocast` for this kind of device."""
    on_gpu = _is_gpu("is_autocast_enabled", device_type)
    return on_gpu is not None and _C._is_autocast_on(on_gpu)


def get_autocast_dtype(device_type: str = "cpu") -> _types.dtype:
    """The dtype that `autocast` gives products on this thread, for this kind of device."""
    on_gpu = _is_gpu("get_autocast_dtype", device_type)
    return _LOW_DTYPES[1] if on_gpu is None else _C._autocast_dtype(on_gpu)


class autocast:
    """A scope, or a decorator, in which products, attention and convolutions take and give `dtype`.

    It applies to the tensors on one kind of device, and `dtype` is by default bfloat16 for "cpu" and float16 for
    "cuda". Products sum in float32, and parameters and their gradients stay float32. Losses and linear algebra run
    in float32, and on the GPU so do norms, softmax, sums and powers. The mode belongs to the thread, and the
    backward pass runs without it. No cast is cached, so `cache_enabled` changes nothing.

    >>> layer = nn.Linear(2, 1)
    >>> with tapegrad.autocast("cpu"):
    ...     y = layer(tapegrad.ones(2))
    >>> y.backward()
    >>> y.dtype, layer.weight.grad.dtype
    (tapegrad.bfloat16, tapegrad.float32)
    """

    def __init__(
        self,
        device_type: str = "cpu",
        dtype: _types.dtype | None = None,
        enabled: bool = True,
        cache_enabled: bool | None = None,
    ) -> None:
        self._on_gpu = _is_gpu("autocast", device_type)
        if dtype is not None and not isinstance(dtype, _types.dtype):
            raise TypeError(f"autocast: dtype must be a dtype, not {dtype!r}")
        if (
            self._on_gpu is not None
            and enabled
            and dtype not in (None, *_LOW_DTYPES, _types.DTYPES["float32"])
        ):
            raise ValueError(
                f"autocast: dtype must be bfloat16, float16 or, for no casts, float32; not {dtype}"
            )
        self._dtype = dtype if dtype in _LOW_DTYPES else None
        self._is_enabled = bool(enabled) and dtype in (None, *_LOW_DTYPES)

    def __enter__(self) -> "autocast":
        if (on_gpu := self._on_gpu) is not None:
            outer_dtype = _C._autocast_dtype(on_gpu)
            _thread.outer_modes.append((_C._is_autocast_on(on_gpu), outer_dtype))
            _C._set_autocast(on_gpu, self._is_enabled, self._dtype or outer_dtype)
        return self

    def __exit__(self, *exception: object) -> None:
        if self._on_gpu is not None:
            _C._set_autocast(self._on_gpu, *_thread.outer_modes.pop())

    def __call__(self, function: _Function) -> _Function:
        return decorate(self, function)
