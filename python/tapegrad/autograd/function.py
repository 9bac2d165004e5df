"""Ops with rules of the user's own."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

from .. import _C, _recording, func
from .._C import Var

__all__ = ["Function", "FunctionCtx", "once_differentiable"]


class FunctionCtx:
    """What `forward` leaves for the rules. Any attribute can be set on it, but tensors belong in `save_for_backward`."""

    needs_input_grad: tuple[bool, ...]
    saved_tensors: tuple[Any, ...]

    def __init__(self) -> None:
        self._for_backward: tuple[Var | None, ...] = ()
        self._for_forward: tuple[Var | None, ...] | None = None
        self._constants: tuple[Var, ...] = ()
        self._dirty: tuple[Var, ...] = ()
        self._materializes = True

    def save_for_backward(self, *tensors: Var | None) -> None:
        """These come back as `saved_tensors`, checked against writes in place and, if they are arguments or
        results, ready to be differentiated again."""
        self._for_backward = _tensors("save_for_backward", tensors)

    def save_for_forward(self, *tensors: Var | None) -> None:
        """The `saved_tensors` of `jvp`, if they differ from those of `backward`."""
        self._for_forward = _tensors("save_for_forward", tensors)

    def mark_non_differentiable(self, *tensors: Var) -> None:
        """These results, or saved tensors, have no derivative by the arguments."""
        self._constants = tensors

    def mark_dirty(self, *tensors: Var) -> None:
        """`forward` changed these arguments in place, and returns them."""
        self._dirty = tensors

    def set_materialize_grads(self, value: bool) -> None:
        """With False, a rule gets None instead of zeros for what has no gradient or tangent."""
        self._materializes = value


def _tensors(op: str, tensors: tuple[Any, ...]) -> tuple[Var | None, ...]:
    for tensor in tensors:
        if not isinstance(tensor, Var | None):
            raise TypeError(
                f"{op}: takes tensors, not {type(tensor).__name__}; set other values as attributes of ctx"
            )
    return tensors


def _is_among(tensor: object, tensors: Sequence[object]) -> bool:
    return any(tensor is other for other in tensors)


def _is_inexact(tensor: Var) -> bool:
    return tensor.is_floating_point() or tensor.is_complex()


def _as_tuple(results: Any) -> tuple[Any, ...]:
    return tuple(results) if isinstance(results, tuple | list) else (results,)


class _Rules:
    """One call of a Function, as the engine sees it.

    Its inputs are the tensors among the arguments. Its outputs are the tensors among the results and whatever
    else was saved, those with a derivative first. The node holds them, by position; this holds only
    the leaves among the saved arguments.
    """

    def __init__(
        self, function: type["Function"], ctx: FunctionCtx, args: tuple[Any, ...], results: tuple[Any, ...]
    ) -> None:
        self.function, self.ctx, self.has_tangents = function, ctx, False
        self.tensor_positions = [i for i, arg in enumerate(args) if isinstance(arg, Var)]
        self.plain_args = [None if isinstance(arg, Var) else arg for arg in args]
        inputs = [args[i] for i in self.tensor_positions]
        for_forward = ctx._for_backward if ctx._for_forward is None else ctx._for_forward
        saved = {id(x): x for x in (*ctx._for_backward, *for_forward) if x is not None}
        kept = [x for x in saved.values() if not _is_among(x, inputs) and not _is_among(x, results)]
        made = [*results, *kept]
        order = sorted(
            (i for i, x in enumerate(made) if isinstance(x, Var)),
            key=lambda i: _is_among(made[i], ctx._constants),
        )
        self.outputs = [made[i] for i in order]
        self.differentiable = sum(not _is_among(x, ctx._constants) for x in self.outputs)
        self.result_slots = [order.index(i) if i in order else None for i in range(len(results))]
        self.kept_slots = [
            slot
            for slot, i in enumerate(order[: self.differentiable])
            if i >= len(results) and _is_inexact(made[i])
        ]
        self.specs = [(x.shape, x.dtype) for x in self.outputs]

        def place(x: Var | None) -> tuple[bool, int] | None:
            is_output = _is_among(x, ctx._dirty) or not _is_among(x, inputs)
            return (
                None
                if x is None
                else (is_output, [id(y) for y in (self.outputs if is_output else inputs)].index(id(x)))
            )

        self.backward_places = [place(x) for x in ctx._for_backward]
        self.forward_places = [place(x) for x in for_forward]
        self.flagged = {
            where: x if x.is_leaf and not where[0] else None
            for x, where in zip(ctx._for_backward, self.backward_places, strict=True)
            if x is not None and where is not None and x.requires_grad
        }
        ctx._for_backward, ctx._for_forward, ctx._constants, ctx._dirty = (), None, (), ()

    def attach(self, args: tuple[Any, ...], results: tuple[Any, ...]) -> tuple[Any, ...]:
        outputs, self.outputs = self.outputs, []
        inputs = [args[i] for i in self.tensor_positions]
        saved = [
            [place[1] for place in self.backward_places if place and place[0] == side]
            for side in (False, True)
        ]
        if self.function.composite is not None:
            saved[0] = list(range(len(inputs)))
        attached = _C._attach_rules(
            self.function.__name__, self, inputs, outputs, self.differentiable, saved[0], saved[1]
        )
        return tuple(
            x if slot is None else attached[slot] for x, slot in zip(results, self.result_slots, strict=True)
        )

    def _by_position(self, tensors: Sequence[Any], others: Sequence[Any]) -> list[Any]:
        placed = dict(zip(self.tensor_positions, tensors, strict=False))
        return [placed.get(i, other) for i, other in enumerate(others)]

    def _with_flag(self, place: tuple[bool, int], value: Var) -> Var:
        """A saved tensor says that it requires a gradient even when the pass is not recorded, and a leaf is
        itself. A rule that runs a backward pass of its own goes by that."""
        if place not in self.flagged or value.requires_grad or _C._is_transformed(value):
            return value
        leaf = self.flagged[place]
        is_unchanged = leaf is not None and (leaf.data_ptr(), leaf.stride()) == (
            value.data_ptr(),
            value.stride(),
        )
        return leaf if leaf is not None and is_unchanged else value.detach().requires_grad_()

    def _call(
        self, rule: str, given: list[Any], places: list[tuple[bool, int] | None], saved: tuple[Any, Any]
    ) -> tuple[Any, ...]:
        self.ctx.saved_tensors = tuple(
            place and self._with_flag(place, saved[place[0]][place[1]]) for place in places
        )
        try:
            answers = _as_tuple(getattr(self.function, rule)(self.ctx, *given))
        finally:
            del self.ctx.saved_tensors
        return _tensors(f"{self.function.__name__}.{rule}", answers)

    def _pull_back_composite(
        self, seeds: list[Any], inputs: Sequence[Var], needs: list[bool]
    ) -> list[Var | None]:
        def composite(wanted: dict[int, Var]) -> list[Any]:
            assert self.function.composite is not None
            args = self._by_position([wanted.get(i, x) for i, x in enumerate(inputs)], self.plain_args)
            return [
                y
                for y, seed in zip(_as_tuple(self.function.composite(*args)), seeds, strict=True)
                if seed is not None
            ]

        _, pullback = func.vjp(composite, {i: inputs[i] for i, need in enumerate(needs) if need})
        (gradients,) = pullback([seed for seed in seeds if seed is not None], retain_graph=False)
        return [gradients.get(i) for i in range(len(needs))]

    def vjp(
        self, all_seeds: tuple[Any, ...], inputs: tuple[Any, ...], outputs: tuple[Any, ...], needs: list[bool]
    ) -> list[Any]:
        name, seeds = (
            self.function.__name__,
            [None if slot is None else all_seeds[slot] for slot in self.result_slots],
        )
        is_differentiated = _C.is_recording() or any(x is not None and _C._is_transformed(x) for x in seeds)
        if self.function.composite is not None and is_differentiated:
            return self._pull_back_composite(seeds, inputs, needs)
        if any(all_seeds[slot] is not None or self.has_tangents for slot in self.kept_slots):
            raise RuntimeError(
                f"{name}: backward cannot be differentiated, since it reads a saved tensor that is neither an argument nor "
                "a result; return that tensor too, or pass it to mark_non_differentiable if it is a constant"
            )
        for i, slot in enumerate(self.result_slots):
            if slot is not None and seeds[i] is None and self.ctx._materializes:
                seeds[i] = _C.zeros(self.specs[slot][0], dtype=self.specs[slot][1])
        self.ctx.needs_input_grad = tuple(self._by_position(needs, [False] * len(self.plain_args)))
        gradients = self._call("backward", seeds, self.backward_places, (inputs, outputs))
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


class Function:
    """An op with rules of your own. Subclass it, write static methods, and call `apply`.

    - `forward(ctx, *args)` computes the results. If `setup_context(ctx, inputs, output)` exists, it takes no ctx.
    - `backward(ctx, *grad_outputs)` returns a gradient, or None, for each argument.
    - `jvp(ctx, *tangents)` returns a tangent for each result.
    - `composite(*args)`, if given, is the same function in ordinary ops. It runs instead wherever `forward` and
      `backward` alone will not do: in forward mode, for higher derivatives, and under `func` transforms.

    Under vmap the methods run on batched tensors, so `generate_vmap_rule` changes nothing.
    """

    generate_vmap_rule = True
    setup_context: Callable[..., None] | None = None
    composite: Callable[..., Any] | None = None

    def __init_subclass__(cls) -> None:
        if "vmap" in vars(cls):
            raise TypeError(
                f"{cls.__name__}: a vmap method is not supported; write forward in ops, or give a composite"
            )

    @staticmethod
    def forward(*args: Any, **kwargs: Any) -> Any:
        """Computes the results, with nothing recorded."""
        raise NotImplementedError("a Function needs a forward method")

    @staticmethod
    def backward(*args: Any, **kwargs: Any) -> Any:
        """The reverse rule."""
        raise NotImplementedError("this Function has no backward method")

    @staticmethod
    def jvp(*args: Any, **kwargs: Any) -> Any:
        """The forward rule."""
        raise NotImplementedError("this Function has no jvp method or composite, which forward mode needs")

    @classmethod
    def apply(cls, *args: Any) -> Any:
        """Runs the op, and records it."""
        is_transformed = any(isinstance(arg, Var) and _C._is_transformed(arg) for arg in args)
        if is_transformed and cls.composite is not None:
            return cls.composite(*args)
        if _recording.thread.recorder is not None:
            _recording.refuse(f"runs the Function {cls.__name__}, whose methods are Python; write it in ops")
        ctx = FunctionCtx()
        ctx.needs_input_grad = tuple(
            isinstance(arg, Var) and arg.requires_grad and _C.is_recording() for arg in args
        )
        # Forward mode ignores no_grad, so under it the arguments have to be cut loose.
        seen = tuple(arg.detach() if is_transformed and isinstance(arg, Var) else arg for arg in args)
        with _C.NoGrad():
            if cls.setup_context is None:
                output = cls.forward(ctx, *seen)
            else:
                output = cls.forward(*seen)
                cls.setup_context(ctx, seen, output)
        results, dirty = output if isinstance(output, tuple) else (output,), ctx._dirty
        if not all(_is_among(x, seen) and _is_among(x, results) for x in dirty):
            raise RuntimeError(f"{cls.__name__}: mark_dirty takes arguments that forward returns")
        attached = list(_Rules(cls, ctx, seen, results).attach(args, results))
        for i, result in enumerate(results):
            if _is_among(result, dirty):
                attached[i] = args[[id(x) for x in seen].index(id(result))].copy_(attached[i])
        return tuple(attached) if isinstance(output, tuple) else attached[0]


class _NotDifferentiable(Function):
    @staticmethod
    def forward(ctx: FunctionCtx, gradient: Var, *sources: Var) -> Var:
        return gradient

    @staticmethod
    def backward(*_: Any) -> Any:
        raise RuntimeError("a backward method marked once_differentiable cannot be differentiated")

    jvp = backward


def once_differentiable(backward: Callable[..., Any]) -> Callable[..., Any]:
    """Marks a `backward` that works outside the graph, so that differentiating it again is an error."""

    @functools.wraps(backward)
    def guarded(ctx: FunctionCtx, *seeds: Any) -> Any:
        sources = [x for x in (*seeds, *ctx.saved_tensors) if isinstance(x, Var)]
        with _C.NoGrad():
            gradients = _as_tuple(backward(ctx, *seeds))
        return tuple(_NotDifferentiable.apply(g, *sources) if isinstance(g, Var) else g for g in gradients)

    return guarded
