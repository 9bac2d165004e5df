"""Ops with rules of the user's own."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

from .. import _C, _recording
from .._C import Var
from .._tensor.sparse import is_dense
from ._rules import Rules, as_results, is_among, is_inexact, only_tensors

__all__ = ["Function", "FunctionCtx", "once_differentiable"]


class FunctionCtx:
    """What `forward` leaves for the rules. Any attribute can be set on it, but tensors belong in `save_for_backward`.

    A result that is set as an attribute counts as saved, as does an argument in forward mode or a `func` transform.
    """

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
        self._for_backward = only_tensors("save_for_backward", tensors)

    def save_for_forward(self, *tensors: Var | None) -> None:
        """The `saved_tensors` of `jvp`, if they differ from those of `backward`."""
        self._for_forward = only_tensors("save_for_forward", tensors)

    def mark_non_differentiable(self, *tensors: Var) -> None:
        """These results, or saved tensors, have no derivative by the arguments."""
        self._constants = tensors

    def mark_dirty(self, *tensors: Var) -> None:
        """`forward` changed these arguments in place, and returns them."""
        self._dirty = tensors

    def set_materialize_grads(self, value: bool) -> None:
        """With False, a rule gets None instead of zeros for what has no gradient or tangent."""
        self._materializes = value


_signature = functools.lru_cache(maxsize=256)(inspect.signature)


def _by_position(
    function: type["Function"], args: tuple[Any, ...], kwargs: dict[str, Any]
) -> tuple[Any, ...]:
    """`forward`'s arguments up to the last that is given, or for `setup_context` all, with their defaults."""
    signature = _signature(function.forward)
    ctx = (None,) if function.setup_context is None else ()
    try:
        bound = signature.bind(*ctx, *args, **kwargs)
    except TypeError as error:
        raise TypeError(f"{function.__name__}.apply: {error}") from None
    bound.apply_defaults()
    if strays := sorted(kwargs.keys() & bound.kwargs.keys()):
        raise TypeError(f"{function.__name__}.apply: forward must also take {strays} by position")
    if not ctx:
        return bound.args
    return bound.args[1 : 1 + max(map(list(signature.parameters).index, kwargs))]


class Function:
    """An op with rules of your own. Subclass it, write static methods, and call `apply`.

    - `forward(ctx, *args)` computes the results. If `setup_context(ctx, inputs, output)` exists, it takes no ctx.
    - `backward(ctx, *grad_outputs)` returns a gradient, or None, for each argument. `vjp` is its other name.
    - `jvp(ctx, *tangents)` returns a tangent for each result.
    - `composite(*args)`, if given, is the same function in ordinary ops. It runs instead wherever `forward` and
      `backward` alone will not do: in forward mode, for higher derivatives, and under `func` transforms.

    Under vmap the methods run on batched tensors, so `generate_vmap_rule` changes nothing.

    >>> class Cube(tapegrad.autograd.Function):
    ...     @staticmethod
    ...     def forward(ctx, x):
    ...         ctx.save_for_backward(x)
    ...         return x**3
    ...
    ...     @staticmethod
    ...     def backward(ctx, gradient):  # of the loss by the result
    ...         (x,) = ctx.saved_tensors
    ...         return gradient * 3 * x**2
    >>> x = tapegrad.tensor(2.0, requires_grad=True)
    >>> Cube.apply(x).backward()
    >>> x.grad
    tensor(12.)
    """

    generate_vmap_rule = True
    setup_context: Callable[..., None] | None = None
    composite: Callable[..., Any] | None = None
    _only_raises = False  # its rules do, so a loop has nothing of them to record

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if "vjp" in vars(cls):
            if "backward" in vars(cls):
                raise TypeError(f"{cls.__name__}: vjp is another name for backward; write only one of them")
            cls.backward = vars(cls)["vjp"]  # type: ignore[method-assign]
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
        raise NotImplementedError("this Function has no jvp method")

    @classmethod
    def _has(cls, rule: str) -> bool:
        return getattr(cls, rule) is not getattr(Function, rule)

    @classmethod
    def apply(cls, *args: Any, **kwargs: Any) -> Any:
        """Runs the op, and records it. The rules see an argument that is given by name at its position."""
        if kwargs or cls.setup_context is not None:
            args = _by_position(cls, args, kwargs)
        # A loop's body is recorded once, for whichever derivatives are asked of it later.
        is_transformed = is_in_body = _C._is_recording_a_body()
        needs = [False] * len(args)
        for i, arg in enumerate(args):
            if isinstance(arg, Var):
                is_transformed = is_transformed or _C._is_transformed(arg)
                needs[i] = (is_inexact(arg) if is_in_body else arg.requires_grad) and _C.is_recording()
        if is_transformed and cls.composite is not None:
            return cls.composite(*args)
        ctx = FunctionCtx()
        ctx.needs_input_grad = tuple(needs)
        # Forward mode ignores no_grad, so under it the arguments have to be cut loose.
        seen = (
            tuple(arg.detach() if isinstance(arg, Var) else arg for arg in args) if is_transformed else args
        )
        with _C.NoGrad():
            if cls.setup_context is None:
                output = cls.forward(ctx, *seen)
            else:
                output = cls.forward(*seen)
                cls.setup_context(ctx, seen, output)
        results, dirty = output if isinstance(output, tuple) else (output,), ctx._dirty
        if dirty and not all(is_among(x, seen) and is_among(x, results) for x in dirty):
            raise RuntimeError(f"{cls.__name__}: mark_dirty takes arguments that forward returns")
        rules = Rules(cls, ctx, seen, results, is_transformed)
        if (recorder := _recording.thread.recorder) is not None:
            recorder.note_function(cls.__name__, rules.state())
        attached = rules.attach(args, results)
        for i, result in enumerate(results):
            if dirty and is_among(result, dirty):
                attached[i] = args[[id(x) for x in seen].index(id(result))].copy_(attached[i])
            elif type(result) is not Var and is_dense(result) and _C._overriders((result,)):
                attached[i] = _C._with_class(attached[i], type(result))
        return tuple(attached) if isinstance(output, tuple) else attached[0]


class _NotDifferentiable(Function):
    _only_raises = True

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
            gradients = as_results(backward(ctx, *seeds))
        return tuple(_NotDifferentiable.apply(g, *sources) if isinstance(g, Var) else g for g in gradients)

    return guarded
