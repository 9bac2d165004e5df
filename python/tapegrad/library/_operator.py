"""A user's op, and the way of a call through its rules: overrides, autocast, autograd, vmap, and then a kernel."""

import contextlib
import threading
from collections.abc import Callable, Iterator
from typing import Any

from .. import _C, _overriding, _tree
from .._autocast import autocast, is_autocast_enabled
from .._C import Var
from ..autograd.graph import increment_version
from ._schema import Schema

Kernel = Callable[..., Any]
Arguments = tuple[Any, ...]
Keywords = dict[str, Any]

# PyTorch's dispatch keys. A kernel under IMPLICIT is a formula, which is differentiated and batched as it stands.
IMPLICIT, EXPLICIT = "CompositeImplicitAutograd", "CompositeExplicitAutograd"


def device_key(device_type: str) -> str:
    return "Meta" if device_type == "meta" else device_type.upper()


def tensors_in(tree: Any) -> list[Var]:
    return [leaf for leaf in _tree.leaves(tree) if isinstance(leaf, Var)]


def is_differentiated(tensors: list[Var]) -> bool:
    is_recording = _C.is_recording()
    return any((is_recording and x.requires_grad) or _C._has_transformed_derivative(x) for x in tensors)


class _Thread(threading.local):
    def __init__(self) -> None:
        self.running: set[tuple[Operator, str]] = set()


_thread = _Thread()


class Operator:
    """One overload of an op. Its rules may be registered before its schema is."""

    def __init__(self, qualified_name: str) -> None:
        self._qualified_name = qualified_name
        self.namespace, _, name = qualified_name.partition("::")
        self.__name__ = name if "." in name else f"{name}.default"
        self._schema: Schema | None = None
        # By dispatch key, and the rules under "backward", "vmap", "cast CPU" and "cast CUDA".
        self._rules: dict[str, Any] = {}
        self._is_opaque = False  # its kernels' own ops are not differentiated

    def name(self) -> str:
        return self._qualified_name

    def __repr__(self) -> str:
        return f"{self.namespace}.{self.__name__}"

    def __reduce__(self) -> tuple[Any, ...]:
        return operator_named, (self._qualified_name,)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if _C._is_overridden(args, kwargs):
            return _overriding.dispatch(self, _C._overriders((*args, *kwargs.values())), args, kwargs)
        if self._schema is None:
            raise RuntimeError(f"{self._qualified_name}: no such op is defined")
        args, kwargs = self._schema.bind(args, kwargs)
        tensors = tensors_in((args, kwargs))
        device = self._device_of(tensors, (*args, *kwargs.values()))
        key = device_key(device)
        if device != "meta" and is_autocast_enabled(device):
            if (dtype := self._rules.get(f"cast {key}")) is not None:
                with autocast(device, enabled=False):
                    return self(*_tree.mapped(lambda x: _cast(x, dtype, device), args), **kwargs)
            if wrapper := self._wrapper(f"Autocast{key}"):
                return self._through(wrapper, args, kwargs)
        if wrapper := self._wrapper(f"Autograd{key}", "Autograd"):
            return self._through(wrapper, args, kwargs)
        if "backward" not in self._rules and self._kernel_key(key) == IMPLICIT:
            return self._rules[IMPLICIT](*args, **kwargs)
        # Without a rule for the derivative, vmap's rule comes first, since it may be written in ops that have one.
        if not is_differentiated(tensors) or ("backward" not in self._rules and _C._batching_level(tensors)):
            return self._run(key, args, kwargs)
        from . import _gradients

        if any(x.requires_grad for x in self._written(args, kwargs)):
            raise RuntimeError(
                f"{self._qualified_name}: it writes to a tensor that requires a gradient; call it under no_grad"
            )
        if self._is_opaque or "backward" in self._rules:
            return _gradients.recorded(self, key, args, kwargs)
        return _gradients.guarded(self, self._run(key, args, kwargs), tensors)

    @staticmethod
    def _device_of(tensors: list[Var], values: Arguments) -> str:
        """Any other device comes before the CPU. A factory has no tensors, and may be given a device."""
        devices = [x.device for x in tensors] or [x for x in values if isinstance(x, _C.device)]
        return next((device.type for device in devices if device.type != "cpu"), "cpu")

    def _wrapper(self, *keys: str) -> str | None:
        """A kernel under such a key calls the op again, and that call goes past it."""
        key = next(filter(self._rules.__contains__, keys), None)
        return None if key is None or (self, key) in _thread.running else key

    def _through(self, key: str, args: Arguments, kwargs: Keywords) -> Any:
        with _running(self, key):
            return self._rules[key](*args, **kwargs)

    def _kernel_key(self, key: str) -> str | None:
        """A user's opaque kernel reads elements, which a meta tensor lacks."""
        keys = (key,) if key == "Meta" and self._is_opaque else (key, EXPLICIT, IMPLICIT)
        return next(filter(self._rules.__contains__, keys), None)

    def _written(self, args: Arguments, kwargs: Keywords) -> list[Var]:
        assert self._schema is not None
        pairs = zip(self._schema.parameters, (*args, *kwargs.values()), strict=True)
        return tensors_in([value for parameter, value in pairs if parameter.is_written])

    def _run(self, key: str, args: Arguments, kwargs: Keywords) -> Any:
        if (level := _C._batching_level(tensors_in((args, kwargs)))) is not None:
            from . import _batching

            return _batching.batched(self, level, args, kwargs)
        found = self._kernel_key(key)
        if found is None:
            way = "register_fake" if key == "Meta" else "register_kernel"
            raise NotImplementedError(f"{self._qualified_name}: has no kernel for {key}; add one with {way}")
        output = self._rules[found](*args, **kwargs)
        increment_version(self._written(args, kwargs))
        return output


