"""Trading time for memory: run a function again in the backward pass, instead of keeping its activations."""

import functools
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from .. import _C, _overriding, _tree
from .._autocast import current_modes, in_modes
from .._C import Var
from .._tensor.sparse import is_dense
from . import _assignments

__all__ = ["checkpoint", "checkpoint_sequential"]

_Scope = AbstractContextManager[Any]


class _Argument:
    """What the function could tell about a tensor, beside its value: where else it is passed, its class and
    attributes, and which parameter it is."""

    def __init__(self, position: int, tensor: Var) -> None:
        self.position, self._class, self._attributes = position, type(tensor), dict(vars(tensor))
        self._itself = tensor if type(tensor) is not Var and tensor.is_leaf else None

    def like_itself(self, restored: Var) -> Var:
        if self._itself is not None:
            return self._itself
        tensor: Var = _C._with_class(restored, self._class)
        vars(tensor).update(self._attributes)
        return tensor


def checkpoint(
    function: Callable[..., Any],
    *args: Any,
    use_reentrant: bool | None = None,
    preserve_rng_state: bool = True,
    context_fn: Callable[[], tuple[_Scope, _Scope]] | None = None,
    determinism_check: str = "default",
    debug: bool = False,
    early_stop: bool = True,
    **kwargs: Any,
) -> Any:
    """`function(*args, **kwargs)`, keeping only its arguments for the backward pass.

    It nests, and works with `autograd.grad` and `create_graph` whatever `use_reentrant` says. The second run gets
    the first run's random numbers and moves no generator, whatever `preserve_rng_state` says. What it writes to
    tensors from outside, or assigns to modules, is taken back. Inside a `func` transform or a dual
    level the results are the same, but the activations are kept.

    `context_fn()` gives two scopes, for the first run and for the second. The second run is always whole, so
    `debug` and `early_stop` change nothing. A hash of each value that it saves is compared with the first
    run's, and a difference is an error. With `determinism_check="none"` only the shapes are compared.

    >>> def block(x):
    ...     print("running")
    ...     return x.sin().sin()
    >>> y = tapegrad.utils.checkpoint.checkpoint(block, tapegrad.ones(1, requires_grad=True))
    running
    >>> y.backward()
    running
    """
    if determinism_check not in ("default", "none"):
        raise ValueError(f"checkpoint: determinism_check is 'default' or 'none', not {determinism_check!r}")
    tensors = {leaf.id: leaf for leaf in _tree.leaves((args, kwargs)) if is_dense(leaf)}
    # The second run gets its tensors from the graph, so that an outer checkpoint can drop them too.
    places = {key: _Argument(position, tensor) for position, (key, tensor) in enumerate(tensors.items())}
    outline = _tree.mapped(lambda leaf: places[leaf.id] if is_dense(leaf) else leaf, (args, kwargs))
    autocast_modes, overriding = current_modes(), _overriding.current_state()
    first_scope, second_scope = (nullcontext(), nullcontext()) if context_fn is None else context_fn()

    def run() -> Any:
        with first_scope:
            return function(*args, **kwargs)

    def run_again(restored: tuple[Var, ...]) -> None:
        same = [place.like_itself(restored[place.position]) for place in places.values()]
        same_args, same_kwargs = _tree.mapped(
            lambda leaf: same[leaf.position] if isinstance(leaf, _Argument) else leaf, outline
        )
        with in_modes(autocast_modes), _overriding.in_state(overriding), _assignments.undone(), second_scope:
            function(*same_args, **same_kwargs)

    return _C._checkpoint(list(tensors.values()), run, run_again, determinism_check != "none")


def _in_turn(functions: Sequence[Callable[[Any], Any]], value: Any) -> Any:
    for function in functions:
        value = function(value)
    return value


def checkpoint_sequential(
    functions: Iterable[Callable[[Any], Any]],
    segments: int,
    input: Any,
    use_reentrant: bool | None = None,
    *,
    preserve_rng_state: bool = True,
) -> Any:
    """Applies the functions in turn, in `segments` groups. All but the last, which is needed first, are checkpointed."""
    steps = list(functions)
    if not 1 <= segments <= len(steps):
        raise ValueError(f"checkpoint_sequential: cannot make {segments} segments of {len(steps)} functions")
    size = len(steps) // segments
    for start in range(0, size * (segments - 1), size):
        segment = functools.partial(_in_turn, steps[start : start + size])
        input = checkpoint(segment, input, use_reentrant=use_reentrant, preserve_rng_state=preserve_rng_state)
    return _in_turn(steps[size * (segments - 1) :], input)
