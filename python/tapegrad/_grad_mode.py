"""The scopes that switch recording, beyond the two that the extension has."""

import functools
import inspect
import threading
from collections.abc import Callable, Generator
from contextlib import AbstractContextManager
from typing import Any, TypeVar, cast

from . import _C

_Function = TypeVar("_Function", bound=Callable[..., Any])


def decorate(scope: "AbstractContextManager[Any, None]", function: _Function) -> _Function:
    """`function`, run inside `scope`. A generator is inside it only while it runs."""
    if not callable(function):
        raise TypeError(f"{type(scope).__name__}: expected a function to decorate, not {function!r}")

    def call(*args: Any, **kwargs: Any) -> Any:
        with scope:
            return function(*args, **kwargs)

    def generate(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
        generator = function(*args, **kwargs)
        resume, given = generator.send, None
        while True:
            try:
                with scope:
                    value = resume(given)
            except StopIteration as end:
                return end.value
            try:
                resume, given = generator.send, (yield value)
            except BaseException as error:
                resume, given = generator.throw, error

    return cast(
        _Function, functools.wraps(function)(generate if inspect.isgeneratorfunction(function) else call)
    )


class set_grad_enabled:
    """Switches recording on or off at once. As a scope or a decorator, it switches back at the end.

    >>> w = tapegrad.ones(1, requires_grad=True)
    >>> for is_training in (True, False):
    ...     with tapegrad.set_grad_enabled(is_training):
    ...         print((2 * w).requires_grad)
    True
    False
    """

    def __init__(self, mode: bool) -> None:
        self._mode = mode
        self._previous = _C.is_recording()
        _C._set_recording(mode)

    def __enter__(self) -> None:
        _C._set_recording(self._mode)

    def __exit__(self, *exception: object) -> None:
        _C._set_recording(self._previous)

    def __call__(self, function: _Function) -> _Function:
        _C._set_recording(self._previous)
        return decorate(_C._GradMode(self._mode), function)


class _Thread(threading.local):
    def __init__(self) -> None:
        self.inference_modes: list[bool] = []


_thread = _Thread()


class _InferenceMode:
    def __init__(self, mode: bool) -> None:
        self._mode, self._recording = mode, _C._GradMode(not mode)

    def __enter__(self) -> None:
        self._recording.__enter__()
        _thread.inference_modes.append(self._mode)

    def __exit__(self, *exception: Any) -> None:
        del _thread.inference_modes[-1:]
        self._recording.__exit__(*exception)

    def __call__(self, function: _Function) -> _Function:
        return decorate(self, function)


def is_inference_mode_enabled() -> bool:
    """Whether this thread is inside `inference_mode`."""
    return any(_thread.inference_modes[-1:])


def inference_mode(mode: bool | Callable[..., Any] = True) -> Any:
    """A scope, or a decorator, like `no_grad`; or like `enable_grad` when `mode` is false.

    The tensors made in it are ordinary ones, which later graphs may use.

    >>> with tapegrad.inference_mode():
    ...     nn.Linear(2, 1)(tapegrad.ones(2)).requires_grad
    False
    """
    return _InferenceMode(True)(mode) if callable(mode) else _InferenceMode(bool(mode))
