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

# Where a saved tensor is: in which of these lists, and at what position.
_INPUT, _OUTPUT, _SPARSE = range(3)
_Place = tuple[int, int]


def only_tensors(op: str, tensors: tuple[Any, ...]) -> tuple[Var | None, ...]:
    for tensor in tensors:
        if tensor is not None and not isinstance(tensor, Var):
            raise TypeError(
                f"{op}: takes tensors, not {type(tensor).__name__}; set other values as attributes of ctx"
            )
    return tensors


def is_among(tensor: object, tensors: Sequence[object]) -> bool:
    return id(tensor) in map(id, tensors)


def is_inexact(tensor: Var) -> bool:
    return tensor.is_floating_point() or tensor.is_complex()


def as_results(results: Any) -> tuple[Any, ...]:
    return tuple(results) if isinstance(results, (tuple, list)) else (results,)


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
        # Sparse tensors are constants, which the node does not hold.
        self.sparse: list[Var] = []
        places: dict[int, _Place] = {}  # by a tensor's id
        self._place_inputs(args, places)
        kept = self._place_outputs(results, places)
        if self.sparse:
            _check_constants(function.__name__, ctx, args, results)
        self.backward_places = self.forward_places = [*map(places.get, map(id, ctx._for_backward))]
        if ctx._for_forward is not None:
            self.forward_places = [*map(places.get, map(id, ctx._for_forward))]
        self.attributes: dict[str, Any] = {}
        self.attribute_places: list[_Place | None] = []
        if len(vars(ctx)) > len(_OWN):
            new = [x for x in results if not is_among(x, (*args, *ctx._constants))]
            cut = [x for x in (*new, *(args if are_args_cut else ())) if is_dense(x) and is_inexact(x)]
            self.attributes, held = _save_attributes(ctx, cut)
            self.attribute_places = [places[id(x)] for x in held]
        self.flagged: dict[_Place, Var | None] = {}
        for x in ctx._for_backward:
            if is_dense(x) and x.requires_grad:
                # A graph that forward recorded leads to the arguments themselves.
                is_itself = places[id(x)][0] == _INPUT and (
                    x.is_leaf or any(is_dense(y) and not y.is_leaf for y in kept)
                )
                self.flagged[places[id(x)]] = x if is_itself or is_among(x, kept) else None
        ctx._for_backward, ctx._for_forward, ctx._constants, ctx._dirty = (), None, (), ()

    def _place_sparse(self, x: object, places: dict[int, _Place]) -> None:
        if isinstance(x, Var):
            places[id(x)] = _SPARSE, len(self.sparse)
            self.sparse.append(x)

    def _place_inputs(self, args: tuple[Any, ...], places: dict[int, _Place]) -> None:
        self.tensor_positions: list[int] = []
        self.plain_args = list(args)
        for i, arg in enumerate(args):
            if is_dense(arg):
                places.setdefault(id(arg), (_INPUT, len(self.tensor_positions)))
                self.tensor_positions.append(i)
                self.plain_args[i] = None
            else:
                self._place_sparse(arg, places)

    def _place_outputs(self, results: tuple[Any, ...], places: dict[int, _Place]) -> list[Var]:
        """Returns the tensors that were saved, but are neither arguments nor results."""
        ctx = self.ctx
        kept: list[Var] = []
        for x in ctx._for_backward + (ctx._for_forward or ()):
            if x is not None and id(x) not in places and not is_among(x, (*results, *kept)):
                kept.append(x)
        made = list(enumerate((*results, *kept)))
        if ctx._constants:
            made.sort(key=lambda entry: is_among(entry[1], ctx._constants))
        for x in ctx._dirty:  # its place is among the outputs
            places.pop(id(x), None)
        self.outputs: list[Var] = []
        self.specs: list[tuple[Any, Any, Any]] = []
        self.differentiable = 0
        self.result_slots: list[int | None] = [None] * len(results)
        self.kept_slots: list[int] = []
        for i, x in made:
            if not is_dense(x):
                self._place_sparse(x, places)
                continue
            slot, is_constant = len(self.outputs), ctx._constants and is_among(x, ctx._constants)
            places.setdefault(id(x), (_OUTPUT, slot))
            self.outputs.append(x)
            self.specs.append((x.shape, x.dtype, x.device))
            self.differentiable += not is_constant
            if i < len(results):
                self.result_slots[i] = slot
            elif not is_constant and is_inexact(x):
                self.kept_slots.append(slot)
        return kept

    def state(self) -> object:
        """What the rules may read of this call, other than what its node holds."""
        with_graphs = [
            x for (side, _), x in self.flagged.items() if x is not None and (side == _OUTPUT or not x.is_leaf)
        ]
        return vars(self.ctx), self.attributes, self.plain_args, with_graphs

    def attach(self, args: tuple[Any, ...], results: tuple[Any, ...]) -> list[Any]:
        outputs, self.outputs = self.outputs, []
        inputs = [*map(args.__getitem__, self.tensor_positions)]
        if _C._is_recording_a_body() and not self.function._only_raises:
            from .._replay._rules import attach_recorded

            attached = attach_recorded(self, inputs, outputs)
        else:
            attached = self._attach_self(inputs, outputs)
        return [results[i] if slot is None else attached[slot] for i, slot in enumerate(self.result_slots)]

    def _attach_self(self, inputs: list[Var], outputs: list[Var]) -> tuple[Var, ...]:
        saved: list[list[int]] = [[], [], []]
        for place in self.backward_places + self.attribute_places:
            if place:
                saved[place[0]].append(place[1])
        if self.function.composite is not None:
            saved[_INPUT] = list(range(len(inputs)))
        return _C._attach_rules(
            self.function.__name__, self, inputs, outputs, self.differentiable, saved[_INPUT], saved[_OUTPUT]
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

    def _with_flag(self, place: _Place, value: Var) -> Var:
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
        places: list[_Place | None],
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
