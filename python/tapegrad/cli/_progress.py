"""What a run says on standard error. Only rank 0 speaks."""

import sys
from typing import Any

from tqdm import tqdm

from . import _ranks

LOG_SECONDS = 10  # between lines of progress, when standard error is not a terminal


def say(line: str) -> None:
    if _ranks.is_first():
        print(line, file=sys.stderr)


def progress_bar(**options: Any) -> "tqdm[Any]":
    interval = 0.1 if sys.stderr.isatty() else LOG_SECONDS
    return tqdm(mininterval=interval, dynamic_ncols=True, disable=not _ranks.is_first(), **options)
