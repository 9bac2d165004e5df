"""Transforms onto sets of vectors and matrices."""

import math
from collections.abc import Sequence
from typing import Any

from ... import _C, linalg
from ..._C import Var
from ..._limits import finfo
from ..._types import Size
from .. import constraints
from .._math import softplus, triangle_side
from ..utils import tril_matrix_to_vec, vec_to_tril_matrix
from ._base import Fixed, Lossy, Transform


def _last_sizes(transform: Transform, shape: Sequence[int], count: int) -> Size:
    if len(shape) < count:
        raise ValueError(
            f"{type(transform).__name__}: needs {count} or more dimensions, not shape {tuple(shape)}"
        )
    return Size(shape[len(shape) - count :])


def _sums_after(x: Var) -> Var:
    """For each element but the last, the sum of those that follow it."""
    return x[..., 1:].flip(-1).cumsum(-1).flip(-1)


def _sums_before(x: Var) -> Var:
    """For each place up to the one after the last, the sum of the elements before it."""
    return _C.cat([x.new_zeros(*x.shape[:-1], 1), x.cumsum(-1)], -1)


class SoftmaxTransform(Lossy):
    """y = softmax(x) over the last dimension, which forgets a shift of x. `StickBreakingTransform` is invertible."""

    domain = constraints.real_vector
    codomain = constraints.simplex

    def _call(self, x: Var) -> Var:
        return x.softmax(-1)

    def _inverse(self, y: Var) -> Var:
        return y.log()

    def forward_shape(self, shape: Size) -> Size:
        _last_sizes(self, shape, 1)
        return shape

    inverse_shape = forward_shape


class StickBreakingTransform(Fixed):
    """n numbers to n + 1 probabilities: each takes a share of what is left, and zeros give equal ones."""

    bijective = True
    domain = constraints.real_vector
    codomain = constraints.simplex

    @staticmethod
    def _offsets(x: Var) -> Var:
        return _C.arange(x.shape[-1], 0, -1, dtype=x.dtype, device=x.device).log()

    def _log_shares(self, x: Var) -> tuple[Var, Var]:
        """Of what each step takes, and of what it leaves."""
        odds = x - self._offsets(x)
        return -softplus(-odds), -softplus(odds)

    def _call(self, x: Var) -> Var:
        taken, left = self._log_shares(x)
        logarithms = _sums_before(left) + _C.cat([taken, x.new_zeros(*x.shape[:-1], 1)], -1)
        return logarithms.softmax(-1).clamp(min=finfo(x.dtype).tiny)

    def _inverse(self, y: Var) -> Var:
        rest = _sums_after(y).clamp(min=finfo(y.dtype).tiny)
        return y[..., :-1].log() - rest.log() + self._offsets(rest)

    def log_abs_det_jacobian(self, x: Var, y: Var) -> Var:
        taken, left = self._log_shares(x)
        return (taken + left.cumsum(-1)).sum(-1)

    def forward_shape(self, shape: Size) -> Size:
        return Size((*shape[:-1], _last_sizes(self, shape, 1)[0] + 1))

    def inverse_shape(self, shape: Size) -> Size:
        return Size((*shape[:-1], _last_sizes(self, shape, 1)[0] - 1))


