"""Products of matrices that are stored as narrow floats with scales. They compute in float32."""

import enum
from collections.abc import Sequence
from typing import Any

from .. import _C, _types
from .._C import Var
from .._overriding import overridable
from ._layers import grouped_mm

__all__ = ["ScalingType", "SwizzleType", "scaled_grouped_mm", "scaled_mm"]

_BFLOAT16 = _types.DTYPES["bfloat16"]


class ScalingType(enum.Enum):
    """Which elements of a matrix share a scale. The recipes by blocks follow a GPU's layouts, and are refused."""

    TensorWise = 0
    RowWise = 1
    BlockWise1x16 = 2
    BlockWise1x32 = 3
    BlockWise1x128 = 4
    BlockWise128x128 = 5


class SwizzleType(enum.Enum):
    """The order in which the scales of blocks lie in memory."""

    NO_SWIZZLE = 0
    SWIZZLE_32_4_4 = 1


_Scale = Var | list[Var]
_Recipe = ScalingType | list[ScalingType]
_Swizzle = SwizzleType | list[SwizzleType] | None


def _only(op: str, value: Any) -> Any:
    """An argument that may come in a list, with an item for each level of scales."""
    if not isinstance(value, list | tuple):
        return value
    if len(value) > 1:
        raise NotImplementedError(f"{op}: takes one level of scales, not {len(value)}")
    return value[0] if value else None


def _checked_scale(op: str, scale: _Scale, recipe: _Recipe, swizzle: _Swizzle, shape: Sequence[int]) -> Var:
    """The scale in float32, with `shape` if there is one for each row, and else 0-d."""
    factors: Var = _only(op, scale)
    kind, order = _only(op, recipe), _only(op, swizzle) or SwizzleType.NO_SWIZZLE
    if kind not in (ScalingType.TensorWise, ScalingType.RowWise) or order is not SwizzleType.NO_SWIZZLE:
        raise NotImplementedError(
            f"{op}: takes TensorWise and RowWise scales without a swizzle, not {kind} with {order}"
        )
    if kind is ScalingType.TensorWise and factors.numel() == 1:
        return factors.float().reshape(())
    if kind is ScalingType.RowWise and factors.shape == tuple(shape):
        return factors.float()
    wanted = f"shape {tuple(shape)}" if kind is ScalingType.RowWise else "one element"
    raise RuntimeError(f"{op}: a {kind.name} scale needs {wanted}, not shape {tuple(factors.shape)}")


def _check_contraction(op: str, dims: Sequence[int], mat_a: Var, mat_b: Var) -> None:
    if dims and (
        len(dims) != 2 or dims[0] not in (-1, mat_a.ndim - 1) or dims[1] not in (-2, mat_b.ndim - 2)
    ):
        raise NotImplementedError(f"{op}: contraction_dim can only be (-1, -2), not {tuple(dims)}")


@overridable
def scaled_mm(
    mat_a: Var,
    mat_b: Var,
    scale_a: _Scale,
    scale_recipe_a: _Recipe,
    scale_b: _Scale,
    scale_recipe_b: _Recipe,
    swizzle_a: _Swizzle = None,
    swizzle_b: _Swizzle = None,
    bias: Var | None = None,
    output_dtype: _types.dtype | None = _BFLOAT16,
    contraction_dim: Sequence[int] = (),
    use_fast_accum: bool = False,
) -> Var:
    """(mat_a * scale_a) @ (mat_b * scale_b) + bias, for (m, k) and (k, n) matrices, usually of 8-bit floats.

    `RowWise` scales have the shapes (m, 1) and (1, n). An `output_dtype` of None is that of `mat_a`.
    `use_fast_accum` only permits a coarser sum, and changes nothing.
    """
    if mat_a.ndim != 2 or mat_b.ndim != 2:
        raise RuntimeError(
            f"scaled_mm: needs two matrices, not shapes {tuple(mat_a.shape)} and {tuple(mat_b.shape)}"
        )
    _check_contraction("scaled_mm", contraction_dim, mat_a, mat_b)
    left = _checked_scale("scaled_mm", scale_a, scale_recipe_a, swizzle_a, (mat_a.shape[0], 1))
    right = _checked_scale("scaled_mm", scale_b, scale_recipe_b, swizzle_b, (1, mat_b.shape[1]))
    product = _C.mm(mat_a.float() * left, mat_b.float() * right)
    return (product if bias is None else product + bias.float()).to(output_dtype or mat_a.dtype)


@overridable
def scaled_grouped_mm(
    mat_a: Var,
    mat_b: Var,
    scale_a: _Scale,
    scale_recipe_a: _Recipe,
    scale_b: _Scale,
    scale_recipe_b: _Recipe,
    swizzle_a: _Swizzle = None,
    swizzle_b: _Swizzle = None,
    bias: Var | None = None,
    offs: Var | None = None,
    output_dtype: _types.dtype | None = _BFLOAT16,
    contraction_dim: Sequence[int] = (),
    use_fast_accum: bool = False,
) -> Var:
    """`grouped_mm` of scaled operands, with the arguments of `scaled_mm`.

    A `RowWise` scale has its operand's shape without the dimension that is summed. If both operands are 2D, it is
    the scales of all the groups in one vector.
    """
    op, ranks = "scaled_grouped_mm", (mat_a.ndim, mat_b.ndim)
    if not {*ranks} <= {2, 3} or (ranks == (2, 2) and (offs is None or offs.ndim != 1)):
        raise RuntimeError(
            f"{op}: needs two 3D operands, or a 2D one and a vector of `offs`; the shapes are "
            f"{tuple(mat_a.shape)} and {tuple(mat_b.shape)}"
        )
    _check_contraction(op, contraction_dim, mat_a, mat_b)
    groups = len(offs) if offs is not None and ranks == (2, 2) else 1
    rows = (*mat_a.shape[:-2], groups * mat_a.shape[-2])
    columns = (*mat_b.shape[:-2], groups * mat_b.shape[-1])
    left = _checked_scale(op, scale_a, scale_recipe_a, swizzle_a, rows)
    right = _checked_scale(op, scale_b, scale_recipe_b, swizzle_b, columns)
    if ranks == (2, 2):  # the groups share each row, so their scales go on the products
        left, right = (x.reshape(groups, -1) if x.ndim else x.reshape(1, 1) for x in (left, right))
        product = grouped_mm(mat_a.float(), mat_b.float(), offs=offs) * left[:, :, None] * right[:, None]
        product = product if bias is None else product + bias.float()
    else:
        left, right = _C.atleast_1d(left).unsqueeze(-1), _C.atleast_1d(right).unsqueeze(-2)
        product = grouped_mm(mat_a.float() * left, mat_b.float() * right, offs=offs, bias=bias)
    return product.to(output_dtype or mat_a.dtype)
