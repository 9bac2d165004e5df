"""Under mpiexec, rank 0 alone reads the text, writes the folder and speaks. The others hear from it.

Without mpiexec this process is rank 0 of one, and each function here just does the work.
"""

import io
import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, TypeVar

import tapegrad as tg
from tapegrad import distributed, models

from ._flags import CommandError

_Result = TypeVar("_Result")
_PIECE_BYTES = 1 << 22

# What the command reports in one line.
FAILURES = (
    CommandError,
    models.TextError,
    models.ModelError,
    models.TrainingError,
    distributed.DistError,
    ImportError,
    MemoryError,
    OSError,
)
# These follow from what all ranks share, so all raise them together.
_COMMON_FAILURES = (CommandError, models.TextError, models.TrainingError)


def join() -> None:
    if distributed.is_launched() and not distributed.is_initialized():
        distributed.init_process_group()


def _number() -> int:
    return distributed.get_rank() if distributed.is_initialized() else 0


def is_first() -> bool:
    return _number() == 0


def on_this_host() -> int:
    return int(os.environ["LOCAL_WORLD_SIZE"]) if distributed.is_initialized() else 1


def each(work: Callable[[], _Result]) -> list[_Result]:
    """Every rank's result, on every rank. If the work fails on any, it fails on all."""
    if not distributed.is_initialized():
        return [work()]
    outcomes: list[Any] = [None] * distributed.get_world_size()
    try:
        outcome: tuple[_Result | None, Exception | None] = (work(), None)
    except FAILURES as error:
        outcome = (None, error)
    distributed.all_gather_object(outcomes, outcome)
    for number, (_, failure) in enumerate(outcomes):
        if failure is not None:
            vars(failure)["failed_rank"] = number
            raise failure
    return [result for result, _ in outcomes]


def keep(work: Callable[[], _Result]) -> _Result:
    """Does the work on every rank, and keeps each result where it is. If it fails on any, it fails on all."""
    results: list[_Result] = []
    each(lambda: results.append(work()))
    return results[0]


def first(work: Callable[[], _Result]) -> _Result:
    """Does the work on rank 0, and gives all ranks its result or its failure."""
    results: list[Any] = each(work if is_first() else lambda: None)
    result: _Result = results[0]
    return result


def streamed(make: Callable[[], Iterable[_Result]]) -> Iterator[_Result]:
    """Gives all ranks the items that rank 0 makes, one at a time. None must not be among them."""

    def items() -> Iterator[_Result]:
        yield from make()

    source = items()
    while (item := first(lambda: next(source, None))) is not None:
        yield item


def load(path: Path) -> Any:
    """What is in a file that only rank 0 may be able to see."""
    if not distributed.is_initialized():
        return tg.load(path)

    def pieces() -> Iterator[bytes]:
        with path.open("rb") as file:
            yield from iter(lambda: file.read(_PIECE_BYTES), b"")

    copy = io.BytesIO()
    copy.writelines(streamed(pieces))
    copy.seek(0)
    return tg.load(copy)


def speaker(error: BaseException) -> str | None:
    """How this rank's report of a failure starts, or None if rank 0 reports it."""
    failed_rank = getattr(error, "failed_rank", None)
    if not is_first() and (failed_rank is not None or isinstance(error, _COMMON_FAILURES)):
        return None
    number = failed_rank or _number()
    return f"tapegrad: rank {number}: " if number else "tapegrad: "
