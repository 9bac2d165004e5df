"""`runtime_info` as text."""

import tapegrad as tg

__all__ = ["parallel_info", "show"]


def show() -> str:
    return str(tg.runtime_info())


parallel_info = show
