"""The switches of convolutions."""

import contextlib
from collections.abc import Iterator
from typing import Any

import tapegrad as tg

__all__ = ["flags"]


@contextlib.contextmanager
def flags(*others: Any, allow_tf32: bool | None = None, **more: Any) -> Iterator[None]:
    switch = tg.backends.cudnn.conv
    outer = switch.allow_tf32
    switch.allow_tf32 = outer if allow_tf32 is None else allow_tf32
    try:
        yield
    finally:
        switch.allow_tf32 = outer
