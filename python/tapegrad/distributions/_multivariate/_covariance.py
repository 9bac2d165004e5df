"""What the distributions share that take a covariance in one of three forms."""

import math
from collections.abc import Callable, Sequence
from typing import Any, ClassVar

from ... import _C, linalg
from ..._C import Var
from .. import constraints
from ..distribution import Distribution
from ..utils import lazy_property


def inverse_of_lower(lower: Var) -> Var:
    return linalg.solve_triangular(
        lower, _C.eye(lower.shape[-1], dtype=lower.dtype, device=lower.device), upper=False
    )


def on_columns(solve: Callable[[Var], Var], matrices: Var, vectors: Var) -> Var:
    """solve(columns), for the systems of matrices (batch..., n, n) and vectors (samples..., batch..., n).

    The samples become the columns of one system, so that no matrix is copied for each.
    """
    extra = max(vectors.ndim + 1 - matrices.ndim, 0)
    samples, rest = vectors.shape[:extra], vectors.shape[extra:]
    results = solve(vectors.reshape(math.prod(samples), *rest).movedim(0, -1)).movedim(-1, 0)
    return results.reshape(samples + results.shape[1:])


def given_form(owner: str, *forms: Var | None) -> tuple[str, Var]:
    """The name and the value of the one form that was given."""
    pairs = zip(OverCovariance.arg_constraints, forms, strict=True)
    given = [(name, matrix) for name, matrix in pairs if matrix is not None]
    if len(given) != 1:
        raise ValueError(f"{owner}: give exactly one of covariance_matrix, precision_matrix and scale_tril")
    return given[0]


class OverCovariance(Distribution):
    """Works with the Cholesky factor, and makes the other forms when they are read."""

    arg_constraints: ClassVar[Any] = {
        "covariance_matrix": constraints.positive_definite,
        "precision_matrix": constraints.positive_definite,
        "scale_tril": constraints.lower_cholesky,
    }

    def _start(
        self,
        name: str,
        matrix: Var,
        batch_shape: Sequence[int],
        event_shape: Sequence[int],
        validate_args: bool | None,
    ) -> None:
        setattr(self, name, matrix)  # checked before it is broadcast, which would repeat the work
        Distribution.__init__(self, batch_shape, event_shape, validate_args)
        setattr(self, name, self._for_each(matrix))
        if name == "precision_matrix":
            # Reversing both axes gives precision = U U^T with U upper, so covariance = U^-T U^-1.
            matrix = inverse_of_lower(linalg.cholesky(matrix.flip(-2, -1)).flip(-2, -1).mT)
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
        inverse = inverse_of_lower(self._unbroadcasted_scale_tril)
        return self._for_each(inverse.mT @ inverse)
