"""Functions that have nothing to do without a compiler or their device. Their arguments cannot change a result."""

import contextlib
from collections.abc import Callable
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
    given = (options.get("fn") or options.get("obj") or options.get("func")) if model is None else model
    return unchanged if given is None or isinstance(given, bool) else given


class scope(contextlib.nullcontext[None], contextlib.ContextDecorator):
    """A scope, or a decorator, that changes nothing. Scripts make one and enter it many times."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__()


class NoDeviceError(RuntimeError, AssertionError):
    """PyTorch raises one or the other, by its build."""


def refusal(name: str) -> Callable[..., NoReturn]:
    def refuse(*args: Any, **kwargs: Any) -> NoReturn:
        raise NoDeviceError(f"torch.{name}: tapegrad has no such device; ask is_available() first")

    return refuse
