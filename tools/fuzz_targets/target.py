from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

STORED = Path(__file__).resolve().parents[2] / "tests" / "python" / "stored"


class Target(NamedTuple):
    """A reader passes if every input is read, or raises one of its `refusals`, within the time and the memory."""

    read: Callable[[bytes], object]
    refusals: tuple[type[Exception], ...]
    seeds: Callable[[], Iterable[bytes]]
    code: str  # a pattern for the paths of the files whose coverage guides the search
    longest: int = 20_000  # bytes
    tree_keys: str | None = None  # if an input is a JSON object: a pattern for the keys whose values change
