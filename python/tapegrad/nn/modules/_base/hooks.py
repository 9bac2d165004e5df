"""The hooks that run around a module's call, and in the backward pass through it."""

from __future__ import annotations

import functools
from collections import OrderedDict
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from .... import _C, _recording
from ...._C import Var
from ...._drawing import calls
from ...._types import RemovableHandle
from ....autograd import Function
from .claims import claims

if TYPE_CHECKING:
    from ..module import Module


class Hook(NamedTuple):
    function: Callable[..., Any]
    with_kwargs: bool = False
    always_call: bool = False


Hooks = OrderedDict[int, Hook]
_Gradients = tuple[Var | None, ...]

AROUND_CALLS = ("_forward_pre_hooks", "_forward_hooks", "_backward_pre_hooks", "_backward_hooks")
# The hooks of every module, which run before a module's own.
EVERYWHERE: dict[str, Hooks] = {registry: OrderedDict() for registry in AROUND_CALLS}


def _remove(hooks: Hooks, key: int, hook: Hook) -> None:
    if hooks.get(key) is hook:
        del hooks[key]


def add(hooks: Hooks, hook: Hook, prepend: bool = False) -> RemovableHandle:
    key = max(hooks, default=-1) + 1
    hooks[key] = hook
    hooks.move_to_end(key, last=not prepend)
    # Unlike a closure, a partial is copied with the module, so that a copy's handle removes the copy's hook.
    handle = RemovableHandle(functools.partial(_remove, hooks, key, hook))
    handle.id = key
    return handle


def call_without_module(hook: Callable[..., Any], module: Module, *args: Any) -> Any:
    return hook(*args)


class _Tap(Function):
    """Passes tensors on, and their gradients back through a function."""

    @staticmethod
    def forward(ctx: Any, on_gradients: Callable[[_Gradients], _Gradients], *tensors: Var) -> tuple[Var, ...]:
        ctx.set_materialize_grads(False)
        ctx.on_gradients = on_gradients
        return tensors

    @staticmethod
    def backward(ctx: Any, *gradients: Var | None) -> _Gradients:
        return None, *ctx.on_gradients(gradients)

    @staticmethod
    def jvp(ctx: Any, _: None, *tangents: Var | None) -> _Gradients:
        return tangents


def _tapped(values: Sequence[Any], on_gradients: Callable[[_Gradients], _Gradients]) -> list[Any] | None:
    """The values, whose gradients will go through `on_gradients` by position. None if none has a gradient."""
    count, places = len(values), [i for i, x in enumerate(values) if isinstance(x, Var) and x.requires_grad]
    if not places:
        return None

    def by_position(gradients: _Gradients) -> _Gradients:
        known = dict(zip(places, gradients, strict=True))
        changed = on_gradients(tuple(known.get(i) for i in range(count)))
        return tuple(changed[i] for i in places)

    tapped = dict(zip(places, _Tap.apply(by_position, *(values[i] for i in places)), strict=True))
    return [tapped.get(i, value) for i, value in enumerate(values)]


class _BackwardHooks:
    """The backward hooks of one call."""

    def __init__(self, module: Module, before: list[Hook], after: list[Hook]) -> None:
        self._module, self._before, self._after = module, before, after
        self._grad_output: _Gradients | None = None
        self._untapped_inputs: _Gradients | None = None

    def _run(self, hooks: list[Hook], gradients: _Gradients, *rest: _Gradients) -> _Gradients:
        for hook in hooks:
            changed = hook.function(self._module, gradients, *rest)
            if changed is not None and (
                not isinstance(changed, tuple | list) or len(changed) != len(gradients)
            ):
                raise RuntimeError(
                    f"a backward hook of {type(self._module).__name__} must return None, "
                    f"or a tuple of {len(gradients)} gradients"
                )
            gradients = gradients if changed is None else tuple(changed)
        return gradients

    def _on_outputs(self, gradients: _Gradients) -> _Gradients:
        gradients = self._run(self._before, gradients)
        if self._untapped_inputs is None:
            self._grad_output = gradients
        else:
            self._run(self._after, self._untapped_inputs, gradients)
        return gradients

    def _on_inputs(self, gradients: _Gradients) -> _Gradients:
        grad_output, self._grad_output = self._grad_output, None
        # Without one, the gradient came some other way than through the results, as a second derivative's does.
        return gradients if grad_output is None else self._run(self._after, gradients, grad_output)

    def forward(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        tapped = _tapped(args, self._on_inputs) if self._after else None
        if tapped is None:
            self._untapped_inputs = (None,) * len(args)
            return self._module.forward(*args, **kwargs)
        copies = [(x, copy, copy._version) for x, copy in zip(args, tapped, strict=True) if copy is not x]
        output = self._module.forward(*tapped, **kwargs)
        for original, copy, version in copies:
            if copy._version != version:  # the module works in place, which its caller has to see
                original.copy_(copy)
        return output

    def tap_output(self, output: Any) -> Any:
        tapped = _tapped(output if isinstance(output, tuple) else (output,), self._on_outputs)
        if tapped is None or not isinstance(output, tuple):
            return output if tapped is None else tapped[0]
        return type(output)(*tapped) if hasattr(output, "_fields") else tuple(tapped)


def call(module: Module, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """A call that has more to do than `forward`."""
    claims.check_call(module)
    starts = calls.open_tapes() if calls.OPEN else []
    if any(EVERYWHERE.values()) or any(getattr(module, registry) for registry in AROUND_CALLS):
        output = _call_with_hooks(module, args, kwargs)
    else:
        output = module.forward(*args, **kwargs)
    calls.note(module, args, starts)
    return output


def _call_with_hooks(module: Module, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    before, waiting, before_backward, after_backward = (
        [*EVERYWHERE[registry].values(), *getattr(module, registry).values()] for registry in AROUND_CALLS
    )
    _recording.refuse("runs a module's Python hook")
    is_tapped = (before_backward or after_backward) and _C.is_recording()
    backward = _BackwardHooks(module, before_backward, after_backward) if is_tapped else None
    output = None

    def run(hook: Hook, *rest: Any) -> Any:
        return (
            hook.function(module, args, kwargs, *rest)
            if hook.with_kwargs
            else hook.function(module, args, *rest)
        )

    try:
        for hook in before:
            changed = run(hook)
            if changed is not None and hook.with_kwargs:
                args, kwargs = changed
            elif changed is not None:
                args = changed if isinstance(changed, tuple) else (changed,)
        output = module.forward(*args, **kwargs) if backward is None else backward.forward(args, kwargs)
        while waiting:
            changed = run(waiting.pop(0), output)
            output = output if changed is None else changed
        return output if backward is None else backward.tap_output(output)
    finally:
        for hook in waiting:
            if hook.always_call:
                run(hook, output)
