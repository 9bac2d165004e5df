"""`__torch_function__`: subclasses, other classes and modes that take calls over."""

import functools
import importlib
import types as _types
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, ParamSpec, TypeVar

from . import _C, _overriding
from ._C import Var

__all__ = [
    "BaseTorchFunctionMode",
    "DisableTorchFunction",
    "DisableTorchFunctionSubclass",
    "TorchFunctionMode",
    "disabled_torch_function",
    "get_default_nowrap_functions",
    "get_ignored_functions",
    "get_overridable_functions",
    "get_testing_overrides",
    "handle_torch_function",
    "has_torch_function",
    "has_torch_function_unary",
    "has_torch_function_variadic",
    "is_tensor_like",
    "is_tensor_method_or_property",
    "resolve_name",
    "wrap_torch_function",
]

_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")
_Mode = TypeVar("_Mode", bound="TorchFunctionMode")

# PyTorch's name for each, and ours. A function that several hold is named after the first.
_NAMESPACES = {
    f"torch{path}": f"tapegrad{path}"
    for path in ("", ".nn.functional", ".nn.init", ".linalg", ".fft", ".masked", ".special", ".autograd")
}
_ACCESSORS = (property, _types.GetSetDescriptorType)

disabled_torch_function = _C._disabled_torch_function_impl


class TorchFunctionMode:
    """A scope whose `__torch_function__` gets this thread's calls, whatever their arguments, and those of factories too.

    Modes nest, and come before subclasses. Inside its own handler a mode is off.
    """

    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: Sequence[type],
        args: Sequence[Any] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        raise NotImplementedError(f"{type(self).__name__}: a mode needs a __torch_function__ method")

    def __enter__(self: _Mode) -> _Mode:
        _overriding.push_mode(self)
        return self

    def __exit__(self, *exception: object) -> None:
        _overriding.pop_mode()


class BaseTorchFunctionMode(TorchFunctionMode):
    """A mode that makes each call as it is."""

    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: Sequence[type],
        args: Sequence[Any] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        return func(*args, **(kwargs or {}))


class DisableTorchFunctionSubclass:
    """A scope in which no argument's `__torch_function__` is called, so ops give plain tensors. Modes stay on."""

    def __init__(self) -> None:
        self._before: list[bool] = []

    def __enter__(self) -> None:
        self._before.append(_C._skip_subclasses(True))

    def __exit__(self, *exception: object) -> None:
        _C._skip_subclasses(self._before.pop())


class DisableTorchFunction:
    """A scope in which no `__torch_function__` is called, not even a mode's."""

    def __init__(self) -> None:
        self._before: list[tuple[bool, bool]] = []

    def __enter__(self) -> None:
        self._before.append((_C._skip_subclasses(True), _C._skip_modes(True)))

    def __exit__(self, *exception: object) -> None:
        subclasses, modes = self._before.pop()
        _C._skip_subclasses(subclasses)
        _C._skip_modes(modes)


def has_torch_function(relevant_args: Iterable[Any]) -> bool:
    """Whether a mode, or one of these arguments, would take a call over."""
    return _C._is_overridden(tuple(relevant_args))


def has_torch_function_unary(argument: object) -> bool:
    """`has_torch_function` of one argument."""
    return _C._is_overridden((argument,))


def has_torch_function_variadic(*arguments: object) -> bool:
    """`has_torch_function` of all its arguments."""
    return _C._is_overridden(arguments)


def handle_torch_function(
    public_api: Callable[..., Any], relevant_args: Iterable[Any], /, *args: Any, **kwargs: Any
) -> Any:
    """Hands the call `public_api(*args, **kwargs)` to the modes and to `relevant_args`, once `has_torch_function` holds."""
    return _overriding.dispatch(public_api, _C._overriders(relevant_args), args, kwargs)


