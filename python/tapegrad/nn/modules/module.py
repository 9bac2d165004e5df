"""The base class of all modules."""

from __future__ import annotations

import itertools
import textwrap
from collections import OrderedDict
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from ... import _C, _types
from ..._C import NoGrad, Var
from ..._types import DTYPES, RemovableHandle
from ..parameter import Parameter
from ._members import Members

__all__ = ["Module"]

_Self = TypeVar("_Self", bound="Module")
_REGISTRIES = ("_parameters", "_buffers", "_modules")


class IncompatibleKeys(NamedTuple):
    missing_keys: list[str]
    unexpected_keys: list[str]

    def __repr__(self) -> str:
        if not self.missing_keys and not self.unexpected_keys:
            return "<All keys matched successfully>"
        return f"IncompatibleKeys(missing_keys={self.missing_keys}, unexpected_keys={self.unexpected_keys})"


class _Hook(NamedTuple):
    function: Callable[..., Any]
    with_kwargs: bool
    always_call: bool = False


def _add_hook(hooks: OrderedDict[int, _Hook], hook: _Hook, prepend: bool) -> RemovableHandle:
    key = id(hook)
    hooks[key] = hook
    hooks.move_to_end(key, last=not prepend)
    return RemovableHandle(lambda: hooks.get(key) is hook and hooks.pop(key))


def _joined(prefix: str, name: str) -> str:
    return f"{prefix}.{name}" if prefix else name


