"""Which device a loaded tensor goes to."""

from collections.abc import Callable, Mapping
from typing import Any

from .. import _C
from .._C import Var

Location = str | _C.device | Mapping[Any, Any] | Callable[[Var, str], Var | None] | None
# Takes memory on the CPU and the name of the device that it was saved from.
Place = Callable[[Var, str], Var]


class PlacingError(Exception):
    """Carries an error that is the `map_location`'s past the code that blames the file."""


def _as_saved(memory: Var, saved: str) -> Var:
    """A process has one GPU, whichever the file names. Without one, and for other devices, there is the CPU."""
    return memory.cuda() if saved.partition(":")[0] == "cuda" and not _C._cuda_why_unavailable() else memory


def _placed(location: Location, memory: Var, saved: str) -> Var:
    if isinstance(location, Mapping):
        location = {str(key): value for key, value in location.items()}.get(saved)
    if not callable(location):
        return _as_saved(memory, saved) if location is None else memory.to(location)
    result = location(memory, saved)
    if result is not None and not (
        isinstance(result, Var) and result.shape == memory.shape and result.dtype is memory.dtype
    ):
        raise TypeError("load: map_location must return None, or what it was given on any device")
    return _as_saved(memory, saved) if result is None else result


def placer(location: Location) -> Place:
    if not (location is None or isinstance(location, Mapping) or callable(location)):
        location = _C._open_device(_C.device(location))

    def place(memory: Var, saved: str) -> Var:
        try:
            return _placed(location, memory, saved)
        except Exception as error:
            raise PlacingError from error

    return place
