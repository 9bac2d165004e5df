"""Reverse and forward derivatives of functions."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from .. import _C
from .._C import Var
from .._tensor.sparse import is_dense
from . import _trees

Argnums = int | tuple[int, ...]


def tensor_leaves(op: str, role: str, tree: Any) -> list[Var]:
    """Arrays and floats, as SciPy passes them, are copied to tensors of their own precision."""
    kinds = float, np.floating, np.ndarray
    return _checked(
        op, role, [_C.tensor(np.asarray(x)) if isinstance(x, kinds) else x for x in _trees.leaves(tree)]
    )


def _outputs(op: str, tree: Any) -> list[Var]:
    return _checked(op, "the function's output", _trees.leaves(tree))


def _checked(op: str, role: str, leaves: list[Any]) -> list[Var]:
    for leaf in leaves:
        if not isinstance(leaf, Var):
            raise RuntimeError(f"{op}: {role} must hold tensors alone, not {type(leaf).__name__}")
        if not is_dense(leaf):
            raise NotImplementedError(f"{op}: {role} cannot hold a sparse tensor; use its values()")
    return leaves


def split_aux(op: str, result: Any, has_aux: bool) -> tuple[Any, Any]:
    if not has_aux:
        return result, None
    if not isinstance(result, tuple | list) or len(result) != 2:
        raise RuntimeError(f"{op}: with has_aux, the function must return a pair (output, aux)")
    return result[0], result[1]


def fix_others(
    op: str, func: Callable[..., Any], argnums: Argnums, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> tuple[Callable[[Any], Any], Any]:
    """`func` as a function of the chosen argument, or of the tuple of them; and that argument."""
    numbers = (argnums,) if isinstance(argnums, int) else tuple(argnums)
    is_valid = all(isinstance(n, int) and -len(args) <= n < len(args) for n in numbers)
    if not numbers or not is_valid or len({n % len(args) for n in numbers}) != len(numbers):
        raise RuntimeError(f"{op}: argnums={argnums!r} does not name distinct ones of {len(args)} arguments")

    def of_chosen(chosen: Any) -> Any:
        merged = list(args)
        for number, value in zip(numbers, (chosen,) if isinstance(argnums, int) else chosen, strict=True):
            merged[number] = value
        return func(*merged, **kwargs)

    return of_chosen, args[argnums] if isinstance(argnums, int) else tuple(args[n] for n in numbers)


def _unwrapped(level: _C._GradLevel | _C._JvpLevel, tree: Any) -> Any:
    """A sparse tensor is left as it is, and its values come out of the level when they are next used."""
    return _trees.mapped(lambda leaf: level.unwrap(leaf) if is_dense(leaf) else leaf, tree)


def record(
    op: str, func: Callable[..., Any], primals: tuple[Any, ...], has_aux: bool
) -> tuple[Any, Callable[..., Any], Any]:
    """Runs `func` at a new level, and returns its output, its pullback and its aux."""
    with _C._GradLevel() as level:
        watched = [level.watch(leaf) for leaf in tensor_leaves(op, "the differentiated arguments", primals)]
        input_ports = [level.port(leaf) for leaf in watched]
        output, aux = split_aux(op, func(*_trees.filled(primals, watched)), has_aux)
        output_ports = [level.port(leaf) for leaf in _outputs(op, output)]
        output, aux = _unwrapped(level, (output, aux))

    def pullback(cotangents: Any, retain_graph: bool = True, create_graph: bool | None = None) -> Any:
        seeds = tensor_leaves(op, "the cotangents", _trees.aligned(op, "the cotangent", cotangents, output))
        with _C._GradMode(_C.is_recording() if create_graph is None else create_graph):
            return _trees.filled(primals, level.pull_back(output_ports, seeds, input_ports, retain_graph))

    return output, pullback, aux


def vjp(func: Callable[..., Any], *primals: Any, has_aux: bool = False) -> tuple[Any, ...]:
    """`func(*primals)`, and the function from the output's cotangents to the tuple of the primals'.

    With `has_aux`, `func` returns (output, aux), and aux comes third.

        pull_back(cotangent) = cotangent @ J,   where J[i, j] = d output[i] / d primal[j]

    A cotangent is a gradient by the output, and has its shape. This is the step that `backward` takes at each op.

    >>> output, pull_back = tapegrad.func.vjp(lambda x: x**2, tapegrad.tensor([3.0, 5.0]))
    >>> pull_back(tapegrad.tensor([1.0, 10.0]))
    (tensor([  6., 100.]),)
    """
    output, pullback, aux = record("vjp", func, primals, has_aux)
    return (output, pullback, aux) if has_aux else (output, pullback)


def grad_and_value(
    func: Callable[..., Any], argnums: Argnums = 0, has_aux: bool = False
) -> Callable[..., Any]:
    """Like `grad`, but the function returns (gradient, value), or (gradient, (value, aux)).

    `func` runs once for both.

    >>> tapegrad.func.grad_and_value(lambda x: (x**2).sum())(tapegrad.tensor([1.0, 3.0]))
    (tensor([2., 6.]), tensor(10.))
    """

    @functools.wraps(func, updated=())
    def differentiated(*args: Any, **kwargs: Any) -> Any:
        of_chosen, chosen = fix_others("grad", func, argnums, args, kwargs)
        value, pullback, aux = record("grad", of_chosen, (chosen,), has_aux)
        if not isinstance(value, Var) or value.ndim > 0 or value.is_complex():
            found = (
                f"{value.dtype} of shape {tuple(value.shape)}"
                if isinstance(value, Var)
                else type(value).__name__
            )
            raise RuntimeError(
                f"grad: the function must return a real 0-d tensor, not {found}; use vjp or jacrev"
            )
        (gradient,) = pullback(_C.ones_like(value), retain_graph=False)
        return gradient, (value, aux) if has_aux else value

    return differentiated


def grad(func: Callable[..., Any], argnums: Argnums = 0, has_aux: bool = False) -> Callable[..., Any]:
    """The function that gives the gradient of a scalar `func` by the arguments at `argnums`.

    With `has_aux`, `func` returns (value, aux), and the result is (gradient, aux).

    The arguments need no `requires_grad`, and no `.grad` changes. An argument may be a dict or a list of tensors, and
    its gradient has the same nesting and shapes. Apply it twice for a second derivative.

    >>> from tapegrad.func import grad
    >>> def cube(x):
    ...     return x**3
    >>> grad(cube)(tapegrad.tensor(2.0)), grad(grad(cube))(tapegrad.tensor(5.0))
    (tensor(12.), tensor(30.))
    """
    with_value = grad_and_value(func, argnums, has_aux)

    @functools.wraps(func, updated=())
    def differentiated(*args: Any, **kwargs: Any) -> Any:
        gradient, rest = with_value(*args, **kwargs)
        return (gradient, rest[1]) if has_aux else gradient

    return differentiated


def jvp(
    func: Callable[..., Any],
    primals: tuple[Any, ...],
    tangents: tuple[Any, ...],
    *,
    strict: bool = False,
    has_aux: bool = False,
) -> tuple[Any, ...]:
    """`func(*primals)` and its derivative along `tangents`, in one forward pass.

    An output that does not depend on the primals has a tangent of zeros, or is an error with `strict`.
    With `has_aux`, `func` returns (output, aux), and aux comes third.

        derivative = J @ tangent,   where J[i, j] = d output[i] / d primal[j]

    Shapes: `primals` and `tangents` are tuples with the same shapes. The derivative has the output's.

    >>> x = tapegrad.tensor([3.0, 5.0])
    >>> tapegrad.func.jvp(lambda x: x.prod(), (x,), (tapegrad.tensor([1.0, 0.0]),))
    (tensor(15.), tensor(5.))
    """
    if not isinstance(primals, tuple):
        raise RuntimeError(f"jvp: the primals must be a tuple, such as (x,), not {type(primals).__name__}")
    directions = tensor_leaves("jvp", "the tangents", _trees.aligned("jvp", "the tangent", tangents, primals))
    with _C._JvpLevel() as level:
        duals = map(level.pair, tensor_leaves("jvp", "the primals", primals), directions)
        output, aux = split_aux("jvp", func(*_trees.filled(primals, duals)), has_aux)

        def tangent_of(leaf: Var) -> Var:
            tangent = level.tangent(leaf)
            if tangent is None and strict:
                raise RuntimeError(
                    "jvp: an output does not depend on the primals; pass strict=False for zeros"
                )
            return _C.zeros_like(leaf) if tangent is None else tangent.contiguous()

        slopes = _trees.filled(output, map(tangent_of, _outputs("jvp", output)))
        output, aux = _unwrapped(level, (output, aux))
    return (output, slopes, aux) if has_aux else (output, slopes)


def linearize(func: Callable[..., Any], *primals: Any) -> tuple[Any, Callable[..., Any]]:
    """`func(*primals)`, and the function from the primals' tangents to the output's. `func` runs only once."""
    output, pullback, _ = record("linearize", func, primals, False)
    zeros = [_C.zeros_like(leaf) for leaf in _trees.leaves(output)]
    varying = {i: zero for i, zero in enumerate(zeros) if zero.is_floating_point() or zero.is_complex()}

    def like_output(chosen: dict[int, Var]) -> Any:
        return _trees.filled(
            output, (chosen[i] if i in chosen else _C.zeros_like(zero) for i, zero in enumerate(zeros))
        )

    # The pullback is linear, so its own pullback is the same at every point: it is the forward derivative.
    _, push_forward, _ = record("linearize", lambda seeds: pullback(like_output(seeds)), (varying,), False)

    def derivative(*tangents: Any) -> Any:
        return like_output(push_forward(tangents)[0])

    return output, derivative


def functionalize(func: Callable[..., Any], *, remove: str = "mutations") -> Callable[..., Any]:
    """`func` itself. In PyTorch this changes only the ops that a tracer sees, and the transforms here take writes."""
    if remove not in ("mutations", "mutations_and_views"):
        raise RuntimeError(f"functionalize: remove is 'mutations' or 'mutations_and_views', not {remove!r}")
    return func