class Module:
    """A part of a model. Subclass it, assign parameters and other modules as attributes, and write `forward`."""

    training: bool
    _parameters: dict[str, Parameter | None]
    _buffers: dict[str, Var | None]
    _modules: dict[str, Module | None]
    _non_persistent_buffers_set: set[str]
    _forward_pre_hooks: OrderedDict[int, _Hook]
    _forward_hooks: OrderedDict[int, _Hook]

    def __init__(self) -> None:
        vars(self).update(
            {registry: Members(self) for registry in _REGISTRIES},
            training=True,
            _non_persistent_buffers_set=set(),
            _forward_pre_hooks=OrderedDict(),
            _forward_hooks=OrderedDict(),
        )

    # Calling.

    def _lacks_forward(self, *args: Any, **kwargs: Any) -> Any:
        raise NotImplementedError(f"{type(self).__name__} has no forward method")

    forward: Callable[..., Any] = _lacks_forward

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if self._forward_pre_hooks or self._forward_hooks:
            return self._call_with_hooks(args, kwargs)
        return self.forward(*args, **kwargs)

    def _call_with_hooks(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        waiting, output = list(self._forward_hooks.values()), None

        def call(hook: _Hook, *rest: Any) -> Any:
            return (
                hook.function(self, args, kwargs, *rest)
                if hook.with_kwargs
                else hook.function(self, args, *rest)
            )

        try:
            for hook in list(self._forward_pre_hooks.values()):
                changed = call(hook)
                if changed is not None and hook.with_kwargs:
                    args, kwargs = changed
                elif changed is not None:
                    args = changed if isinstance(changed, tuple) else (changed,)
            output = self.forward(*args, **kwargs)
            while waiting:
                changed = call(waiting.pop(0), output)
                output = output if changed is None else changed
            return output
        finally:
            for hook in waiting:
                if hook.always_call:
                    call(hook, output)

    def register_forward_pre_hook(
        self, hook: Callable[..., Any], *, prepend: bool = False, with_kwargs: bool = False
    ) -> RemovableHandle:
        """Calls `hook(module, args)` before `forward`. What it returns, if not None, replaces the arguments.

        With `with_kwargs` it is `hook(module, args, kwargs)`, and returns both.
        """
        return _add_hook(self._forward_pre_hooks, _Hook(hook, with_kwargs), prepend)

    def register_forward_hook(
        self,
        hook: Callable[..., Any],
        *,
        prepend: bool = False,
        with_kwargs: bool = False,
        always_call: bool = False,
    ) -> RemovableHandle:
        """Calls `hook(module, args, output)` after `forward`. What it returns, if not None, replaces the output.

        With `with_kwargs` it is `hook(module, args, kwargs, output)`. `always_call` calls it after an exception too.
        """
        return _add_hook(self._forward_hooks, _Hook(hook, with_kwargs, always_call), prepend)

    # Members.

    def _register(self, registry: str, name: str, member: Any, kind: type) -> None:
        if registry not in vars(self):
            raise AttributeError(f"cannot assign {name!r} before Module.__init__() is called")
        if not isinstance(name, str) or not name or "." in name:
            raise KeyError(f"a member's name must be text without dots, not {name!r}")
        members = vars(self)[registry]
        if name not in members and (name in vars(self) or hasattr(self, name)):
            raise KeyError(f"{type(self).__name__} already has an attribute {name!r}")
        if member is not None and not isinstance(member, kind):
            raise TypeError(
                f"cannot assign {type(member).__name__} as {name!r}: expected a {kind.__name__} or None"
            )
        members[name] = member

    def register_parameter(self, name: str, param: Parameter | None) -> None:
        """Adds a parameter. None keeps the name, and is left out of `parameters` and `state_dict`."""
        self._register("_parameters", name, param, Parameter)

    def register_buffer(self, name: str, tensor: Var | None, persistent: bool = True) -> None:
        """Adds a tensor that is converted with the module, and saved with it if persistent, but not trained."""
        self._register("_buffers", name, tensor, Var)
        (self._non_persistent_buffers_set.discard if persistent else self._non_persistent_buffers_set.add)(
            name
        )

    def add_module(self, name: str, module: Module | None) -> None:
        """Adds a child."""
        self._register("_modules", name, module, Module)

    register_module = add_module

    def __setattr__(self, name: str, value: Any) -> None:
        attributes = vars(self)
        current = next((registry for registry in _REGISTRIES if name in attributes.get(registry, ())), None)
        if isinstance(value, Parameter | Module):
            registry = "_parameters" if isinstance(value, Parameter) else "_modules"
            if registry not in attributes:
                raise AttributeError(f"cannot assign {name!r} before Module.__init__() is called")
            if current != registry and name in attributes:
                delattr(self, name)
            attributes[registry][name] = value
        elif current is not None:
            self._register(
                current, name, value, {"_parameters": Parameter, "_buffers": Var, "_modules": Module}[current]
            )
        elif name in _REGISTRIES:
            entries = dict(value)
            attributes.get(name, {}).clear()
            attributes[name] = Members(self, entries)
        else:
            super().__setattr__(name, value)

    def __delattr__(self, name: str) -> None:
        for registry in _REGISTRIES:
            if name in vars(self).get(registry, ()):
                del vars(self)[registry][name]
                self._non_persistent_buffers_set.discard(name)
                return
        super().__delattr__(name)

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        vars(self).update({registry: Members(self, state[registry]) for registry in _REGISTRIES})

    def get_submodule(self, target: str) -> Module:
        """The descendant with this dotted name; the module itself for ''."""
        module = self
        for name in filter(None, target.split(".")):
            child = module._modules.get(name)
            if child is None:
                raise AttributeError(f"{type(module).__name__} has no child {name!r}")
            module = child
        return module

    # Walking the tree. Whatever is shared comes once, unless `remove_duplicate` is false.

    def named_modules(
        self, memo: set[Module] | None = None, prefix: str = "", remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Module]]:
        """This module and all its descendants, with their dotted names."""
        seen = set() if memo is None else memo
        if self in seen:
            return
        if remove_duplicate:
            seen.add(self)
        yield prefix, self
        for name, child in self._modules.items():
            if child is not None:
                yield from child.named_modules(seen, _joined(prefix, name), remove_duplicate)

    def modules(self) -> Iterator[Module]:
        """This module and all its descendants."""
        return (module for _, module in self.named_modules())

    def named_children(self) -> Iterator[tuple[str, Module]]:
        """The direct children, with their names."""
        first_names = {child: name for name, child in reversed(self._modules.items())}
        return (
            (name, child)
            for name, child in self._modules.items()
            if child is not None and first_names[child] == name
        )

    def children(self) -> Iterator[Module]:
        """The direct children."""
        return (child for _, child in self.named_children())

    def _named_tensors(
        self, registry: str, prefix: str, recurse: bool, remove_duplicate: bool
    ) -> Iterator[tuple[str, Any]]:
        seen = set()
        for path, module in (
            self.named_modules(None, prefix, remove_duplicate) if recurse else [(prefix, self)]
        ):
            for name, tensor in vars(module)[registry].items():
                if tensor is not None and not (remove_duplicate and tensor.id in seen):
                    seen.add(tensor.id)
                    yield _joined(path, name), tensor

    def named_parameters(
        self, prefix: str = "", recurse: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Parameter]]:
        """The parameters, with their dotted names."""
        return self._named_tensors("_parameters", prefix, recurse, remove_duplicate)

    def parameters(self, recurse: bool = True) -> Iterator[Parameter]:
        """The parameters."""
        return (parameter for _, parameter in self.named_parameters(recurse=recurse))

    def named_buffers(
        self, prefix: str = "", recurse: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Var]]:
        """The buffers, with their dotted names."""
        return self._named_tensors("_buffers", prefix, recurse, remove_duplicate)

    def buffers(self, recurse: bool = True) -> Iterator[Var]:
        """The buffers."""
        return (buffer for _, buffer in self.named_buffers(recurse=recurse))

    def apply(self: _Self, fn: Callable[[Module], object]) -> _Self:
        """Calls `fn` on each descendant, children first, and then on this module."""
        for child in self.children():
            child.apply(fn)
        fn(self)
        return self

    # Modes and dtypes.

    def train(self: _Self, mode: bool = True) -> _Self:
        """Sets `training` here and in every descendant."""
        if not isinstance(mode, bool):
            raise ValueError(f"train: the mode must be a bool, not {mode!r}")
        self.training = mode
        for child in self.children():
            child.train(mode)
        return self

    def eval(self: _Self) -> _Self:
        """`train(False)`"""
        return self.train(False)

    def requires_grad_(self: _Self, requires_grad: bool = True) -> _Self:
        """Freezes or thaws every parameter."""
        for parameter in self.parameters():
            parameter.requires_grad_(requires_grad)
        return self

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Frees the parameters' gradients, or zeroes them."""
        for parameter in self.parameters():
            if set_to_none:
                parameter.grad = None
            else:
                parameter.zero_grad()

    def to(self: _Self, *args: Any, **kwargs: Any) -> _Self:
        """Converts the floating and complex parameters and buffers in place. Takes what `Var.to` takes."""
        probes = [
            _C.empty(0, dtype=DTYPES[name]).to(*args, **kwargs).dtype for name in ("float32", "float64")
        ]
        if probes[0] is not probes[1]:
            return self  # only a device was named
        if not (probes[0].is_floating_point or probes[0].is_complex):
            raise TypeError(f"to: a module takes a floating or complex dtype, not {probes[0]}")
        return self._convert(probes[0], lambda tensor: tensor.is_floating_point() or tensor.is_complex())

    def _convert(
        self: _Self, dtype: _types.dtype, is_chosen: Callable[[Var], bool] = Var.is_floating_point
    ) -> _Self:
        for parameter in filter(is_chosen, self.parameters()):
            parameter.data = parameter.data.to(dtype)
        converted = {buffer: buffer.to(dtype) for buffer in filter(is_chosen, self.buffers())}
        for module in self.modules():
            module._buffers.update(
                {name: converted[b] for name, b in module._buffers.items() if b in converted}
            )
        return self

    def cpu(self: _Self) -> _Self:
        """The module itself: it is always on the CPU."""
        return self

    def cuda(self: _Self, device: int | None = None) -> _Self:
        """Raises an error: tapegrad runs on the CPU alone."""
        return self.to("cuda" if device is None else device)

    # State.

    def _own_state(self) -> Iterator[tuple[str, Var]]:
        for name, tensor in itertools.chain(self._parameters.items(), self._buffers.items()):
            if tensor is not None and name not in self._non_persistent_buffers_set:
                yield name, tensor

    def state_dict(
        self, *, destination: dict[str, Any] | None = None, prefix: str = "", keep_vars: bool = False
    ) -> dict[str, Any]:
        """The parameters and persistent buffers by dotted name. They are detached, not copied."""
        state = OrderedDict() if destination is None else destination
        for name, tensor in self._own_state():
            state[prefix + name] = tensor if keep_vars else tensor.detach()
        for name, child in self._modules.items():
            if child is not None:
                child.state_dict(destination=state, prefix=f"{prefix}{name}.", keep_vars=keep_vars)
        return state

    def load_state_dict(
        self, state_dict: Mapping[str, Any], strict: bool = True, assign: bool = False
    ) -> IncompatibleKeys:
        """Copies values in, or with `assign` takes the given tensors' memory. If anything is wrong, nothing changes.

        With `strict`, the keys must be exactly this module's.
        """
        if not isinstance(state_dict, Mapping):
            raise TypeError(f"load_state_dict: expected a dict, not {type(state_dict).__name__}")
        modules = self.named_modules(remove_duplicate=False)
        targets = {
            _joined(path, name): tensor for path, module in modules for name, tensor in module._own_state()
        }
        keys = IncompatibleKeys(
            [k for k in targets if k not in state_dict], [k for k in state_dict if k not in targets]
        )
        faults = [
            f"{kind} keys: {found}"
            for kind, found in zip(("missing", "unexpected"), keys, strict=True)
            if found and strict
        ]
        pairs = {key: (target, state_dict[key]) for key, target in targets.items() if key in state_dict}
        for key, (target, value) in pairs.items():
            if not isinstance(value, Var):
                faults.append(f"{key} is {type(value).__name__}, not a tensor")
            elif value.shape != target.shape:
                faults.append(
                    f"size mismatch for {key}: {tuple(value.shape)} given, {tuple(target.shape)} needed"
                )
        if faults:
            raise RuntimeError(
                f"load_state_dict: the state does not fit {type(self).__name__}: {'; '.join(faults)}"
            )
        with NoGrad():
            for target, value in pairs.values():
                if assign:
                    target.data = value
                else:
                    target.copy_(value)
        return keys

    # Printing.

    def extra_repr(self) -> str:
        """The settings to print inside the parentheses."""
        return ""

    def __repr__(self) -> str:
        lines = self.extra_repr().splitlines() + [
            f"({name}): {child!r}" for name, child in self._modules.items()
        ]
        is_flat = len(lines) <= 1 and not self._modules
        inside = "".join(lines) if is_flat else "\n" + textwrap.indent("\n".join(lines), "  ") + "\n"
        return f"{type(self).__name__}({inside})"

    def half(self: _Self) -> _Self:
        """Converts the floating parameters and buffers to float16."""
        return self._convert(DTYPES["float16"])

    def bfloat16(self: _Self) -> _Self:
        """Converts the floating parameters and buffers to bfloat16."""
        return self._convert(DTYPES["bfloat16"])

    def float(self: _Self) -> _Self:
        """Converts the floating parameters and buffers to float32."""
        return self._convert(DTYPES["float32"])

    def double(self: _Self) -> _Self:
        """Converts the floating parameters and buffers to float64."""
        return self._convert(DTYPES["float64"])
