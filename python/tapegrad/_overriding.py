"""How `__torch_function__` takes a call over: the order of the handlers, and the stack of modes.

The extension notices that a call is overridden, in csrc/bindings/overrides.h, and then calls `dispatch`.
"""

import contextlib
import functools
import threading
from collections.abc import Callable, Iterator, Sequence
from types import GetSetDescriptorType
from typing import Any, ParamSpec, TypeVar

from . import _C, _recording
from ._C import Var

_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")


class _Thread(threading.local):
    def __init__(self) -> None:
        self.modes: list[Any] = []


_thread = _Thread()
# What these give belongs to the tensor, and is not computed from it, so it keeps its own class.
PLAIN_RESULTS = frozenset(vars(Var)[name].__get__ for name in ("grad", "_base"))


def property_name(accessor: Any) -> str:
    """That of the property of `Var` whose `__get__` or `__set__` a handler was given."""
    if isinstance(own := accessor.__self__, GetSetDescriptorType):
        return own.__name__
    return next((name for name, member in vars(Var).items() if member is own), "a property")


def push_mode(mode: object) -> None:
    _thread.modes.append(mode)
    _C._set_has_modes(True)


def pop_mode() -> Any:
    if not _thread.modes:
        raise RuntimeError("TorchFunctionMode: this thread has no mode to leave")
    _C._set_has_modes(len(_thread.modes) > 1)
    return _thread.modes.pop()


@contextlib.contextmanager
def _without_innermost_mode() -> Iterator[Any]:
    """While a mode handles a call, the calls that it makes go to the modes around it."""
    mode = pop_mode()
    try:
        yield mode
    finally:
        push_mode(mode)


# The modes, whether they are skipped, and whether subclasses are.
State = tuple[tuple[Any, ...], bool, bool]


def _exchange(state: State) -> State:
    modes, skips_modes, skips_subclasses = state
    before, _thread.modes = tuple(_thread.modes), list(modes)
    _C._set_has_modes(bool(modes))
    return before, _C._skip_modes(skips_modes), _C._skip_subclasses(skips_subclasses)


def current_state() -> State:
    state = _exchange(((), False, False))
    _exchange(state)
    return state


@contextlib.contextmanager
def in_state(state: State) -> Iterator[None]:
    """For running a function again as it once ran. `backward` on a subclass has turned subclasses off, for one."""
    before = _exchange(state)
    try:
        yield
    finally:
        _exchange(before)


def keep_class(
    cls: type,
    func: Callable[..., Any],
    types: Sequence[type],
    args: Sequence[Any] = (),
    kwargs: dict[str, Any] | None = None,
) -> Any:
    """Makes the call, and gives its tensors this class. It declines if another argument's class is no base of this one."""
    if not all(issubclass(cls, kind) for kind in types):
        return NotImplemented
    if func in PLAIN_RESULTS:
        return _C._disabled_torch_function_impl(func, types, args, kwargs)
    return _C._with_class(_C._disabled_torch_function_impl(func, types, args, kwargs), cls)


def only_keeps_class(overrider: object) -> bool:
    """Whether its `__torch_function__` is still `Var`'s own."""
    return getattr(overrider.__torch_function__, "__func__", None) is keep_class  # type: ignore[attr-defined]


def _subclasses_first(overriders: Sequence[Any]) -> list[Any]:
    """Otherwise they stay in the order of the arguments."""
    ordered: list[Any] = []
    for overrider in overriders:
        bases = (i for i, earlier in enumerate(ordered) if issubclass(type(overrider), type(earlier)))
        ordered.insert(next(bases, len(ordered)), overrider)
    return ordered


def dispatch(
    func: Callable[..., Any], overriders: Sequence[Any], args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Any:
    """Asks the innermost mode, and then each overrider, until one gives anything but NotImplemented."""
    if len(overriders) > 1:
        overriders = _subclasses_first(overriders)
    types, asks_a_mode = tuple(map(type, overriders)), _C._asks_a_mode()
    recorder = _recording.thread.recorder
    if recorder is not None and (asks_a_mode or not all(map(only_keeps_class, overriders))):
        recorder.give_up("it calls a __torch_function__, which a replay would skip")
    if asks_a_mode:
        with _without_innermost_mode() as mode:
            if (result := mode.__torch_function__(func, types, args, kwargs)) is not NotImplemented:
                return result
    for overrider in overriders:
        if (result := overrider.__torch_function__(func, types, args, kwargs)) is not NotImplemented:
            return result
    # Unrelated subclasses that ask for nothing but their class may meet, and neither gets it.
    if not asks_a_mode and overriders and all(map(only_keeps_class, overriders)):
        return _C._disabled_torch_function_impl(func, types, args, kwargs)
    asked = [type(one).__name__ for one in (*(_thread.modes[-1:] if asks_a_mode else ()), *overriders)]
    raise TypeError(
        f"{getattr(func, '__name__', func)}: no implementation found, since __torch_function__ "
        f"returned NotImplemented for each of {asked}"
    )


def overridable(function: Callable[_Parameters, _Result]) -> Callable[_Parameters, _Result]:
    """Lets `__torch_function__` see a Python function as one call, as it sees a row of the extension."""

    @functools.wraps(function)
    def entrance(*args: _Parameters.args, **kwargs: _Parameters.kwargs) -> _Result:
        if not _C._is_overridden(args, kwargs):
            return function(*args, **kwargs)
        result: _Result = dispatch(entrance, _C._overriders((*args, *kwargs.values())), args, kwargs)
        return result

    return entrance


def overridable_property(plain: property) -> property:
    """The same for a property, whose `__get__` or `__set__` the handler is given."""

    def read(self: Var) -> Any:
        if _C._is_overridden((self,)):
            return dispatch(entrance.__get__, _C._overriders((self,)), (self,), {})
        return plain.__get__(self)

    def write(self: Var, value: Any) -> None:
        if _C._is_overridden((self,)):
            dispatch(entrance.__set__, _C._overriders((self,)), (self, value), {})
        else:
            plain.__set__(self, value)

    entrance = property(read, write if plain.fset else None, doc=plain.__doc__)
    return entrance
