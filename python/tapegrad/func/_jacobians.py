"""Whole Jacobians and Hessians, as batched passes."""

import functools
from collections.abc import Callable
from typing import Any

from .. import _C
from .._C import Var
from . import _trees
from ._derivatives import Argnums, fix_others, jvp, record, tensor_leaves
from ._vmap import vmap


def _basis(op: str, like: list[Var]) -> list[Var]:
    """For each tensor, its share of the rows of one identity matrix over all their elements."""
    if any(x.is_complex() for x in like):
        raise RuntimeError(f"{op}: needs real inputs and outputs; use view_as_real")
    sizes = [x.numel() for x in like]
    columns = _C.eye(sum(sizes), dtype=like[0].dtype, device=like[0].device).split(sizes, 1)
    return [block.to(x.dtype).reshape(sum(sizes), *x.shape) for block, x in zip(columns, like, strict=True)]


def jacrev(
    func: Callable[..., Any], argnums: Argnums = 0, *, has_aux: bool = False, chunk_size: int | None = None
) -> Callable[..., Any]:
    """The function that gives `func`'s Jacobian (output..., input...) in reverse mode: best for few outputs.

    For each output there is a Jacobian by each chosen argument. `chunk_size` bounds how many rows run at once.

        J[i, j] = d output[i] / d input[j]

    >>> def sum_and_product(x):
    ...     return tapegrad.stack([x.sum(), x.prod()])
    >>> tapegrad.func.jacrev(sum_and_product)(tapegrad.tensor([2.0, 3.0, 4.0]))
    tensor([[ 1.,  1.,  1.],
            [12.,  8.,  6.]])
    """

    @functools.wraps(func, updated=())
    def differentiated(*args: Any, **kwargs: Any) -> Any:
        of_chosen, chosen = fix_others("jacrev", func, argnums, args, kwargs)
        output, pullback, aux = record("jacrev", of_chosen, (chosen,), has_aux)
        outputs = _trees.leaves(output)
        if any(x.is_complex() for x in tensor_leaves("jacrev", "the differentiated arguments", chosen)):
            raise RuntimeError("jacrev: needs real inputs and outputs; use view_as_real")
        (rows,) = vmap(pullback, chunk_size=chunk_size)(_trees.filled(output, _basis("jacrev", outputs)))
        pieces = [stack.split([y.numel() for y in outputs]) for stack in _trees.leaves(rows)]
        blocks = (
            _trees.filled(chosen, (p[i].reshape(y.shape + p[i].shape[1:]) for p in pieces))
            for i, y in enumerate(outputs)
        )
        jacobian = _trees.filled(output, blocks)
        return (jacobian, aux) if has_aux else jacobian

    return differentiated


def jacfwd(
    func: Callable[..., Any], argnums: Argnums = 0, has_aux: bool = False, *, randomness: str = "error"
) -> Callable[..., Any]:
    """Like `jacrev`, in forward mode: best for few inputs. `randomness` is `vmap`'s.

    Shapes: the Jacobian has the output's dimensions, and then the input's.

    >>> tapegrad.func.jacfwd(lambda t: tapegrad.stack([t, t**2, t**3]))(tapegrad.tensor(2.0))
    tensor([ 1.,  4., 12.])
    """

    @functools.wraps(func, updated=())
    def differentiated(*args: Any, **kwargs: Any) -> Any:
        of_chosen, chosen = fix_others("jacfwd", func, argnums, args, kwargs)
        inputs = tensor_leaves("jacfwd", "the differentiated arguments", chosen)

        def push(tangent: Any) -> tuple[Any, ...]:
            return jvp(of_chosen, (chosen,), (tangent,), has_aux=has_aux)[1:]

        def blocks(columns: Var) -> Any:
            pieces = zip(columns.split([x.numel() for x in inputs], -1), inputs, strict=True)
            return _trees.filled(chosen, (piece.reshape(columns.shape[:-1] + x.shape) for piece, x in pieces))

        batched = vmap(push, out_dims=(-1, None) if has_aux else -1, randomness=randomness)
        columns, *aux = batched(_trees.filled(chosen, _basis("jacfwd", inputs)))
        return (_trees.mapped(blocks, columns), *aux) if has_aux else _trees.mapped(blocks, columns)

    return differentiated


def hessian(func: Callable[..., Any], argnums: Argnums = 0) -> Callable[..., Any]:
    """The function that gives `func`'s Hessian, by forward mode over reverse mode.

        H[i, j] = d^2 func / (d x[i] d x[j])

    Shapes: a scalar function of (n,) gives (n, n).

    >>> tapegrad.func.hessian(lambda x: x[0] ** 2 * x[1])(tapegrad.tensor([3.0, 5.0]))
    tensor([[10.,  6.],
            [ 6.,  0.]])
    """
    return jacfwd(jacrev(func, argnums), argnums)
