"""The multivariate normal distribution."""

import math
from collections.abc import Sequence
from typing import ClassVar

from ... import _C, linalg
from ..._C import Var
from ..._constructors import broadcast_shapes
from .. import constraints
from .._math import LOG_ROOT_TWO_PI
from ..distribution import Distribution
from ..utils import lazy_property

__all__ = ["MultivariateNormal"]


def _squared_distance(scale_tril: Var, offsets: Var) -> Var:
    """|L^-1 x|^2 for factors (batch..., n, n) and offsets (samples..., batch..., n)."""
    extra = max(offsets.ndim + 1 - scale_tril.ndim, 0)
    samples, rest = offsets.shape[:extra], offsets.shape[extra:]
    # The samples become the columns of one system, so that no factor is copied for each.
    columns = offsets.reshape(math.prod(samples), *rest).movedim(0, -1)
    dtype = _C.promote_types(scale_tril.dtype, columns.dtype)
    whitened = linalg.solve_triangular(scale_tril.to(dtype), columns.to(dtype), upper=False)
    squares = whitened.square().sum(-2).movedim(-1, 0)
    return squares.reshape(samples + squares.shape[1:])


def _inverse_of_lower(lower: Var) -> Var:
    return linalg.solve_triangular(
        lower, _C.eye(lower.shape[-1], dtype=lower.dtype, device=lower.device), upper=False
    )


class MultivariateNormal(Distribution):
    """The Gaussian over vectors. Give one of the covariance, its inverse, and its lower Cholesky factor."""

    arg_constraints: ClassVar = {
        "loc": constraints.real_vector,
        "covariance_matrix": constraints.positive_definite,
        "precision_matrix": constraints.positive_definite,
        "scale_tril": constraints.lower_cholesky,
    }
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
        forms = {
            "covariance_matrix": covariance_matrix,
            "precision_matrix": precision_matrix,
            "scale_tril": scale_tril,
        }
        given = [(name, matrix) for name, matrix in forms.items() if matrix is not None]
        if len(given) != 1:
            raise ValueError(
                "MultivariateNormal: give exactly one of covariance_matrix, precision_matrix and scale_tril"
            )
        name, matrix = given[0]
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
        setattr(self, name, matrix)  # checked before it is broadcast, which would repeat the work
        super().__init__(batch_shape, (size,), validate_args)
        setattr(self, name, self._for_each(matrix))
        if name == "precision_matrix":
            # Reversing both axes gives precision = U U^T with U upper, so covariance = U^-T U^-1.
            matrix = _inverse_of_lower(linalg.cholesky(matrix.flip(-2, -1)).flip(-2, -1).mT)
        elif name == "covariance_matrix":
            matrix = linalg.cholesky(matrix)
        self._unbroadcasted_scale_tril = matrix

    def _for_each(self, matrix: Var) -> Var:
        return matrix.expand(self._batch_shape + matrix.shape[-2:])

    @lazy_property
    def scale_tril(self) -> Var:
        """The lower triangular L with L @ L.mT as the covariance."""
        return self._for_each(self._unbroadcasted_scale_tril)

    @lazy_property
    def covariance_matrix(self) -> Var:
        """The covariance, of shape (batch..., n, n)."""
        return self._for_each(self._unbroadcasted_scale_tril @ self._unbroadcasted_scale_tril.mT)

    @lazy_property
    def precision_matrix(self) -> Var:
        """The covariance's inverse."""
        inverse = _inverse_of_lower(self._unbroadcasted_scale_tril)
        return self._for_each(inverse.mT @ inverse)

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

    def rsample(self, sample_shape: Sequence[int] = ()) -> Var:
        factor = self._unbroadcasted_scale_tril
        noise = _C.randn(self._extended_shape(sample_shape), dtype=factor.dtype, device=factor.device)
        return self.loc + (noise.unsqueeze(-2) @ factor.mT).squeeze(-2)

    def log_prob(self, value: Var) -> Var:
        distance = _squared_distance(self._unbroadcasted_scale_tril, self._checked(value) - self.loc)
        return -0.5 * distance - self._half_log_determinant - self._event_shape[0] * LOG_ROOT_TWO_PI

    def entropy(self) -> Var:
        return (self._half_log_determinant + self._event_shape[0] * (0.5 + LOG_ROOT_TWO_PI)).expand(
            self._batch_shape
        )
