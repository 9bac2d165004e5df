"""What stands between the engine and the methods of a `Function`."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from .. import _C, func
from .._C import Var
from .._tensor.sparse import is_dense

if TYPE_CHECKING:
    from .function import Function, FunctionCtx

_OWN = frozenset(
    ("needs_input_grad", "_for_backward", "_for_forward", "_constants", "_dirty", "_materializes")
)


def only_tensors(op: str, tensors: tuple[Any, ...]) -> tuple[Var | None, ...]:
    for tensor in tensors:
        if not isinstance(tensor, Var | None):
            raise TypeError(
                f"{op}: takes tensors, not {type(tensor).__name__}; set other values as attributes of ctx"
            )
    return tensors


def is_among(tensor: object, tensors: Sequence[object]) -> bool:
    return any(tensor is other for other in tensors)


def is_inexact(tensor: Var) -> bool:
    return tensor.is_floating_point() or tensor.is_complex()


def as_results(results: Any) -> tuple[Any, ...]:
    return tuple(results) if isinstance(results, tuple | list) else (results,)


def _items(attribute: Any) -> Sequence[Any]:
    return attribute if type(attribute) in (tuple, list) else (attribute,)


def _replaced(attribute: Any, replace: Callable[[Any], Any]) -> Any:
    return (
        type(attribute)(map(replace, attribute)) if type(attribute) in (tuple, list) else replace(attribute)
    )


class _Saved(NamedTuple):
    """In an attribute of ctx, stands for the saved tensor with this number."""

    number: int


def _save_attributes(ctx: FunctionCtx, cut: Sequence[Var]) -> tuple[dict[str, Any], list[Var]]:
    """Takes from ctx the attributes that hold any of `cut`, and returns their outlines and those tensors.

    These tensors lack the derivatives that the caller's have, so a rule that read them as they are would
    differentiate wrongly.
    """
    ids, tensors = {id(x) for x in cut}, list[Var]()

    def take(item: Any) -> Any:
        if id(item) not in ids:
            return item
        tensors.append(item)
        return _Saved(len(tensors) - 1)

    names = [
        name
        for name, value in vars(ctx).items()
        if name not in _OWN and not ids.isdisjoint(map(id, _items(value)))
    ]
    return {name: _replaced(vars(ctx).pop(name), take) for name in names}, tensors


def _check_constants(name: str, ctx: FunctionCtx, args: Sequence[Any], results: Sequence[Any]) -> None:
    """Refuses a sparse argument or result that would need a derivative."""
    tracked = [
        x
        for x, needs in zip(args, ctx.needs_input_grad, strict=True)
        if needs or (isinstance(x, Var) and _C._is_transformed(x))
    ]
    made = [
        y
        for y in results
        if tracked and isinstance(y, Var) and is_inexact(y) and not is_among(y, ctx._constants)
    ]
    if not all(map(is_dense, (*tracked, *made))):
        raise NotImplementedError(
            f"{name}: a Function cannot differentiate a sparse argument or result; pass its values() instead"
        )


class Rules:
    """One call of a Function, as the engine sees it.

    Its inputs are the tensors among the arguments. Its outputs are the tensors among the results and whatever
    else was saved, those with a derivative first. The node holds them, by position; this holds only
    the leaves among the saved arguments, and saved tensors that have a graph of their own.
    """

    def __init__(
        self,
        function: type[Function],
        ctx: FunctionCtx,
        args: tuple[Any, ...],
        results: tuple[Any, ...],
        are_args_cut: bool,
    ) -> None:
        self.function, self.ctx, self.has_tangents = function, ctx, False
        self.lock = threading.RLock()
        self.tensor_positions = [i for i, arg in enumerate(args) if is_dense(arg)]
        self.plain_args = [None if is_dense(arg) else arg for arg in args]
        inputs = [args[i] for i in self.tensor_positions]
        for_forward = ctx._for_backward if ctx._for_forward is None else ctx._for_forward
        saved = {id(x): x for x in (*ctx._for_backward, *for_forward) if is_dense(x)}
        # Sparse tensors are constants, which the node does not hold. Their places have 2 in place of a bool.
        self.sparse = [
            x
            for x in (*args, *results, *ctx._for_backward, *for_forward)
            if isinstance(x, Var) and not is_dense(x)
        ]
        if self.sparse:
            _check_constants(function.__name__, ctx, args, results)
        kept = [x for x in saved.values() if not is_among(x, inputs) and not is_among(x, results)]
        made = [*results, *kept]
        order = sorted(
            (i for i, x in enumerate(made) if is_dense(x)),
            key=lambda i: is_among(made[i], ctx._constants),
        )
        self.outputs = [made[i] for i in order]
        self.differentiable = sum(not is_among(x, ctx._constants) for x in self.outputs)
        self.result_slots = [order.index(i) if i in order else None for i in range(len(results))]
        self.kept_slots = [
            slot
            for slot, i in enumerate(order[: self.differentiable])
            if i >= len(results) and is_inexact(made[i])
        ]
        self.specs = [(x.shape, x.dtype, x.device) for x in self.outputs]

        def place(x: Var | None) -> tuple[int, int] | None:
            if x is not None and not is_dense(x):
                return 2, [id(y) for y in self.sparse].index(id(x))
            is_output = is_among(x, ctx._dirty) or not is_among(x, inputs)
            return (
                None
                if x is None
                else (is_output, [id(y) for y in (self.outputs if is_output else inputs)].index(id(x)))
            )

        self.backward_places = [place(x) for x in ctx._for_backward]
        self.forward_places = [place(x) for x in for_forward]
        self.attributes: dict[str, Any] = {}
        self.attribute_places: list[tuple[int, int] | None] = []
        if len(vars(ctx)) > len(_OWN):
            new = [
                x
                for x in results
                if is_dense(x) and not is_among(x, inputs) and not is_among(x, ctx._constants)
            ]
            self.attributes, held = _save_attributes(
                ctx, [x for x in (*new, *(inputs if are_args_cut else ())) if is_inexact(x)]
            )
            self.attribute_places = [place(x) for x in held]
        # A graph that forward recorded leads to the arguments themselves.
        has_graph = any(not x.is_leaf for x in kept)
        self.flagged = {
            where: x if is_among(x, kept) or (not where[0] and (x.is_leaf or has_graph)) else None
            for x, where in zip(ctx._for_backward, self.backward_places, strict=True)
            if is_dense(x) and where is not None and x.requires_grad
        }
        ctx._for_backward, ctx._for_forward, ctx._constants, ctx._dirty = (), None, (), ()

    def state(self) -> object:
        """What the rules may read of this call, other than what its node holds."""
        with_graphs = [
            x for (is_output, _), x in self.flagged.items() if x is not None and (is_output or not x.is_leaf)
        ]
        return vars(self.ctx), self.attributes, self.plain_args, with_graphs

    def attach(self, args: tuple[Any, ...], results: tuple[Any, ...]) -> tuple[Any, ...]:
        outputs, self.outputs = self.outputs, []
        inputs = [args[i] for i in self.tensor_positions]
        if _C._is_recording_a_body() and not self.function._only_raises:
            from .._replay._rules import attach_recorded

            attached = attach_recorded(self, inputs, outputs)
        else:
            attached = self._attach_self(inputs, outputs)
        return tuple(
            x if slot is None else attached[slot] for x, slot in zip(results, self.result_slots, strict=True)
        )

    def _attach_self(self, inputs: list[Var], outputs: list[Var]) -> tuple[Var, ...]:
        saved = [
            [place[1] for place in self.backward_places + self.attribute_places if place and place[0] == side]
            for side in (False, True)
        ]
        if self.function.composite is not None:
            saved[0] = list(range(len(inputs)))
        return _C._attach_rules(
            self.function.__name__, self, inputs, outputs, self.differentiable, saved[0], saved[1]
        )

    @staticmethod
    def missing(name: str, rule: str) -> NotImplementedError:
        other = " or composite, which forward mode needs" if rule == "jvp" else ""
        return NotImplementedError(f"{name} has no {rule} method{other}")

    @staticmethod
    def check_kept(name: str, kept_slots: list[int], seeds: Sequence[Any], *, has_tangents: bool) -> None:
        if any(seeds[slot] is not None or has_tangents for slot in kept_slots):
            raise RuntimeError(
                f"{name}: backward cannot be differentiated, since it reads a saved tensor that is neither an argument nor "
                "a result; return that tensor too, or pass it to mark_non_differentiable if it is a constant"
            )

    def _by_position(self, tensors: Sequence[Any], others: Sequence[Any]) -> list[Any]:
        placed = dict(zip(self.tensor_positions, tensors, strict=False))
        return [placed.get(i, other) for i, other in enumerate(others)]

    def _with_flag(self, place: tuple[int, int], value: Var) -> Var:
        """A saved tensor says that it requires a gradient even when the pass is not recorded, and a leaf or a
        part of a graph from `forward` is itself. A rule that runs a backward pass of its own goes by that."""
        if place not in self.flagged or value.requires_grad or _C._is_transformed(value):
            return value
        leaf = self.flagged[place]
        if leaf is not None and place[0]:  # neither an argument nor a result, and perhaps copied for the node
            return leaf
        return leaf if leaf is not None and leaf.is_set_to(value) else value.detach().requires_grad_()

    def _call(
        self,
        rule: str,
        given: list[Any],
        places: list[tuple[int, int] | None],
        saved: tuple[Any, ...],
        **lent: Any,
    ) -> tuple[Any, ...]:
        """Runs a method. For that time ctx has the saved tensors, and the attributes in `lent`."""
        if not self.function._has(rule):
            raise self.missing(self.function.__name__, rule)
        saved = (*saved, self.sparse)
        held = [place and saved[place[0]][place[1]] for place in self.attribute_places]
        lent["saved_tensors"] = tuple(
            place and self._with_flag(place, saved[place[0]][place[1]]) for place in places
        )
        for name, outline in self.attributes.items():
            lent[name] = _replaced(outline, lambda x: held[x.number] if type(x) is _Saved else x)
        # Passes through a retained graph share ctx, and may come from several threads or lie inside each other.
        with self.lock:
            attributes = vars(self.ctx)
            before = {name: attributes[name] for name in lent if name in attributes}
            attributes.update(lent)
            try:
                answers = as_results(getattr(self.function, rule)(self.ctx, *given))
            finally:
                for name in lent:
                    attributes.pop(name, None)
                attributes.update(before)
        answers = only_tensors(f"{self.function.__name__}.{rule}", answers)
        return tuple(x if x is None or is_dense(x) else x.to_dense() for x in answers)

    def _pull_back_composite(
        self, seeds: list[Any], inputs: Sequence[Var], needs: list[bool]
    ) -> list[Var | None]:
        def composite(wanted: dict[int, Var]) -> list[Any]:
            assert self.function.composite is not None
            args = self._by_position([wanted.get(i, x) for i, x in enumerate(inputs)], self.plain_args)
            return [
                y
                for y, seed in zip(as_results(self.function.composite(*args)), seeds, strict=True)
                if seed is not None
            ]

        _, pullback = func.vjp(composite, {i: inputs[i] for i, need in enumerate(needs) if need})
        (gradients,) = pullback([seed for seed in seeds if seed is not None], retain_graph=False)
        return [gradients.get(i) for i in range(len(needs))]

    def vjp(
        self, all_seeds: tuple[Any, ...], inputs: tuple[Any, ...], outputs: tuple[Any, ...], needs: list[bool]
    ) -> list[Any]:
        name = self.function.__name__
        seeds = [None if slot is None else all_seeds[slot] for slot in self.result_slots]
        is_differentiated = _C.is_recording() or any(x is not None and _C._is_transformed(x) for x in seeds)
        if self.function.composite is not None and is_differentiated:
            return self._pull_back_composite(seeds, inputs, needs)
        self.check_kept(name, self.kept_slots, all_seeds, has_tangents=self.has_tangents)
        for i, slot in enumerate(self.result_slots):
            if slot is not None and seeds[i] is None and self.ctx._materializes:
                shape, dtype, device = self.specs[slot]
                seeds[i] = _C.zeros(shape, dtype=dtype, device=device)
        needed = tuple(self._by_position(needs, [False] * len(self.plain_args)))
        gradients = self._call(
            "backward", seeds, self.backward_places, (inputs, outputs), needs_input_grad=needed
        )
        stray = [
            i
            for i, gradient in enumerate(gradients)
            if gradient is not None and i not in self.tensor_positions
        ]
        if stray or len(gradients) < len(self.plain_args):
            raise RuntimeError(
                f"{name}: backward must return a gradient for each of {len(self.plain_args)} arguments, "
                "and None for those that are not tensors"
            )
        return [gradients[i] if need else None for i, need in zip(self.tensor_positions, needs, strict=True)]

    def jvp(
        self, given: tuple[Any, ...], inputs: tuple[Any, ...], outputs: tuple[Any, ...], needs: list[bool]
    ) -> list[Any]:
        self.has_tangents = True
        fills = self.ctx._materializes
        filled = [_C.zeros_like(x) if t is None and fills else t for t, x in zip(given, inputs, strict=True)]
        answers = self._call(
            "jvp",
            self._by_position(filled, [None] * len(self.plain_args)),
            self.forward_places,
            (inputs, outputs),
        )
        if len(answers) != len(self.result_slots):
            raise RuntimeError(
                f"{self.function.__name__}: jvp must return {len(self.result_slots)} tangents, not {len(answers)}"
            )
        by_slot = dict(zip(self.result_slots, answers, strict=True))
        return [by_slot.get(slot) for slot in range(len(outputs))]
