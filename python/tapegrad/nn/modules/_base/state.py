"""A module's state dict: making one, and loading one."""

from __future__ import annotations

import functools
import itertools
import warnings
from collections import OrderedDict
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from ...._C import NoGrad, Var
from ...._types import RemovableHandle
from ...parameter import Parameter
from . import hooks as _hooks
from .hooks import Hook, Hooks

if TYPE_CHECKING:
    from ..module import Module
else:
    Module = Any  # for `typing.get_type_hints`; that module imports this one

_EXTRA_STATE = "_extra_state"


class IncompatibleKeys(NamedTuple):
    """The names that the state lacked, and those that the module has no place for."""

    missing_keys: list[str]
    unexpected_keys: list[str]

    def __repr__(self) -> str:
        if not self.missing_keys and not self.unexpected_keys:
            return "<All keys matched successfully>"
        return f"IncompatibleKeys(missing_keys={self.missing_keys}, unexpected_keys={self.unexpected_keys})"


def _overrides(module: WithState, method: str) -> bool:
    return getattr(type(module), method) is not getattr(WithState, method)


def _load(target: Var, value: Var, assign: bool) -> None:
    if assign:
        target.data = value
        return
    if target.is_meta and not value.is_meta:
        warnings.warn(
            "load_state_dict: copying into a meta tensor does nothing; pass assign=True, or call to_empty() first",
            stacklevel=2,
        )
    with NoGrad():
        target.copy_(value)


class WithState:
    """The part of `Module` that makes and loads state dicts."""

    _parameters: dict[str, Parameter | None]
    _buffers: dict[str, Var | None]
    _modules: dict[str, Module | None]
    _non_persistent_buffers_set: set[str]
    _state_dict_pre_hooks: Hooks
    _state_dict_hooks: Hooks
    _load_state_dict_pre_hooks: Hooks
    _load_state_dict_post_hooks: Hooks
    # Names that a loaded state may lack, because older files do.
    _optional_state: tuple[str, ...] = ()
    # A class whose state has changed its form raises this, and `_load_from_state_dict` reads it in `local_metadata`.
    _version = 1

    if TYPE_CHECKING:

        def modules(self) -> Iterator[Module]: ...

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
        """The parameters and persistent buffers by dotted name. They are detached, not copied.

        Give it to `tapegrad.save`. Its tensors change as training goes on, so to keep the best epoch's in memory, take a
        `copy.deepcopy` of it.

        >>> list(nn.BatchNorm1d(3).state_dict())
        ['weight', 'bias', 'running_mean', 'running_var', 'num_batches_tracked']
        """
        state = OrderedDict() if destination is None else destination
        if self._version != 1 and hasattr(state, "__dict__"):
            vars(state).setdefault("_metadata", {})[prefix[:-1]] = {"version": self._version}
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
            elif value.shape == (1,) and target.ndim == 0:  # old files have no 0-d tensors
                write(functools.partial(_load, target, value[0], assign))
            elif value.shape != target.shape:
                error_msgs.append(
                    f"size mismatch for {key}: {tuple(value.shape)} given, {tuple(target.shape)} needed"
                )
            elif value.is_meta and not (assign or target.is_meta):
                error_msgs.append(f"{key} is a meta tensor, which has no values to copy")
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
        local_metadata = {**settings["metadata"].get(prefix[:-1], {}), **settings}
        del local_metadata["metadata"]
        self._load_from_state_dict(state, prefix, local_metadata, True, *keys, faults)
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

        It returns the names that the dict lacked, and those that the module has no place for.

        >>> layer = nn.Linear(2, 1)
        >>> layer.load_state_dict({"weight": tapegrad.ones(1, 2)}, strict=False).missing_keys
        ['bias']
        >>> layer.weight.tolist()
        [[1.0, 1.0]]
        """
        if not isinstance(state_dict, Mapping):
            raise TypeError(f"load_state_dict: expected a dict, not {type(state_dict).__name__}")
        keys = IncompatibleKeys([], [])
        faults: list[str] = []
        writes: list[Callable[[], None]] = []
        settings: dict[str, Any] = {
            "assign_to_params_buffers": assign,
            "metadata": getattr(state_dict, "_metadata", None) or {},
        }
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
