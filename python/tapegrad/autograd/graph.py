"""The recorded graph: its nodes, and hooks on what they save."""

import abc
import contextlib
import functools
import threading
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from .. import _C
from .._C import Var
from .._types import RemovableHandle

__all__ = [
    "GradientEdge",
    "Node",
    "allow_mutation_on_saved_tensors",
    "disable_saved_tensors_hooks",
    "get_gradient_edge",
    "increment_version",
    "register_multi_grad_hook",
    "save_on_cpu",
    "saved_tensors_hooks",
]


class Node(abc.ABC):  # noqa: B024
    """The class of a `grad_fn`, and of what stands for a leaf among its `next_functions`."""


Node.register(_C._Node)
Node.register(_C._Leaf)


class GradientEdge(NamedTuple):
    """Where a tensor's gradient goes: a node, and which of its outputs the tensor is."""

    node: Any
    output_nr: int


def get_gradient_edge(tensor: Var) -> GradientEdge:
    """The edge of a tensor that requires a gradient, even of a leaf."""
    node, output_nr = _C._edge_of(tensor)
    if node is None:
        raise RuntimeError("get_gradient_edge: this tensor does not require a gradient")
    return GradientEdge(node, output_nr)


def increment_version(tensor: Var | Iterable[Var]) -> None:
    """Says that something else, such as NumPy, wrote to it, so a backward pass that needs the old values raises."""
    for each in [tensor] if isinstance(tensor, Var) else tensor:
        _C._note_write(each)


class _Thread(threading.local):
    def __init__(self) -> None:
        self.open_hooks: list[_C._SavedHooks] = []
        self.refusal: str | None = None


_thread = _Thread()


class saved_tensors_hooks:
    """A scope in which a node keeps `pack_hook(tensor)` for what it saves, and later reads `unpack_hook` of that.

    The hooks see detached tensors, and run with nothing recorded. Only the innermost scope or checkpoint applies, and
    none to the graph of a `func` transform.
    """

    def __init__(self, pack_hook: Callable[[Var], Any], unpack_hook: Callable[[Any], Var]) -> None:
        if not (callable(pack_hook) and callable(unpack_hook)):
            raise TypeError(
                f"saved_tensors_hooks: takes two functions, not {pack_hook!r} and {unpack_hook!r}"
            )
        self.pack_hook, self.unpack_hook = pack_hook, unpack_hook

    def __enter__(self) -> None:
        if _thread.refusal is not None:
            raise RuntimeError(_thread.refusal)
        _thread.open_hooks.append(_C._SavedHooks(self.pack_hook, self.unpack_hook))
        _thread.open_hooks[-1].open()

    def __exit__(self, *exception: object) -> None:
        _thread.open_hooks[-1].close()
        _thread.open_hooks.pop()


@contextlib.contextmanager
def disable_saved_tensors_hooks(error_message: str) -> Iterator[None]:
    """A scope that no `saved_tensors_hooks` may be around or inside. One that is raises this message."""
    if _thread.open_hooks:
        raise RuntimeError(error_message)
    outer, _thread.refusal = _thread.refusal, error_message
    try:
        yield
    finally:
        _thread.refusal = outer


def allow_mutation_on_saved_tensors() -> saved_tensors_hooks:
    """A scope in which nodes save copies, so that a later write to a tensor does not disturb the backward pass."""
    return saved_tensors_hooks(Var.clone, lambda copy: copy)


def _to_host(pin_memory: bool, tensor: Var) -> tuple[Var, _C.device]:
    if not tensor.is_cuda:
        return tensor, tensor.device
    return tensor.cpu().pin_memory() if pin_memory else tensor.cpu(), tensor.device


class save_on_cpu(saved_tensors_hooks):
    """A scope in which what nodes save on the GPU waits in the host's memory. `device_type` changes nothing."""

    def __init__(self, pin_memory: bool = False, device_type: str = "cuda") -> None:
        super().__init__(functools.partial(_to_host, pin_memory), lambda packed: packed[0].to(packed[1]))


def register_multi_grad_hook(
    tensors: Sequence[Var], fn: Callable[[Any], object], *, mode: str = "all"
) -> RemovableHandle:
    """Calls `fn` once in each backward pass that reaches any of the tensors.

    With 'all' that is at the end of the pass, with each one's gradient or None. With 'any' it is at the first gradient.
    """
    if mode not in ("all", "any"):
        raise ValueError(f"register_multi_grad_hook: mode is 'all' or 'any', not {mode!r}")
    count = len(tensors)
    # Only its pass holds the callback and so the list, which makes a pass that fails leave nothing behind.
    by_pass: weakref.WeakValueDictionary[int, _Arrivals] = weakref.WeakValueDictionary()

    def arrive(position: int, gradient: Var) -> None:
        arrivals = by_pass.get(threading.get_ident())
        if arrivals is None:
            arrivals = by_pass[threading.get_ident()] = _Arrivals([None] * count)
            _C._after_backward(lambda: mode == "all" and fn(list(arrivals)), even_for_grad=True)
            if mode == "any":
                fn(gradient)
        if mode == "all":
            arrivals[position] = gradient

    handles = [
        x.register_hook(functools.partial(arrive, i)) for i, x in enumerate(tensors) if x.requires_grad
    ]

    def remove() -> None:
        for handle in handles:
            handle.remove()

    return RemovableHandle(remove)


class _Arrivals(list[Var | None]):
    """The gradients of one pass. Unlike a list, it can be held weakly."""
