"""The functions of `linalg` that are formulas in Python."""

import math
from collections.abc import Sequence
from typing import Any

from .. import _C
from .._C import Var
from .._constructors import broadcast_shapes
from .._overriding import overridable


@overridable
def multi_dot(tensors: Sequence[Var]) -> Var:
    """The product of matrices, in the order that takes the fewest operations. The two ends may be vectors."""
    if isinstance(tensors, Var):
        raise TypeError("multi_dot: takes a list of tensors, not one tensor")
    shapes = [tuple(x.shape) for x in tensors]
    if (
        len(shapes) < 2
        or {len(shapes[0]), len(shapes[-1])} - {1, 2}
        or any(len(s) != 2 for s in shapes[1:-1])
    ):
        raise RuntimeError(
            f"multi_dot: needs two or more matrices, or vectors at the ends, not shapes {shapes}"
        )
    # Factor i is sizes[i] by sizes[i + 1].
    sizes = [math.prod(shapes[0][:-1]), *(shape[0] for shape in shapes[1:]), math.prod(shapes[-1][1:])]

    # For each range of factors, the least cost and the product that has it, as nested pairs of their numbers.
    plans: dict[tuple[int, int], tuple[int, Any]] = {(i, i + 1): (0, i) for i in range(len(shapes))}
    for stop in range(2, len(sizes)):
        for start in range(stop - 2, -1, -1):
            for split in range(start + 1, stop):
                (left_cost, left), (right_cost, right) = plans[start, split], plans[split, stop]
                cost = left_cost + right_cost + sizes[start] * sizes[split] * sizes[stop]
                if split == start + 1 or cost < plans[start, stop][0]:
                    plans[start, stop] = cost, (left, right)
    return _planned_product(tensors, plans[0, len(shapes)][1])


def _planned_product(factors: Sequence[Var], plan: Any) -> Var:
    if isinstance(plan, int):
        return factors[plan]
    return _planned_product(factors, plan[0]) @ _planned_product(factors, plan[1])


@overridable
def vecdot(x: Var, y: Var, *, dim: int = -1) -> Var:
    """The sum of conj(x) y along `dim`, after broadcasting."""
    shape, dtype = broadcast_shapes(x.shape, y.shape) if x.shape != y.shape else x.shape, _C.result_type(x, y)
    if math.prod(shape) <= max(x.numel(), y.numel()) or not (dtype.is_floating_point or dtype.is_complex):
        return (x.conj() * y).sum(dim)
    # Both sides are broadcast, so a matrix product does it without holding every term.
    x, y = (side.to(dtype)[(None,) * (len(shape) - side.ndim)].movedim(dim, -1) for side in (x, y))
    return _C.einsum("...i,...i->...", x.conj(), y)


@overridable
def diagonal(A: Var, *, offset: int = 0, dim1: int = -2, dim2: int = -1) -> Var:
    """A view of the diagonals, by default those of the last two dimensions."""
    return A.diagonal(offset, dim1, dim2)