class CorrCholeskyTransform(Fixed):
    """n (n - 1) / 2 numbers to the Cholesky factor of a correlation matrix, whose partial correlations are their tanh."""

    bijective = True
    domain = constraints.real_vector
    codomain = constraints.corr_cholesky

    @staticmethod
    def _log_shares(lower: Var) -> tuple[Var, Var]:
        """Of its row's length, the share that each entry leaves (1 / cosh), and the share that is left for it."""
        left = math.log(2) - _C.logaddexp(lower, -lower)
        return left.tril(-1), _sums_before(left.tril(-1)[..., :-1])

    def _call(self, x: Var) -> Var:
        lower = vec_to_tril_matrix(x, -1)
        identity = _C.eye(lower.shape[-1], dtype=x.dtype, device=x.device)
        return (lower.tanh() + identity) * self._log_shares(lower)[1].exp()

    def _inverse(self, y: Var) -> Var:
        rest = _C.cat([_sums_after(y.square()), y[..., :1]], -1)  # the last column is never read
        return (tril_matrix_to_vec(y, -1) * tril_matrix_to_vec(rest, -1).rsqrt()).asinh()

    def log_abs_det_jacobian(self, x: Var, y: Var, intermediates: Any = None) -> Var:
        """`intermediates` is PyTorch's, which does not use it either."""
        left, room = self._log_shares(vec_to_tril_matrix(x, -1))
        return (2 * left + room.tril(-1)).sum((-2, -1))

    def forward_shape(self, shape: Size) -> Size:
        side = triangle_side(_last_sizes(self, shape, 1)[0], -1)
        return Size((*shape[:-1], side, side))

    def inverse_shape(self, shape: Size) -> Size:
        rows, columns = _last_sizes(self, shape, 2)
        if rows != columns:
            raise ValueError(f"CorrCholeskyTransform: needs square matrices, not shape {tuple(shape)}")
        return Size((*shape[:-2], math.comb(rows, 2)))


class LowerCholeskyTransform(Lossy):
    """A matrix's lower triangle, with the exponential of its diagonal."""

    domain = constraints.independent(constraints.real, 2)
    codomain = constraints.lower_cholesky

    def _call(self, x: Var) -> Var:
        return x.tril(-1) + x.diagonal(0, -2, -1).exp().diag_embed()

    def _inverse(self, y: Var) -> Var:
        return y.tril(-1) + y.diagonal(0, -2, -1).log().diag_embed()


class PositiveDefiniteTransform(Lossy):
    """y = L @ L.mT, for the L of `LowerCholeskyTransform`."""

    domain = constraints.independent(constraints.real, 2)
    codomain = constraints.positive_definite

    def _call(self, x: Var) -> Var:
        factor = LowerCholeskyTransform()(x)
        return factor @ factor.mT

    def _inverse(self, y: Var) -> Var:
        return LowerCholeskyTransform().inv(linalg.cholesky(y))


class ReshapeTransform(Transform):
    """Gives the last dimensions, of `in_shape`, the `out_shape`."""

    bijective = True

    def __init__(self, in_shape: Sequence[int], out_shape: Sequence[int], cache_size: int = 0) -> None:
        super().__init__(cache_size)
        self.in_shape, self.out_shape = Size(in_shape), Size(out_shape)
        if math.prod(in_shape) != math.prod(out_shape):
            raise ValueError(
                f"ReshapeTransform: {tuple(in_shape)} and {tuple(out_shape)} differ in their element count"
            )
        self.domain = constraints.independent(constraints.real, len(in_shape))
        self.codomain = constraints.independent(constraints.real, len(out_shape))

    def _batch(self, shape: Size, event: Size) -> Size:
        if _last_sizes(self, shape, len(event)) != event:
            raise ValueError(f"ReshapeTransform: the shape {tuple(shape)} does not end in {tuple(event)}")
        return Size(shape[: len(shape) - len(event)])

    def _call(self, x: Var) -> Var:
        return x.reshape(self.forward_shape(x.shape))

    def _inverse(self, y: Var) -> Var:
        return y.reshape(self.inverse_shape(y.shape))

    def log_abs_det_jacobian(self, x: Var, y: Var) -> Var:
        return x.new_zeros(self._batch(x.shape, self.in_shape))

    def forward_shape(self, shape: Size) -> Size:
        return self._batch(shape, self.in_shape) + self.out_shape

    def inverse_shape(self, shape: Size) -> Size:
        return self._batch(shape, self.out_shape) + self.in_shape

    def _is_same_as(self, other: Any) -> bool:
        return (self.in_shape, self.out_shape) == (other.in_shape, other.out_shape)
