"""Tensors of a module that are computed from other parameters whenever they are read."""

import contextlib
import functools
import threading
from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

from ..._C import NoGrad, Var
from ..modules.container import ModuleDict, ModuleList
from ..modules.module import Module
from ..parameter import Parameter

__all__ = [
    "ParametrizationList",
    "cached",
    "is_parametrized",
    "register_parametrization",
    "remove_parametrizations",
    "type_before_parametrizations",
]

_Module = TypeVar("_Module", bound=Module)
_thread = threading.local()


@contextlib.contextmanager
def cached() -> Iterator[None]:
    """A scope in which each parametrized tensor is computed once."""
    outer = getattr(_thread, "cache", None)
    _thread.cache = {} if outer is None else outer
    try:
        yield
    finally:
        _thread.cache = outer


def _inverse(parametrization: Module, value: Any) -> Any:
    with NoGrad():
        return parametrization.right_inverse(value) if hasattr(parametrization, "right_inverse") else value


def _first_inverse(value: Any, parametrization: Module) -> Any:
    """At registration, a map that cannot be inverted starts from the tensor as it is."""
    try:
        return _inverse(parametrization, value)
    except NotImplementedError:
        return value


class ParametrizationList(ModuleList):
    """The maps that compute one tensor, in order, and what they start from: `original`, or `original0` and so on."""

    def __init__(self, modules: Sequence[Module], original: Var) -> None:
        super().__init__(modules)
        start = functools.reduce(_first_inverse, reversed(self), original)
        if isinstance(start, Var):
            original.data = start  # it stays the same object, which an optimizer may already hold
            sources = {"original": original}
        else:
            sources = {f"original{i}": part.detach() for i, part in enumerate(start)}
        self._source_names = list(sources)
        for name, source in sources.items():
            if not isinstance(original, Parameter):
                self.register_buffer(name, source)
            else:
                setattr(
                    self, name, source if source is original else Parameter(source, original.requires_grad)
                )

    def forward(self) -> Any:
        values = [getattr(self, name) for name in self._source_names]
        for module in self:
            values = [module(*values)]
        return values[0]

    def right_inverse(self, value: Var) -> None:
        """Sets the originals so that they give `value`."""
        start: Any = value
        for module in reversed(self):
            if not hasattr(module, "right_inverse"):
                raise RuntimeError(
                    f"cannot assign the tensor: {type(module).__name__} has no right_inverse method"
                )
            start = _inverse(module, start)
        with NoGrad():
            for name, part in zip(
                self._source_names, [start] if isinstance(start, Var) else start, strict=True
            ):
                getattr(self, name).copy_(part)


def _computed(name: str) -> property:
    def read(module: Module) -> Any:
        maps, cache = module.parametrizations[name], getattr(_thread, "cache", None)
        if cache is None:
            return maps()
        if maps not in cache:
            cache[maps] = maps()
        return cache[maps]

    return property(read, lambda module, value: module.parametrizations[name].right_inverse(value))


def _blank(plain: type, names: tuple[str, ...]) -> Any:
    return object.__new__(_class_with(plain, names))


@functools.cache
def _class_with(plain: type, names: tuple[str, ...]) -> type:
    """The subclass in which these tensors are properties. Other modules' attributes stay as fast as they were."""
    if not names:
        return plain
    members = {
        "_plain_class": plain,
        "__reduce_ex__": lambda self, protocol: (_blank, (plain, names), vars(self)),
        **{name: _computed(name) for name in names},
    }
    return type(f"Parametrized{plain.__name__}", (plain,), members)


def type_before_parametrizations(module: Module) -> type:
    """The class that the module was made with."""
    return getattr(type(module), "_plain_class", type(module))


def is_parametrized(module: Module, tensor_name: str | None = None) -> bool:
    """Whether this tensor, or any, of the module is parametrized."""
    maps = module._modules.get("parametrizations")
    return isinstance(maps, ModuleDict) and (len(maps) > 0 if tensor_name is None else tensor_name in maps)


def _renew_class(module: Module) -> None:
    names = tuple(module.parametrizations)
    if not names:
        del module.parametrizations
    module.__class__ = _class_with(type_before_parametrizations(module), names)


def _check_alike(name: str, before: Var, after: Any) -> None:
    if not isinstance(after, Var) or (after.shape, after.dtype) != (before.shape, before.dtype):
        raise ValueError(
            f"register_parametrization: {name!r} must stay a {before.dtype} tensor of shape {tuple(before.shape)}, "
            "unless unsafe=True"
        )


def register_parametrization(
    module: _Module, tensor_name: str, parametrization: Module, *, unsafe: bool = False
) -> _Module:
    """Makes `module.<tensor_name>` the result of `parametrization` on what it was.

    If that has a `right_inverse`, the tensor keeps its value as far as it can, and can be assigned.
    """
    parametrization.train(module.training)
    if is_parametrized(module, tensor_name):
        if not unsafe:
            before = getattr(module, tensor_name)
            _check_alike(tensor_name, before, parametrization(before))
        module.parametrizations[tensor_name].append(parametrization)
        return module
    original = (module._parameters | module._buffers).get(tensor_name)
    if original is None:
        raise ValueError(
            f"register_parametrization: {type(module).__name__} has no parameter or buffer {tensor_name!r}"
        )
    before = original.detach()
    try:
        maps = ParametrizationList([parametrization], original)
        if not unsafe:
            _check_alike(tensor_name, before, maps())
    except BaseException:
        original.data = before
        raise
    delattr(module, tensor_name)
    if not is_parametrized(module):
        module.parametrizations = ModuleDict()
    module.parametrizations[tensor_name] = maps
    _renew_class(module)
    return module


def remove_parametrizations(module: _Module, tensor_name: str, leave_parametrized: bool = True) -> _Module:
    """Makes it a plain tensor again, with its computed value, or else with its original's."""
    if not is_parametrized(module, tensor_name):
        raise ValueError(
            f"remove_parametrizations: {tensor_name!r} of {type(module).__name__} is not parametrized"
        )
    maps = module.parametrizations[tensor_name]
    tensor = first = getattr(maps, maps._source_names[0])
    is_single = maps._source_names == ["original"]
    if not (is_single or leave_parametrized):
        raise ValueError(
            f"remove_parametrizations: {tensor_name!r} has several originals; pass leave_parametrized=True"
        )
    if leave_parametrized:
        with NoGrad():
            value = maps()
        if is_single:
            tensor.data = value
        else:
            tensor = Parameter(value, first.requires_grad) if isinstance(first, Parameter) else value
    del module.parametrizations[tensor_name]
    _renew_class(module)
    if isinstance(tensor, Parameter):
        module.register_parameter(tensor_name, tensor)
    else:
        module.register_buffer(tensor_name, tensor)
    return module
