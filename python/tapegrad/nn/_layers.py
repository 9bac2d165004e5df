"""The layers that are a few lines over other ops."""

import itertools

from .. import _C, _types
from .._C import Var
from .._overriding import overridable

__all__ = ["conv_tbc", "grouped_mm"]


@overridable
def conv_tbc(input: Var, weight: Var, bias: Var, pad: int = 0) -> Var:
    """`conv1d` of (time, batch, inputs) with a weight (kernel, inputs, outputs)."""
    if input.ndim != 3 or weight.ndim != 3:
        raise RuntimeError(
            f"conv_tbc: the input and the weight need 3 dimensions, not {tuple(input.shape)} and {tuple(weight.shape)}"
        )
    return (
        _C._nn_conv1d(input.permute(1, 2, 0), weight.permute(2, 1, 0), bias, 1, pad)
        .permute(2, 0, 1)
        .contiguous()
    )


def _pieces(matrix: Var, dim: int, offs: Var) -> tuple[Var, ...]:
    """The matrix of each group, and then what is left over of a 2D operand."""
    if matrix.ndim == 3:
        if len(matrix) != len(offs):
            raise RuntimeError(
                f"grouped_mm: {len(offs)} offsets do not fit an operand of shape {tuple(matrix.shape)}"
            )
        return matrix.unbind()
    bounds = [0, *offs.tolist(), matrix.shape[dim]]
    sizes = [end - start for start, end in itertools.pairwise(bounds)]
    if min(sizes) < 0:
        raise RuntimeError(
            f"grouped_mm: the offsets must rise from 0 to at most {bounds[-1]}, but are {bounds[1:-1]}"
        )
    return matrix.split(sizes, dim)


@overridable
def grouped_mm(
    mat_a: Var,
    mat_b: Var,
    *,
    offs: Var | None = None,
    bias: Var | None = None,
    out_dtype: _types.dtype | None = None,
) -> Var:
    """A matrix product for each group, as a mixture of experts needs. A 3D operand has one matrix for each.

    `offs` holds the groups' ends: along the rows of a 2D `mat_a`, the columns of a 2D `mat_b`, or the dimension
    that is summed when both are 2D. Rows or columns past the last end give zeros. `bias` is added to each product.
    The offsets are read into Python, so a step that uses them cannot be replayed.
    """
    ranks = mat_a.ndim, mat_b.ndim
    has_offsets = offs is not None and offs.ndim == 1 and len(offs) > 0 and not offs.is_floating_point()
    if not {*ranks} <= {2, 3} or not (offs is None if ranks == (3, 3) else has_offsets):
        raise RuntimeError(
            f"grouped_mm: needs two 3D operands, or a 2D one and a vector of integer `offs`; the shapes are "
            f"{tuple(mat_a.shape)} and {tuple(mat_b.shape)}"
        )
    dtype = out_dtype or mat_a.dtype
    if dtype.itemsize > mat_a.dtype.itemsize:
        mat_a, mat_b = mat_a.to(dtype), mat_b.to(dtype)

    def shifted(product: Var) -> Var:
        return (product if bias is None else product + bias).to(dtype)

    if offs is None:
        return shifted(_C.bmm(mat_a, mat_b))
    cuts_sum = ranks == (2, 2)
    lefts, rights = _pieces(mat_a, int(cuts_sum), offs), _pieces(mat_b, int(not cuts_sum), offs)
    products = [shifted(_C.mm(lefts[i], rights[i])) for i in range(len(offs))]
    if cuts_sum:
        return _C.stack(products)
    if ranks == (2, 3):
        return _C.cat([*products, products[0].new_zeros(len(lefts[-1]), mat_b.shape[2])])
    return _C.cat([*products, products[0].new_zeros(mat_a.shape[1], rights[-1].shape[1])], 1)
