"""The base class of all modules."""

from __future__ import annotations

import textwrap
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any, TypeVar

from ... import _signatures
from ..._C import Var
from ..._drawing.calls import OPEN as _OPEN_TAPES
from ...utils import _assignments
from ..parameter import Buffer, Parameter
from ._base import hooks as _hooks
from ._base.claims import claims
from ._base.conversion import Convertible
from ._base.members import Members
from ._base.registering import (
    WithHooks,
    register_module_forward_hook,
    register_module_forward_pre_hook,
    register_module_full_backward_hook,
    register_module_full_backward_pre_hook,
)
from ._base.state import WithState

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


def _watches_members(kind: type) -> bool:
    """Whether the class has its own `__getattr__`, which under `tapegrad run` must see each read of a member."""
    hook = getattr(kind, "__getattr__", None)
    if hook is None or not hasattr(Module, "__getattr__"):
        return False
    return not getattr(hook, "__module__", "").startswith("tapegrad.")


def _joined(prefix: str, name: str) -> str:
    return f"{prefix}.{name}" if prefix else name


class Module(WithHooks, WithState, Convertible):
    """A part of a model. Subclass it, assign parameters and other modules as attributes, and write `forward`.

    Call `super().__init__()` first. The module then keeps track of each `Parameter` and `Module` that you assign, so
    that `parameters`, `state_dict`, `to` and `eval` reach them all. It does not look inside a plain list or dict;
    use `ModuleList` or `ModuleDict`. Run it as `model(x)`, which calls `forward` and any hooks.

    >>> class Perceptron(nn.Module):
    ...     def __init__(self):
    ...         super().__init__()
    ...         self.hidden = nn.Linear(4, 8)
    ...         self.out = nn.Linear(8, 2)
    ...
    ...     def forward(self, x):
    ...         return self.out(self.hidden(x).relu())
    >>> model = Perceptron()
    >>> model(tapegrad.ones(5, 4)).shape
    tapegrad.Size([5, 2])
    >>> [name for name, _ in model.named_parameters()]
    ['hidden.weight', 'hidden.bias', 'out.weight', 'out.bias']
    """

    __signature__ = _signatures.BriefConstructor()

    training: bool
    _parameters: dict[str, Parameter | None]
    _buffers: dict[str, Var | None]
    _modules: dict[str, Module | None]
    _non_persistent_buffers_set: set[str]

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
        """What a call computes. Write it in a subclass, and call the module itself, so that its hooks run."""
        raise NotImplementedError(f"{type(self).__name__} has no forward method")

    forward: Callable[..., Any] = _lacks_forward

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if self._may_have_hooks or _OPEN_TAPES:
            return _hooks.call(self, args, kwargs)
        return self.forward(*args, **kwargs)

    def _claimed(self, dicts: Iterable[object]) -> AbstractContextManager[None]:
        return claims.of(self, dicts)

    # Members.

    def _registry(self, registry: str) -> Members[Any]:
        """One of the three dicts, ready for a write. Programs put others in its place through `__dict__`."""
        members = vars(self)[registry]
        if not isinstance(members, Members):
            members = vars(self)[registry] = Members(members)
        if not _watches_members(type(self)):
            members.join(self)
        elif members.has_owner(self):
            members.leave(self)
        return members

    def _join_registries(self) -> None:
        for registry in _REGISTRIES:
            if registry in vars(self):
                self._registry(registry)

    def _register(self, registry: str, name: str, member: Any) -> None:
        if registry not in vars(self):
            raise AttributeError(f"cannot assign {name!r} before Module.__init__() is called")
        if not isinstance(name, str) or not name or "." in name:
            raise KeyError(f"a member's name must be text without dots, not {name!r}")
        members = self._registry(registry)
        if name not in members and (name in vars(self) or hasattr(self, name)):
            raise KeyError(f"{type(self).__name__} already has an attribute {name!r}")
        kind = _KINDS[registry]
        if member is not None and not isinstance(member, kind):
            found = (
                f"the class {member.__name__} itself" if isinstance(member, type) else type(member).__name__
            )
            raise TypeError(f"cannot assign {found} as {name!r}: expected a {kind.__name__} or None")
        members[name] = member

    def register_parameter(self, name: str, param: Parameter | None) -> None:
        """Adds a parameter. None keeps the name, and is left out of `parameters` and `state_dict`."""
        self._register("_parameters", name, param)

    def register_buffer(self, name: str, tensor: Var | None, persistent: bool = True) -> None:
        """Adds a tensor that is converted with the module, and saved with it if persistent, but not trained.

        Use it for masks, tables and running statistics. A tensor that is merely assigned would be left behind by `to`.

        >>> module = nn.Module()
        >>> module.register_buffer("mask", tapegrad.ones(2))
        >>> module.mask, list(module.state_dict()), list(module.parameters())
        (tensor([1., 1.]), ['mask'], [])
        """
        self._register("_buffers", name, tensor)
        self._set_persistent(name, persistent)

    def _set_persistent(self, name: str, persistent: bool) -> None:
        if persistent:
            self._non_persistent_buffers_set.discard(name)
        else:
            self._non_persistent_buffers_set.add(name)

    def add_module(self, name: str, module: Module | None) -> None:
        """Adds a child."""
        self._register("_modules", name, module)

    register_module = add_module

    def __setattr__(self, name: str, value: Any) -> None:
        attributes = vars(self)
        current = None
        if name in attributes or _watches_members(type(self)):  # otherwise every member is also an attribute
            for registry in _REGISTRIES:
                if name in attributes.get(registry, ()):
                    current = registry
            if current or name in attributes:
                _assignments.note(self, name, (attributes[current] if current else attributes)[name])
        if isinstance(value, _MEMBER_TYPES):
            registry = next(home for home, kind in _KINDS.items() if isinstance(value, kind))
            if registry not in attributes:
                raise AttributeError(f"cannot assign {name!r} before Module.__init__() is called")
            if (
                registry != "_modules"
                and isinstance(getattr(type(self), name, None), property)
                and hasattr(self, name)
            ):
                raise KeyError(
                    f"{type(self).__name__}.{name} is a property, which would hide a member of that name; "
                    "assign a plain tensor, or remove its parametrization"
                )
            if current != registry and (current or name in attributes):
                delattr(self, name)
            self._registry(registry)[name] = value
            if isinstance(value, Buffer):
                self._set_persistent(name, value.persistent)
            elif isinstance(value, Parameter) and type(self).register_parameter is not _REGISTER_PARAMETER:
                self.register_parameter(name, value)  # whoever overrides or patches it means to see this too
        elif current is not None:
            self._register(current, name, value)
        elif name in _REGISTRIES:
            if name in attributes:
                self._registry(name).leave(self)
            attributes[name] = value
            self._registry(name)
        elif name in _hooks.AROUND_CALLS:
            attributes.update({name: value}, _may_have_hooks=True)
        else:
            super().__setattr__(name, value)
            if name in ("__dict__", "__class__"):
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
        """The parameters, with their dotted names.

        Each is a pair (name, parameter), and the name is the path of attributes that leads to it.

        >>> model = nn.Sequential(nn.Linear(4, 3), nn.ReLU(), nn.Linear(3, 1, bias=False))
        >>> {name: tuple(p.shape) for name, p in model.named_parameters()}
        {'0.weight': (3, 4), '0.bias': (3,), '2.weight': (1, 3)}
        """
        return self._named_tensors("_parameters", prefix, recurse, remove_duplicate)

    def parameters(self, recurse: bool = True) -> Iterator[Parameter]:
        """Goes through the parameters of this module and, with `recurse`, of all those inside it.

        It is what an optimizer takes. A parameter that two layers share comes once.

        >>> sum(p.numel() for p in nn.Linear(4, 3).parameters())  # 12 weights and 3 biases
        15
        """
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
        """Calls `fn` on each descendant, children first, and then on this module.

        It returns this module. Its usual job is to set the starting weights.

        >>> def clear_bias(module):
        ...     if isinstance(module, nn.Linear):
        ...         nn.init.zeros_(module.bias)
        >>> model = nn.Sequential(nn.Linear(4, 2), nn.ReLU()).apply(clear_bias)
        >>> model[0].bias.tolist()
        [0.0, 0.0]
        """
        for child in self.children():
            child.apply(fn)
        fn(self)
        return self

    # Modes.

    def train(self: _Self, mode: bool = True) -> _Self:
        """Sets `training` here and in every descendant.

        It trains nothing: it only tells layers such as `Dropout` and `BatchNorm2d` how to behave. A new module starts in
        this mode, so you need it after `eval()`. It returns the module.

        >>> model = nn.Sequential(nn.Dropout()).eval()
        >>> model[0].training, model.train()[0].training
        (False, True)
        """
        if not isinstance(mode, bool):
            raise ValueError(f"train: the mode must be a bool, not {mode!r}")
        self.training = mode
        for child in self.children():
            child.train(mode)
        return self

    def eval(self: _Self) -> _Self:
        """Turns dropout off, and makes batch norm use its running statistics. It is `train(False)`.

        Ops are still recorded for `backward`, so evaluate under `tapegrad.no_grad()` too. It returns the module.

        >>> model = nn.Sequential(nn.Linear(2, 2), nn.Dropout()).eval()
        >>> x = tapegrad.ones(2)
        >>> tapegrad.equal(model(x), model(x)), model(x).requires_grad
        (True, True)
        """
        return self.train(False)

    def requires_grad_(self: _Self, requires_grad: bool = True) -> _Self:
        """Freezes or thaws every parameter.

        A frozen parameter gets no `.grad`, and an optimizer skips those that have none. Gradients still flow through it.

        >>> model = nn.Sequential(nn.Linear(4, 3), nn.Linear(3, 1))
        >>> frozen = model[0].requires_grad_(False)
        >>> [name for name, p in model.named_parameters() if p.requires_grad]
        ['1.weight', '1.bias']
        """
        for parameter in self.parameters():
            parameter.requires_grad_(requires_grad)
        return self

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Frees the parameters' gradients, or zeroes them.

        `backward` adds to `.grad`, so call this, or the optimizer's, once in each step.

        >>> layer = nn.Linear(2, 1)
        >>> layer(tapegrad.ones(2)).backward()
        >>> layer.zero_grad()
        >>> layer.weight.grad is None
        True
        """
        for parameter in self.parameters():
            if set_to_none:
                parameter.grad = None
            else:
                parameter.zero_grad()

    def compile(self, *args: Any, **kwargs: Any) -> None:
        """Does nothing: there is no compiler, and its options change no result."""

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


_REGISTER_PARAMETER = Module.register_parameter
# What each registry holds. A tensor goes to the first that fits.
_KINDS: dict[str, type] = {"_parameters": Parameter, "_buffers": Var, "_modules": Module}
# Assigning one of these makes it a member.
_MEMBER_TYPES = (Parameter, Module, Buffer)
