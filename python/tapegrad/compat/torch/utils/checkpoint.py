"""What libraries that recompute by themselves take from `utils.checkpoint`."""

import contextlib
from collections.abc import Sequence
from typing import Any

import tapegrad as tg

__all__ = ["detach_variable", "get_device_states", "noop_context_fn", "set_device_states"]


def detach_variable(inputs: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(x.detach().requires_grad_(x.requires_grad) if isinstance(x, tg.Var) else x for x in inputs)


def get_device_states(*args: Any) -> tuple[list[int], list[tg.Var]]:
    """The GPUs that hold any of these tensors, and the states of their generators."""
    is_used = any(isinstance(leaf, tg.Var) and leaf.is_cuda for leaf in tg.utils.pytree.tree_leaves(args))
    return ([0], [tg.cuda.get_rng_state()]) if is_used else ([], [])


def set_device_states(
    devices: Sequence[int], states: Sequence[tg.Var], *, device_type: str | None = None
) -> None:
    for device, state in zip(devices, states, strict=True):
        tg.cuda.set_rng_state(state, device)


def noop_context_fn() -> tuple[Any, Any]:
    return contextlib.nullcontext(), contextlib.nullcontext()
