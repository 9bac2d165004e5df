"""Unpickles the objects that a caller trusts. `load` never comes here."""

import pickle
from collections.abc import Callable, Iterable
from typing import Any, ClassVar

from .. import _C
from ..nn import functional
from ._pickled import ALLOWED, set_state
from ._pytorch_modules import state_from_pytorch
from ._pytorch_names import MOVED, pytorch_name
from ._unpickler import Global, Unpickler

_ADVICE = (
    "if you trust the file, pass weights_only=False, "
    "or allow that class with torch.serialization.safe_globals or add_safe_globals"
)


def dotted_name(value: Any) -> str:
    return pytorch_name(value) or f"{value.__module__}.{value.__qualname__}"


def _build(target: Any, state: Any) -> None:
    """What a pickle's BUILD does."""
    state = state_from_pytorch(target, state)
    if hasattr(type(target), "__setstate__"):
        target.__setstate__(state)
        return
    attributes, slots = state if isinstance(state, tuple) and len(state) == 2 else (state, None)
    if attributes:
        vars(target).update(attributes)
    for name, value in (slots or {}).items():
        setattr(target, name, value)


def listed(allowed: Iterable[Any], persistent_load: Callable[[Any], Any], encoding: str) -> Unpickler:
    """The safe unpickler, which may also use these classes and functions. A pair is one of them and its name."""
    pairs = (entry if isinstance(entry, tuple) else (entry, dotted_name(entry)) for entry in allowed)
    named = {name: value for value, name in pairs if name not in ALLOWED}
    classes = [value for value in named.values() if isinstance(value, type)]

    def set_any_state(target: Any, state: Any) -> None:
        (_build if type(target) in classes else set_state)(target, state)

    names = ALLOWED | {name: Global(value, value) for name, value in named.items()}
    return Unpickler(names, set_any_state, persistent_load, encoding, classes, _ADVICE)


class Unrestricted(pickle._Unpickler):
    """Python's unpickler, with tapegrad's tensors and modules in place of PyTorch's."""

    def __init__(self, file: Any, storage: Callable[[Any], Any], encoding: str) -> None:
        super().__init__(file, encoding=encoding)
        self._storage = storage

    def persistent_load(self, pid: Any) -> Any:
        return pid[1] if pid[0] == "module" else self._storage(pid)  # the older format adds a class's source

    def find_class(self, module: str, name: str) -> Any:
        dotted = f"{module}.{name}"
        if dotted == "torch._C._VariableFunctionsClass":  # functions such as torch.tanh are its attributes
            return _C
        if module == "torch._C._nn":
            return getattr(functional, name)
        if dotted in MOVED:
            return MOVED[dotted]
        if module.partition(".")[0] == "torch" and dotted in ALLOWED and name != "TorchVersion":
            return ALLOWED[dotted].call or ALLOWED[dotted].value
        return super().find_class(module, name)

    def _load_build(self) -> None:
        stack = vars(self)["stack"]
        state = stack.pop()
        _build(stack[-1], state)

    dispatch: ClassVar[Any] = pickle._Unpickler.dispatch | {pickle.BUILD[0]: _load_build}