def _cast(value: Any, dtype: _C.dtype, device: str) -> Any:
    applies = isinstance(value, Var) and value.is_floating_point() and value.device.type == device
    return value.to(dtype) if applies and value.element_size() < 8 else value


@contextlib.contextmanager
def _running(op: Operator, key: str) -> Iterator[None]:
    _thread.running.add((op, key))
    try:
        yield
    finally:
        _thread.running.discard((op, key))


# "namespace::name" -> the name of an overload -> the op
_OPERATORS: dict[str, dict[str, Operator]] = {}


def operator_named(qualified_name: str) -> Operator:
    """The op "namespace::name" or "namespace::name.overload", which is made if it is new."""
    name, _, overload = qualified_name.removesuffix(".default").partition(".")
    namespace, _, last = name.partition("::")
    if not (namespace.isidentifier() and last.isidentifier()):
        raise ValueError(f"library: an op's name has the form 'namespace::name', not {qualified_name!r}")
    made = Operator(qualified_name.removesuffix(".default"))
    return _OPERATORS.setdefault(name, {}).setdefault(overload or "default", made)


class Overloads:
    """What `ops.namespace.name` is. A call runs the first overload that takes the arguments."""

    def __init__(self, qualified_name: str) -> None:
        self._qualified_op_name = qualified_name
        self.__name__ = qualified_name.partition("::")[2]

    def _defined(self) -> dict[str, Operator]:
        known = _OPERATORS.get(self._qualified_op_name, {})
        return {name: op for name, op in known.items() if op._schema is not None}

    def overloads(self) -> list[str]:
        return list(self._defined())

    def __repr__(self) -> str:
        return self._qualified_op_name.replace("::", ".")

    def __reduce__(self) -> tuple[Any, ...]:
        return Overloads, (self._qualified_op_name,)

    def __getattr__(self, name: str) -> Operator:
        if (op := self._defined().get(name)) is None:
            raise AttributeError(f"{self} has no overload {name!r}", name=name)
        return op

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        candidates = list(self._defined().values())
        for op in candidates[:-1]:
            assert op._schema is not None
            try:
                op._schema.bind(args, kwargs)
            except RuntimeError:
                continue
            return op(*args, **kwargs)
        return (candidates[-1] if candidates else operator_named(self._qualified_op_name))(*args, **kwargs)


class Namespace:
    """What `ops.namespace` is. It has the ops that are defined so far."""

    def __init__(self, name: str) -> None:
        self.__name__ = name
        self._found: dict[str, Overloads] = {}

    def __dir__(self) -> list[str]:
        names = (name.partition("::") for name in _OPERATORS)
        return [name for space, _, name in names if space == self.__name__ and hasattr(self, name)]

    def __reduce__(self) -> tuple[Any, ...]:
        return Namespace, (self.__name__,)

    def __getattr__(self, name: str) -> Overloads:
        op = self._found.get(name) or Overloads(f"{self.__name__}::{name}")
        if not op.overloads():
            raise AttributeError(f"ops.{self.__name__} has no op {name!r}", name=name)
        return self._found.setdefault(name, op)
