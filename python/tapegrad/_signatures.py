"""What `help` and `inspect.signature` show of a callable that passes its arguments on. None of it changes a call."""

import inspect
from collections.abc import Callable
from typing import Any, TypeVar

_Function = TypeVar("_Function", bound=Callable[..., Any])


def showing(parameters: list[inspect.Parameter]) -> Callable[[_Function], _Function]:
    """A decorator for a function of `*args` and `**kwargs` that really has these parameters."""

    def decorate(function: _Function) -> _Function:
        vars(function)["__signature__"] = inspect.Signature(parameters)
        return function

    return decorate


def parameters_of(function: Callable[..., Any]) -> list[inspect.Parameter]:
    return list(inspect.signature(function).parameters.values())


def like(model: Callable[..., Any]) -> Callable[[_Function], _Function]:
    """A decorator for a function that takes what `model` takes."""
    return showing(parameters_of(model))


def with_keywords(**defaults: object) -> Callable[[_Function], _Function]:
    """A decorator for a function whose last parameter, such as `**options`, stands for these keywords."""
    kind = inspect.Parameter.KEYWORD_ONLY
    keywords = [inspect.Parameter(name, kind, default=value) for name, value in defaults.items()]
    return lambda function: showing(parameters_of(function)[:-1] + keywords)(function)


class _Brief(inspect.Signature):
    """Has the annotations, and prints without them."""

    def _bare(self) -> inspect.Signature:
        return inspect.Signature([one.replace(annotation=one.empty) for one in self.parameters.values()])

    def __str__(self) -> str:
        return str(self._bare())

    def format(self, **options: Any) -> str:  # what `help` calls from Python 3.13 on
        bare: Any = self._bare()
        return str(bare.format(**options))


class BriefConstructor:
    """A class's `__signature__`. `help` prints that first, where the types would push the docstring off the screen.

    Instances, and the subclasses of other packages, have None, which leaves the matter to `inspect`.
    """

    def __get__(self, instance: object, owner: Any) -> inspect.Signature | None:
        if instance is not None or owner.__module__.partition(".")[0] != __package__:
            return None
        return _Brief(parameters_of(owner.__init__)[1:])
