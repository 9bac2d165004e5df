"""Functions that have nothing to do without a GPU or a compiler. Their arguments cannot change a result."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any, NoReturn


def constant(value: Any) -> Callable[..., Any]:
    return lambda *args, **kwargs: value


nothing = constant(None)
never = constant(False)
zero = constant(0)


def empty_list() -> list[Any]:
    return []


def unchanged(model: Any = None, *args: Any, **options: Any) -> Any:
    """Returns the function or module as it is. Given only options, it is a decorator that does so."""
    given = options.get("fn", options.get("obj")) if model is None else model
    return unchanged if given is None or isinstance(given, bool) else given


@contextlib.contextmanager
def scope(*args: Any, **kwargs: Any) -> Iterator[None]:
    """A scope, or a decorator, that changes nothing."""
    yield


class NoDeviceError(RuntimeError, AssertionError):
    """PyTorch raises one or the other, by its build."""


def refusal(name: str) -> Callable[..., NoReturn]:
    def refuse(*args: Any, **kwargs: Any) -> NoReturn:
        raise NoDeviceError(f"torch.{name}: tapegrad runs on the CPU alone; ask is_available() first")

    return refuse
