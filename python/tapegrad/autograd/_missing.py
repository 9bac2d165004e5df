"""Finds out why a tensor gets no gradient, by watching the calls that lead to the loss."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from types import FrameType
from typing import Any

from .. import _C, _tree
from .._C import Var
from .._overriding import property_name
from ..nn import Module
from ..overrides import TorchFunctionMode
from ._anomaly import users_line
from ._reverse import grad
from .function import Function

_INTO_PYTHON = {"item", "tolist", "numpy", "__array__", "__float__", "__int__", "__complex__", "tensor"}


@dataclass(eq=False)
class _Step:
    """One call. `cut` says why the graph ends there, if it does."""

    line: str
    cut: str = ""
    leaves_tensors: bool = False
    earlier: list[_Step] = field(default_factory=list)
    later: list[_Step] = field(default_factory=list)


def _is_inside_a_function() -> bool:
    """A `Function` computes under no_grad, and then gives its results their graph."""
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_code is not vars(Function)["apply"].__func__.__code__:
        frame = frame.f_back
    return frame is not None


def _reason(name: str, results: list[Var]) -> str:
    if name in ("detach", "detach_", "data"):
        return f"{'.data' if name == 'data' else name + '()'} cuts the graph"
    if not any(x.is_floating_point() or x.is_complex() for x in results):
        return f"{name} gives {str(results[0].dtype).rpartition('.')[2]}, which has no gradient"
    return f"{name} has no derivative" if _C.is_recording() else "it is used under no_grad"


class _Flow(TorchFunctionMode):
    """Which calls' results each call reads, with or without a gradient."""

    def __init__(self) -> None:
        self.steps: list[_Step] = []
        self.uses: dict[int, list[_Step]] = {}  # by the ids of tensors
        self._makers: dict[int, _Step] = {}
        self._writers: dict[int, _Step] = {}  # by storage, for views and for what a Function returns
        self._alive: list[Var] = []

    def makers_of(self, x: Var) -> list[_Step]:
        storage = _C._storage_id(x) if x.layout.name == "strided" else 0
        return [step for step in (self._makers.get(x.id), self._writers.get(storage)) if step]

    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: Sequence[type],
        args: Sequence[Any] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        name = property_name(func) if func.__name__ == "__get__" else func.__name__
        inputs = [x for x in _tree.leaves([*args, kwargs]) if isinstance(x, Var)]
        had_graph, earlier = (
            any(x.requires_grad for x in inputs),
            [s for x in inputs for s in self.makers_of(x)],
        )
        versions = [x._version for x in inputs]
        result = func(*args, **(kwargs or {}))
        written = [x for x, version in zip(inputs[:1], versions, strict=False) if x._version != version]
        results = written or [
            x for x in _tree.leaves([*result] if isinstance(result, tuple) else result) if isinstance(x, Var)
        ]
        if (
            name.endswith("_like")
            or name.startswith("new_")
            or name == "grad"
            or not (results or name in _INTO_PYTHON)
        ):
            return result
        step = _Step(users_line(), leaves_tensors=name in _INTO_PYTHON, earlier=earlier)
        if had_graph and not any(x.requires_grad for x in results) and not _is_inside_a_function():
            step.cut = (
                f"{name.strip('_')}() takes its value out of the graph"
                if step.leaves_tensors
                else _reason(name, results)
            )
        self.steps.append(step)
        for source in earlier:
            source.later.append(step)
        for x in inputs:
            self.uses.setdefault(x.id, []).append(step)
        storages = {_C._storage_id(x) for x in inputs if x.layout.name == "strided"}
        for x in results:
            if written or not any(x is given for given in inputs):
                self._makers[x.id] = step
            if x.layout.name == "strided" and (written or _C._storage_id(x) not in storages):
                self._writers[_C._storage_id(x)] = step
        self._alive += results
        return result


def _reached(first: list[_Step], onward: Callable[[_Step], list[_Step]]) -> set[_Step]:
    found, waiting = set(first), list(first)
    while waiting:
        new = set(onward(waiting.pop())) - found
        found |= new
        waiting += new
    return found


def _where_it_ends(x: Var, flow: _Flow, before_loss: set[_Step]) -> str:
    if x.id not in flow.uses:
        return "the function never uses it"
    reached = _reached(flow.uses[x.id], lambda step: [] if step.cut else step.later)
    steps = [step for step in flow.steps if step in reached]
    cuts = [step for step in steps if step.cut and step in before_loss]
    # A value that goes to Python or NumPy may come back by a way that no call shows.
    before_python = _reached([step for step in flow.steps if step.leaves_tensors], lambda step: step.earlier)
    if cuts := cuts or [step for step in steps if step.cut and step in before_python]:
        return f"{cuts[0].cut}\n  at {cuts[0].line}"
    return f"what is computed from it never reaches the loss; it is last used\n  at {steps[-1].line}"


def _by_name(tensors: Any) -> dict[str, Var]:
    if isinstance(tensors, Var):
        return {"the tensor": tensors}
    if isinstance(tensors, Module | dict):
        tensors = tensors.named_parameters() if isinstance(tensors, Module) else tensors.items()
    return dict(x if isinstance(x, tuple) else (f"tensor {n}", x) for n, x in enumerate(tensors))


def why_no_grad(function: Callable[[], Var], tensors: Var | Module | dict[str, Var] | Iterable[Any]) -> str:
    """Calls `function`, which computes a loss, and says why each of these tensors would get no gradient from it.

    `tensors` is a module, which stands for its parameters, one tensor, or several, as an optimizer takes them or in a
    dict by name. No `.grad` changes.

    >>> weight = tapegrad.ones(2, requires_grad=True)
    >>> print(tapegrad.autograd.why_no_grad(lambda: weight.long().sum(), weight))
    the tensor has no gradient: long gives int64, which has no gradient
      at ...
    """
    if not callable(function):
        raise TypeError(
            "why_no_grad: needs a function that computes the loss, since it watches the calls; pass a lambda"
        )
    named = _by_name(tensors)
    with _Flow() as flow:
        loss = function()
    if not isinstance(loss, Var):
        raise TypeError(f"why_no_grad: the function must return the loss, not {type(loss).__name__}")
    wanted = [x for x in named.values() if x.requires_grad and loss.requires_grad]
    found = grad(loss, wanted, _C.ones_like(loss), retain_graph=True, allow_unused=True) if wanted else ()
    gradients = {x.id: gradient for x, gradient in zip(wanted, found, strict=True)}
    before_loss = _reached(flow.makers_of(loss), lambda step: step.earlier)
    lines = []
    for name, x in named.items():
        if not x.requires_grad:
            lines.append(f"{name} has no gradient: its requires_grad is False")
        elif (gradient := gradients.get(x.id)) is None:
            lines.append(f"{name} has no gradient: {_where_it_ends(x, flow, before_loss)}")
        elif not x.is_leaf and not x.retains_grad:
            lines.append(
                f"{name} keeps no gradient: it is not a leaf, but was computed; call retain_grad() on it"
            )
        elif not gradient.to_dense().any():
            lines.append(f"{name} has a gradient, but of zeros, as after round() or a ReLU that is off")
    return "\n".join(lines) or "every tensor gets a gradient"
