"""The base class of all modules."""

from __future__ import annotations

import builtins
import functools
import itertools
import textwrap
from collections import OrderedDict
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from ... import _C, _sharing, _types
from ..._C import NoGrad, Var
from ..._types import DTYPES, RemovableHandle
from ..parameter import Buffer, Parameter
from . import _hooks
from ._hooks import Hook, Hooks
from ._members import Members

__all__ = [
    "Module",
    "register_module_forward_hook",
    "register_module_forward_pre_hook",
    "register_module_full_backward_hook",
    "register_module_full_backward_pre_hook",
]

_Self = TypeVar("_Self", bound="Module")
_REGISTRIES = ("_parameters", "_buffers", "_modules")
_HOOK_REGISTRIES = (
    *_hooks.AROUND_CALLS,
    "_state_dict_pre_hooks",
    "_state_dict_hooks",
    "_load_state_dict_pre_hooks",
    "_load_state_dict_post_hooks",
)
_EXTRA_STATE = "_extra_state"


class IncompatibleKeys(NamedTuple):
    missing_keys: list[str]
    unexpected_keys: list[str]

    def __repr__(self) -> str:
        if not self.missing_keys and not self.unexpected_keys:
            return "<All keys matched successfully>"
        return f"IncompatibleKeys(missing_keys={self.missing_keys}, unexpected_keys={self.unexpected_keys})"


def _joined(prefix: str, name: str) -> str:
    return f"{prefix}.{name}" if prefix else name


def _overrides(module: Module, method: str) -> bool:
    return getattr(type(module), method) is not getattr(Module, method)


def _load(target: Var, value: Var, assign: bool) -> None:
    if assign:
        target.data = value
        return
    with NoGrad():
        target.copy_(value)


def _register_everywhere(registry: str, hook: Hook) -> RemovableHandle:
    handle = _hooks.add(_hooks.EVERYWHERE[registry], hook)

    def remove() -> None:
        handle.remove()
        Module._may_have_hooks = any(_hooks.EVERYWHERE.values())

    Module._may_have_hooks = True
    return RemovableHandle(remove)


def register_module_forward_pre_hook(hook: Callable[..., Any]) -> RemovableHandle:
    """`Module.register_forward_pre_hook` for every module."""
    return _register_everywhere("_forward_pre_hooks", Hook(hook))


def register_module_forward_hook(
    hook: Callable[..., Any], *, with_kwargs: bool = False, always_call: bool = False
) -> RemovableHandle:
    """`Module.register_forward_hook` for every module."""
    return _register_everywhere("_forward_hooks", Hook(hook, with_kwargs, always_call))


def register_module_full_backward_pre_hook(hook: Callable[..., Any]) -> RemovableHandle:
    """`Module.register_full_backward_pre_hook` for every module."""
    return _register_everywhere("_backward_pre_hooks", Hook(hook))


def register_module_full_backward_hook(hook: Callable[..., Any]) -> RemovableHandle:
    """`Module.register_full_backward_hook` for every module."""
    return _register_everywhere("_backward_hooks", Hook(hook))