def wrap_torch_function(
    dispatcher: Callable[..., Iterable[Any]],
) -> Callable[[Callable[_Parameters, _Result]], Callable[_Parameters, _Result]]:
    """A decorator that makes your function overridable. Of its arguments, `dispatcher` gives those that have a say."""

    def decorate(function: Callable[_Parameters, _Result]) -> Callable[_Parameters, _Result]:
        @functools.wraps(function)
        def entrance(*args: _Parameters.args, **kwargs: _Parameters.kwargs) -> _Result:
            relevant = tuple(dispatcher(*args, **kwargs))
            if not has_torch_function(relevant):
                return function(*args, **kwargs)
            result: _Result = handle_torch_function(entrance, relevant, *args, **kwargs)
            return result

        return entrance

    return decorate


def _get_current_function_mode_stack() -> list[Any]:
    return list(_overriding.current_state()[0])


def _get_current_function_mode() -> Any:
    return next(reversed(_get_current_function_mode_stack()), None)


def is_tensor_like(inp: object) -> bool:
    """Whether it is a tensor, or has a `__torch_function__`."""
    return hasattr(type(inp), "__torch_function__")


def get_default_nowrap_functions() -> set[Callable[..., Any]]:
    """The functions whose results do not take a subclass: the getters of `grad` and `_base`."""
    return set(_overriding.PLAIN_RESULTS)


def _is_overridable(function: object) -> bool:
    if isinstance(function, _C._Function | _C._Method):
        return function._is_overridable
    if isinstance(function, _types.WrapperDescriptorType):  # an operator
        return function.__name__ not in ("__hash__", "__init__", "__delitem__")
    return getattr(function, "__globals__", None) is vars(_overriding)


def _entries() -> Iterator[tuple[Any, str, Callable[..., Any]]]:
    """Each overridable function, with what holds it and its name in PyTorch."""
    for prefix, path in _NAMESPACES.items():
        module = importlib.import_module(path)
        for name, function in vars(module).items():
            if not name.startswith("_") and _is_overridable(function):
                yield module, f"{prefix}.{name}", function
    for name, member in vars(Var).items():
        if isinstance(member, _ACCESSORS) and name != "__dict__":
            yield member, f"torch.Tensor.{name}.__get__", member.__get__
        elif _is_overridable(member):
            yield Var, f"torch.Tensor.{name}", member


def get_overridable_functions() -> dict[Any, list[Callable[..., Any]]]:
    """The functions that a handler may be given, under the module, class or property that holds them."""
    found: dict[Any, list[Callable[..., Any]]] = {}
    for holder, _, function in _entries():
        found.setdefault(holder, []).append(function)
    return found


def get_testing_overrides() -> dict[Callable[..., Any], Callable[..., int]]:
    """For each overridable function, a dummy that takes any arguments and returns -1, to test a handler with."""
    return {function: lambda *args, **kwargs: -1 for _, _, function in _entries()}


def get_ignored_functions() -> set[Callable[..., Any]]:
    """The public functions and methods that no handler is given, though it may see the ops inside them."""
    holders = [*map(importlib.import_module, _NAMESPACES.values()), Var]
    members = (
        getattr(holder, name, None) for holder in holders for name in vars(holder) if not name.startswith("_")
    )
    return {
        each for each in members if callable(each) and not isinstance(each, type) and each not in _names()
    }


@functools.cache
def _names() -> dict[Any, str]:
    names: dict[Any, str] = {}
    for _, name, function in _entries():
        is_its_own = name.endswith(f".{function.__name__}")  # and not another spelling
        if function not in names or (is_its_own and not names[function].endswith(f".{function.__name__}")):
            names[function] = name
    return names


def resolve_name(f: Callable[..., Any]) -> str | None:
    """The name in PyTorch, such as 'torch.Tensor.add', of a function that a handler is given; None for any other."""
    return _names().get(f)


def is_tensor_method_or_property(func: Callable[..., Any]) -> bool:
    """Whether a handler's `func` is a method or an operator of tensors, or reads one of their properties."""
    return (resolve_name(func) or "").startswith("torch.Tensor.")
