"""The multivariate normal distribution."""

from collections.abc import Sequence
from typing import ClassVar

from ... import _C, linalg
from ..._C import Var
from ..._constructors import broadcast_shapes
from .. import constraints
from .._math import LOG_ROOT_TWO_PI
from ._covariance import OverCovariance, given_form, inverse_of_lower, on_columns

__all__ = ["MultivariateNormal"]


def _batch_mahalanobis(scale_tril: Var, offsets: Var) -> Var:
    """|L^-1 x|^2 for factors (batch..., n, n) and offsets (samples..., batch..., n). Libraries import this name."""
    dtype = _C.promote_types(scale_tril.dtype, offsets.dtype)

    def squared_lengths(columns: Var) -> Var:
        return linalg.solve_triangular(scale_tril.to(dtype), columns.to(dtype), upper=False).square().sum(-2)

    return on_columns(squared_lengths, scale_tril, offsets)


class MultivariateNormal(OverCovariance):
    """The Gaussian over vectors. Give one of the covariance, its inverse, and its lower Cholesky factor.

        log_prob(x) = -((x - loc) @ inverse(C) @ (x - loc) + log(det(C)) + n log(2 pi)) / 2

    Shapes: `loc` is (..., n), and the covariance C is (..., n, n). Unlike `Normal`'s, `log_prob` gives one number for
    a whole vector.

    >>> gaussian = tapegrad.distributions.MultivariateNormal(tapegrad.zeros(2), tapegrad.eye(2))
    >>> gaussian.sample((5,)).shape, gaussian.log_prob(tapegrad.zeros(2))  # -log(2 pi)
    (tapegrad.Size([5, 2]), tensor(-1.8379))
    """

    arg_constraints: ClassVar = {"loc": constraints.real_vector, **OverCovariance.arg_constraints}
    support = constraints.real_vector
    has_rsample = True

    def __init__(
        self,
        loc: Var,
        covariance_matrix: Var | None = None,
        precision_matrix: Var | None = None,
        scale_tril: Var | None = None,
        validate_args: bool | None = None,
    ) -> None:
        name, matrix = given_form("MultivariateNormal", covariance_matrix, precision_matrix, scale_tril)
        if (
            loc.ndim < 1
            or matrix.ndim < 2
            or matrix.shape[-2] != matrix.shape[-1]
            or loc.shape[-1] not in (1, matrix.shape[-1])
        ):
            raise ValueError(
                f"MultivariateNormal: needs loc (..., n) and {name} (..., n, n), not "
                f"{tuple(loc.shape)} and {tuple(matrix.shape)}"
            )
        batch_shape, size = broadcast_shapes(loc.shape[:-1], matrix.shape[:-2]), matrix.shape[-1]
        self.loc = loc.expand(*batch_shape, size)
        self._start(name, matrix, batch_shape, (size,), validate_args)

    @property
    def mean(self) -> Var:
        return self.loc

    @property
    def mode(self) -> Var:
        return self.loc

    @property
    def variance(self) -> Var:
        return self._unbroadcasted_scale_tril.square().sum(-1).expand(self._extended_shape())

    @property
    def _half_log_determinant(self) -> Var:
        return self._unbroadcasted_scale_tril.diagonal(0, -2, -1).log().sum(-1)

    @property
    def _precision_diagonal(self) -> Var:
        return inverse_of_lower(self._unbroadcasted_scale_tril).square().sum(-2)

    def _squared_distance(self, offsets: Var) -> Var:
        return _batch_mahalanobis(self._unbroadcasted_scale_tril, offsets)

    def rsample(self, sample_shape: Sequence[int] = ()) -> Var:
        factor = self._unbroadcasted_scale_tril
        noise = _C.randn(self._extended_shape(sample_shape), dtype=factor.dtype, device=factor.device)
        return self.loc + (noise.unsqueeze(-2) @ factor.mT).squeeze(-2)

    def log_prob(self, value: Var) -> Var:
        distance = self._squared_distance(self._checked(value) - self.loc)
        return -0.5 * distance - self._half_log_determinant - self._event_shape[0] * LOG_ROOT_TWO_PI

    def entropy(self) -> Var:
        return (self._half_log_determinant + self._event_shape[0] * (0.5 + LOG_ROOT_TWO_PI)).expand(
            self._batch_shape
        )