class Module:
    """A part of a model. Subclass it, assign parameters and other modules as attributes, and write `forward`."""

    training: bool
    _parameters: dict[str, Parameter | None]
    _buffers: dict[str, Var | None]
    _modules: dict[str, Module | None]
    _non_persistent_buffers_set: set[str]
    _forward_pre_hooks: Hooks
    _forward_hooks: Hooks
    _backward_pre_hooks: Hooks
    _backward_hooks: Hooks
    _state_dict_pre_hooks: Hooks
    _state_dict_hooks: Hooks
    _load_state_dict_pre_hooks: Hooks
    _load_state_dict_post_hooks: Hooks
    # Names that a loaded state may lack, because older files do.
    _optional_state: tuple[str, ...] = ()
    # The one test that a call makes. It is set on a module that gets a hook, and on the class for global ones.
    _may_have_hooks = False

    def __init__(self) -> None:
        vars(self).update(
            {registry: Members() for registry in _REGISTRIES},
            training=True,
            _non_persistent_buffers_set=set(),
            **{registry: OrderedDict() for registry in _HOOK_REGISTRIES},
        )
        self._join_registries()

    # Calling.

    def _lacks_forward(self, *args: Any, **kwargs: Any) -> Any:
        raise NotImplementedError(f"{type(self).__name__} has no forward method")

    forward: Callable[..., Any] = _lacks_forward

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if self._may_have_hooks:
            return _hooks.call(self, args, kwargs)
        return self.forward(*args, **kwargs)

    def _hook_calls(self, hooks: Hooks, hook: Hook, prepend: bool) -> RemovableHandle:
        self._may_have_hooks = True
        return _hooks.add(hooks, hook, prepend)

    def register_forward_pre_hook(
        self, hook: Callable[..., Any], *, prepend: bool = False, with_kwargs: bool = False
    ) -> RemovableHandle:
        """Calls `hook(module, args)` before `forward`. What it returns, if not None, replaces the arguments.

        With `with_kwargs` it is `hook(module, args, kwargs)`, and returns both.
        """
        return self._hook_calls(self._forward_pre_hooks, Hook(hook, with_kwargs), prepend)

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
        return self._hook_calls(self._forward_hooks, Hook(hook, with_kwargs, always_call), prepend)

    def register_full_backward_pre_hook(
        self, hook: Callable[..., Any], prepend: bool = False
    ) -> RemovableHandle:
        """Calls `hook(module, grad_output)` when the results' gradients arrive. It may return others in their place."""
        return self._hook_calls(self._backward_pre_hooks, Hook(hook), prepend)

    def register_full_backward_hook(self, hook: Callable[..., Any], prepend: bool = False) -> RemovableHandle:
        """Calls `hook(module, grad_input, grad_output)` once the positional arguments' gradients are known.

        Both are tuples, with None for what has no gradient. It may return another `grad_input`.
        """
        return self._hook_calls(self._backward_hooks, Hook(hook), prepend)

    register_backward_hook = register_full_backward_hook

    # Members.

    def _registry(self, registry: str) -> Members[Any]:
        """One of the three dicts, ready for a write. Programs put others in its place through `__dict__`."""
        members = vars(self)[registry]
        if not isinstance(members, Members):
            members = vars(self)[registry] = Members(members)
        members.join(self)
        return members

    def _join_registries(self) -> None:
        for registry in _REGISTRIES:
            if registry in vars(self):
                self._registry(registry)

    def _register(self, registry: str, name: str, member: Any, kind: builtins.type) -> None:
        if registry not in vars(self):
            raise AttributeError(f"cannot assign {name!r} before Module.__init__() is called")
        if not isinstance(name, str) or not name or "." in name:
            raise KeyError(f"a member's name must be text without dots, not {name!r}")
        members = self._registry(registry)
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
        self._set_persistent(name, persistent)

    def _set_persistent(self, name: str, persistent: bool) -> None:
        if persistent:
            self._non_persistent_buffers_set.discard(name)
        else:
            self._non_persistent_buffers_set.add(name)

    def add_module(self, name: str, module: Module | None) -> None:
        """Adds a child."""
        self._register("_modules", name, module, Module)

    register_module = add_module

    def __setattr__(self, name: str, value: Any) -> None:
        attributes = vars(self)
        current = None
        if name in attributes:  # every member is also an attribute
            for registry in _REGISTRIES:
                if name in attributes.get(registry, ()):
                    current = registry
        if isinstance(value, _MEMBER_TYPES):
            registry = (
                "_parameters"
                if isinstance(value, Parameter)
                else "_modules"
                if isinstance(value, Module)
                else "_buffers"
            )
            if registry not in attributes:
                raise AttributeError(f"cannot assign {name!r} before Module.__init__() is called")
            if current != registry and name in attributes:
                delattr(self, name)
            self._registry(registry)[name] = value
            if isinstance(value, Buffer):
                self._set_persistent(name, value.persistent)
        elif current == "_buffers":
            self._register(current, name, value, Var)
        elif current is not None:
            self._register(current, name, value, Parameter if current == "_parameters" else Module)
        elif name in _REGISTRIES:
            if name in attributes:
                self._registry(name).leave(self)
            attributes[name] = value
            self._registry(name)
        elif name in _hooks.AROUND_CALLS:
            attributes.update({name: value}, _may_have_hooks=True)
        else:
            super().__setattr__(name, value)
            if name == "__dict__":
                self._join_registries()

    def __delattr__(self, name: str) -> None:
        for registry in _REGISTRIES:
            if name in vars(self).get(registry, ()):
                del self._registry(registry)[name]
                self._non_persistent_buffers_set.discard(name)
                return
        super().__delattr__(name)

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update({registry: OrderedDict() for registry in _HOOK_REGISTRIES}, **state)
        self._join_registries()

    def get_submodule(self, target: str) -> Module:
        """The descendant with this dotted name; the module itself for ''."""
        module = self
        for name in filter(None, target.split(".")):
            child = module._modules.get(name) if name in module._modules else getattr(module, name, None)
            if not isinstance(child, Module):
                raise AttributeError(f"{type(module).__name__} has no child {name!r}")
            module = child
        return module

    def set_submodule(self, target: str, module: Module, strict: bool = False) -> None:
        """Puts a module under this dotted name. With `strict`, it must replace one."""
        path, _, name = target.rpartition(".")
        if not name:
            raise ValueError(f"set_submodule: expected a child's dotted name, not {target!r}")
        if strict:
            self.get_submodule(target)
        self.get_submodule(path).add_module(name, module)

    def _member(self, registry: str, target: str) -> Any:
        path, _, name = target.rpartition(".")
        owner = self.get_submodule(path)
        member = vars(owner)[registry].get(name)
        if member is None:
            raise AttributeError(f"{type(owner).__name__} has no {registry.strip('_s')} {name!r}")
        return member

    def get_parameter(self, target: str) -> Parameter:
        """The parameter with this dotted name."""
        parameter: Parameter = self._member("_parameters", target)
        return parameter

    def get_buffer(self, target: str) -> Var:
        """The buffer with this dotted name."""
        buffer: Var = self._member("_buffers", target)
        return buffer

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

    def modules(self, remove_duplicate: bool = True) -> Iterator[Module]:
        """This module and all its descendants."""
        return (module for _, module in self.named_modules(remove_duplicate=remove_duplicate))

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

    def _apply(self: _Self, fn: Callable[[Var], Var], recurse: bool = True) -> _Self:
        """Replaces each buffer, and each parameter's data, by `fn` of it. Every conversion comes through here."""
        for child in self.children() if recurse else ():
            child._apply(fn)
        for parameter in self._parameters.values():
            if parameter is not None:
                with NoGrad():
                    data = fn(parameter)
                if data is not parameter:
                    parameter.data = data
        self._registry("_buffers").update(
            {name: fn(buffer) for name, buffer in self._buffers.items() if buffer is not None}
        )
        return self

    def to(self: _Self, *args: Any, memory_format: object = None, **kwargs: Any) -> _Self:
        """Converts the floating and complex parameters and buffers in place. Takes what `Var.to` takes.

        Weights keep their layout whatever `memory_format` says, which changes no result.
        """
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
        converted = functools.cache(lambda tensor: tensor.to(dtype))  # a shared buffer stays shared
        buffers = set(self.buffers())
        return self._apply(lambda x: x if not is_chosen(x) else converted(x) if x in buffers else x.to(dtype))

    def to_empty(self: _Self, *, device: str | _types.device | None, recurse: bool = True) -> _Self:
        """`to(device)`. PyTorch leaves the values unspecified; here they stay."""
        return self.to(device)

    def share_memory(self: _Self) -> _Self:
        """Moves the parameters and buffers to memory that child processes share."""
        return self._apply(_sharing.share_memory_)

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

    def get_extra_state(self) -> Any:
        """Override this and `set_extra_state` to keep something that is not a tensor in the `state_dict`."""
        raise RuntimeError(f"{type(self).__name__} does not override get_extra_state")

    def set_extra_state(self, state: Any) -> None:
        """Takes back what `get_extra_state` gave."""
        raise RuntimeError(f"{type(self).__name__} does not override set_extra_state")

    def register_state_dict_pre_hook(self, hook: Callable[..., Any]) -> RemovableHandle:
        """Calls `hook(module, prefix, keep_vars)` before the module's state is read."""
        return _hooks.add(self._state_dict_pre_hooks, Hook(hook))

    def register_state_dict_post_hook(self, hook: Callable[..., Any]) -> RemovableHandle:
        """Calls `hook(module, state_dict, prefix, local_metadata)`, which may change the dict, after it is filled."""
        return _hooks.add(self._state_dict_hooks, Hook(hook))

    _register_state_dict_hook = register_state_dict_post_hook

    def register_load_state_dict_pre_hook(self, hook: Callable[..., Any]) -> RemovableHandle:
        """Calls `hook(module, *arguments of _load_from_state_dict)` before the module is loaded."""
        return _hooks.add(self._load_state_dict_pre_hooks, Hook(hook))

    def _register_load_state_dict_pre_hook(
        self, hook: Callable[..., Any], with_module: bool = False
    ) -> RemovableHandle:
        return self.register_load_state_dict_pre_hook(
            hook if with_module else functools.partial(_hooks.call_without_module, hook)
        )

    def register_load_state_dict_post_hook(self, hook: Callable[..., Any]) -> RemovableHandle:
        """Calls `hook(module, incompatible_keys)`, which may change the two lists, after the module is loaded."""
        return _hooks.add(self._load_state_dict_post_hooks, Hook(hook))

    def _save_to_state_dict(self, destination: dict[str, Any], prefix: str, keep_vars: bool) -> None:
        """Adds this module's own entries. Subclasses may override it."""
        for name, tensor in self._own_state():
            destination[prefix + name] = tensor if keep_vars else tensor.detach()
        if _overrides(self, "get_extra_state"):
            destination[prefix + _EXTRA_STATE] = self.get_extra_state()

    def state_dict(
        self, destination: dict[str, Any] | None = None, prefix: str = "", keep_vars: bool = False
    ) -> dict[str, Any]:
        """The parameters and persistent buffers by dotted name. They are detached, not copied."""
        state = OrderedDict() if destination is None else destination
        for hook in list(self._state_dict_pre_hooks.values()):
            hook.function(self, prefix, keep_vars)
        self._save_to_state_dict(state, prefix, keep_vars)
        for name, child in self._modules.items():
            if child is not None:
                child.state_dict(destination=state, prefix=f"{prefix}{name}.", keep_vars=keep_vars)
        for hook in list(self._state_dict_hooks.values()):
            changed = hook.function(self, state, prefix, {})
            state = state if changed is None else changed
        return state

    def _load_from_state_dict(
        self,
        state_dict: dict[str, Any],
        prefix: str,
        local_metadata: dict[str, Any],
        strict: bool,
        missing_keys: list[str],
        unexpected_keys: list[str],
        error_msgs: list[str],
    ) -> None:
        """Loads this module's own entries, and adds what is wrong to the three lists. Subclasses may override it."""
        for hook in list(self._load_state_dict_pre_hooks.values()):
            hook.function(
                self, state_dict, prefix, local_metadata, strict, missing_keys, unexpected_keys, error_msgs
            )
        assign = local_metadata.get("assign_to_params_buffers", False)
        write = local_metadata.get("write", lambda action: action())
        own: dict[str, Var | None] = {prefix + name: tensor for name, tensor in self._own_state()}
        if _overrides(self, "set_extra_state"):
            own[prefix + _EXTRA_STATE] = None
        for key, target in own.items():
            value = state_dict.get(key)
            if key not in state_dict:
                is_required = strict and key.removeprefix(prefix) not in self._optional_state
                missing_keys += [key] if is_required else []
            elif target is None:
                write(functools.partial(self.set_extra_state, value))
            elif not isinstance(value, Var):
                error_msgs.append(f"{key} is {type(value).__name__}, not a tensor")
            elif value.shape != target.shape:
                error_msgs.append(
                    f"size mismatch for {key}: {tuple(value.shape)} given, {tuple(target.shape)} needed"
                )
            else:
                write(functools.partial(_load, target, value, assign))
        for key in state_dict if strict else ():
            child, dot, _ = str(key).removeprefix(prefix).partition(".")
            if (
                str(key).startswith(prefix)
                and key not in own
                and not (dot and self._modules.get(child) is not None)
            ):
                unexpected_keys.append(key)

    def _load_tree(
        self,
        state: dict[str, Any],
        prefix: str,
        settings: dict[str, Any],
        keys: IncompatibleKeys,
        faults: list[str],
    ) -> None:
        self._load_from_state_dict(state, prefix, dict(settings), True, *keys, faults)
        for name, child in self._modules.items():
            if child is not None:
                start = f"{prefix}{name}."
                part = {key: value for key, value in state.items() if str(key).startswith(start)}
                child._load_tree(part, start, settings, keys, faults)
        for hook in list(self._load_state_dict_post_hooks.values()):
            hook.function(self, keys)

    def load_state_dict(
        self, state_dict: Mapping[str, Any], strict: bool = True, assign: bool = False
    ) -> IncompatibleKeys:
        """Copies values in, or with `assign` takes the given tensors' memory. With `strict`, the keys must match.

        If anything is wrong, nothing changes, unless a module has a post-hook or its own `_load_from_state_dict`:
        those expect each value to be in place as soon as it is read.
        """
        if not isinstance(state_dict, Mapping):
            raise TypeError(f"load_state_dict: expected a dict, not {type(state_dict).__name__}")
        keys = IncompatibleKeys([], [])
        faults: list[str] = []
        writes: list[Callable[[], None]] = []
        settings: dict[str, Any] = {"assign_to_params_buffers": assign}
        if not any(
            m._load_state_dict_post_hooks or _overrides(m, "_load_from_state_dict") for m in self.modules()
        ):
            settings["write"] = writes.append
        self._load_tree(dict(state_dict), "", settings, keys, faults)
        faults[:0] = [
            f"{kind} key(s) in state_dict: {found}"
            for kind, found in zip(("Missing", "Unexpected"), keys, strict=True)
            if found and strict
        ]
        if faults:
            raise RuntimeError(
                f"load_state_dict: the state does not fit {type(self).__name__}: {'; '.join(faults)}"
            )
        for write in writes:
            write()
        return keys

    # Printing.

    def extra_repr(self) -> str:
        """The settings to print inside the parentheses."""
        return ""

    def _get_name(self) -> str:
        return type(self).__name__

    def _child_lines(self) -> list[str]:
        return [f"({name}): {child!r}" for name, child in self._modules.items()]

    def __repr__(self) -> str:
        lines = self.extra_repr().splitlines() + self._child_lines()
        is_flat = len(lines) <= 1 and not self._modules
        inside = "".join(lines) if is_flat else "\n" + textwrap.indent("\n".join(lines), "  ") + "\n"
        return f"{self._get_name()}({inside})"

    # These come last, since their names hide built-in ones.

    def compile(self, *args: Any, **kwargs: Any) -> None:
        """Does nothing: there is no compiler, and its options change no result."""

    def type(self: _Self, dst_type: Any) -> _Self:
        """Converts every parameter and buffer, integer ones too, to a dtype or a type such as `FloatTensor`."""
        return self._convert(_C.empty(0).type(dst_type).dtype, lambda _: True)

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


_MEMBER_TYPES = (Parameter, Module, Buffer)
