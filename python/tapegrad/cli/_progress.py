"""What a run says on standard error. Only rank 0 speaks."""

import os
import sys
from typing import Any

from tqdm import tqdm

from . import _ranks

LOG_SECONDS = 10  # between lines of progress, when standard error is not a terminal


class _Log:
    """Standard error, for as long as it can be written. A run outlives the reader of its log, as Ctrl-C ends `tee` too."""

    def _call(self, name: str, *arguments: str) -> None:
        try:
            if sys.stderr is not None:
                getattr(sys.stderr, name)(*arguments)
        except OSError:
            with open(os.devnull, "w") as nowhere:
                os.dup2(nowhere.fileno(), sys.stderr.fileno())

    def write(self, text: str) -> None:
        self._call("write", text)

    def flush(self) -> None:
        self._call("flush")

    def __getattr__(self, name: str) -> Any:
        return getattr(sys.stderr, name)


LOG: Any = _Log()


def say(line: str) -> None:
    if _ranks.is_first():
        print(line, file=LOG)


def progress_bar(**options: Any) -> "tqdm[Any]":
    interval = 0.1 if sys.stderr is not None and sys.stderr.isatty() else LOG_SECONDS
    return tqdm(file=LOG, mininterval=interval, dynamic_ncols=True, disable=not _ranks.is_first(), **options)
