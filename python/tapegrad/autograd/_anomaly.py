"""Finding the op that makes a NaN."""

import linecache
import os
import sys
import threading
from collections.abc import Callable
from types import FrameType
from typing import Any

from .. import _C
from .._grad_mode import decorate

_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep


class _Thread(threading.local):
    def __init__(self) -> None:
        self.detector: _C._AnomalyDetector | None = None
        self.outer_modes: list[bool] = []


_thread = _Thread()


def _is_a_librarys(frame: FrameType) -> bool:
    module = str(frame.f_globals.get("__name__")).partition(".")[0]
    return frame.f_code.co_filename.startswith(_PACKAGE) or module in ("numpy", "copy", "pprint", "logging")


def users_line() -> str:
    frame: FrameType | None = sys._getframe()
    while frame is not None and _is_a_librarys(frame):
        frame = frame.f_back
    if frame is None:
        return "an unknown line"
    file, number = frame.f_code.co_filename, frame.f_lineno
    source = linecache.getline(file, number).strip()
    return f"{file}:{number}: {source}".encode(errors="backslashreplace").decode()


def is_anomaly_enabled() -> bool:
    """Whether this thread is detecting anomalies."""
    return _thread.detector is not None


def _switch(is_on: bool) -> None:
    if is_on and not is_anomaly_enabled():
        _thread.detector = _C._AnomalyDetector(users_line)
        _thread.detector.open()
    elif not is_on and _thread.detector is not None:
        _thread.detector.close()
        _thread.detector = None


class detect_anomaly:
    """A scope, or a decorator, in which the first op to make a NaN, forward or backward, raises an error.

    The error gives the op, the shapes and the line of your program. It watches this thread alone, and is slow.
    With `check_nan=False` it does nothing.
    """

    def __init__(self, check_nan: bool = True) -> None:
        self._is_on = check_nan

    def __enter__(self) -> None:
        _thread.outer_modes.append(is_anomaly_enabled())
        _switch(self._is_on)

    def __exit__(self, *exception: object) -> None:
        _switch(_thread.outer_modes.pop())

    def __call__(self, function: Callable[..., Any]) -> Callable[..., Any]:
        return decorate(self, function)


class set_detect_anomaly:
    """Switches `detect_anomaly` on or off at once. As a scope, it switches back at the end."""

    def __init__(self, mode: bool, check_nan: bool = True) -> None:
        self._before = is_anomaly_enabled()
        _switch(mode and check_nan)

    def __enter__(self) -> None:
        pass

    def __exit__(self, *exception: object) -> None:
        _switch(self._before)
