"""Adding hooks to the calls of one module, or of all."""

from collections.abc import Callable
from typing import Any

from ...._types import RemovableHandle
from . import hooks as _hooks
from .hooks import Hook, Hooks


class WithHooks:
    """The part of `Module` that takes the hooks for its calls. hooks.py runs them."""

    _forward_pre_hooks: Hooks
    _forward_hooks: Hooks
    _backward_pre_hooks: Hooks
    _backward_hooks: Hooks
    # The one test that a call makes. It is set on a module that gets a hook, and on the class for global ones.
    _may_have_hooks = False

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

        It returns a handle, whose `remove()` takes the hook off again.

        >>> model = nn.Sequential(nn.Linear(4, 3), nn.Linear(3, 1))
        >>> handle = model[0].register_forward_hook(lambda module, args, output: print(output.shape))
        >>> y = model(tapegrad.ones(5, 4))
        tapegrad.Size([5, 3])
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


def _register_everywhere(registry: str, hook: Hook) -> RemovableHandle:
    handle = _hooks.add(_hooks.EVERYWHERE[registry], hook)

    def remove() -> None:
        handle.remove()
        WithHooks._may_have_hooks = any(_hooks.EVERYWHERE.values())

    WithHooks._may_have_hooks = True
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
