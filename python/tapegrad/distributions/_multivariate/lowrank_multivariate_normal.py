"""Multivariate normal distributions whose covariance is a diagonal matrix plus one of low rank."""

from collections.abc import Sequence
from typing import ClassVar

from ... import _C, linalg
from ..._C import Var
from ..._constructors import broadcast_shapes
from .. import constraints
from .._math import LOG_ROOT_TWO_PI, result_dtype
from ..distribution import Distribution
from ..utils import lazy_property
from ._covariance import inverse_of_lower, on_columns

__all__ = ["LowRankMultivariateNormal"]


def _times(matrices: Var, vectors: Var) -> Var:
    """No matrix is copied for each sample."""
    return _C.einsum("...ij,...j->...i", matrices, vectors)


class LowRankMultivariateNormal(Distribution):
    """The Gaussian with the covariance cov_factor @ cov_factor.mT + diag(cov_diag), which it never has to form."""

    arg_constraints: ClassVar = {
        "loc": constraints.real_vector,
        "cov_factor": constraints.independent(constraints.real, 2),
        "cov_diag": constraints.independent(constraints.positive, 1),
    }
    support = constraints.real_vector
    has_rsample = True

    def __init__(self, loc: Var, cov_factor: Var, cov_diag: Var, validate_args: bool | None = None) -> None:
        shapes = [tuple(x.shape) for x in (loc, cov_factor, cov_diag)]
        if not loc.ndim or not loc.shape[-1:] == cov_factor.shape[-2:-1] == cov_diag.shape[-1:]:
            raise ValueError(
                f"LowRankMultivariateNormal: needs loc (..., n), cov_factor (..., n, k) and cov_diag (..., n), "
                f"not {shapes}"
            )
        try:
            batch = broadcast_shapes(loc.shape[:-1], cov_factor.shape[:-2], cov_diag.shape[:-1])
        except RuntimeError as error:
            raise ValueError(
                f"LowRankMultivariateNormal: the batches of {shapes} do not broadcast"
            ) from error
        self.loc, self.cov_diag = loc.expand(*batch, -1), cov_diag.expand(*batch, -1)
        self.cov_factor = cov_factor.expand(*batch, -1, -1)
        self._unbroadcasted_cov_factor, self._unbroadcasted_cov_diag = cov_factor, cov_diag
        super().__init__(batch, loc.shape[-1:], validate_args)
        # In float64: the factor W in units of the diagonal's root, and the lower C with C C^T = I + W^T W.
        self._root = cov_diag.double().sqrt()
        self._whitened = whitened = cov_factor / self._root.unsqueeze(-1)
        identity = _C.eye(whitened.shape[-1], dtype=whitened.dtype, device=whitened.device)
        self._capacitance = linalg.cholesky(whitened.mT @ whitened + identity)

    @property
    def _basis(self) -> Var:
        """B = W C^-T. By Woodbury's identity, the precision in those units is I - B B^T."""
        return self._whitened @ inverse_of_lower(self._capacitance).mT

    def _for_each(self, matrix: Var) -> Var:
        return matrix.to(self.cov_factor.dtype).expand(self._extended_shape() + self._event_shape)

    @property
    def _covariance(self) -> Var:
        factor = self._unbroadcasted_cov_factor.double()
        return factor @ factor.mT + self._unbroadcasted_cov_diag.diag_embed()

    @lazy_property
    def covariance_matrix(self) -> Var:
        """The covariance, of shape (batch..., n, n)."""
        return self._for_each(self._covariance)

    @lazy_property
    def scale_tril(self) -> Var:
        """The lower triangular L with L @ L.mT as the covariance."""
        return self._for_each(linalg.cholesky(self._covariance))

    @lazy_property
    def precision_matrix(self) -> Var:
        """The covariance's inverse."""
        basis = self._basis / self._root.unsqueeze(-1)
        return self._for_each((1 / self._root.square()).diag_embed() - basis @ basis.mT)

    @property
    def mean(self) -> Var:
        return self.loc

    @property
    def mode(self) -> Var:
        return self.loc

    @property
    def variance(self) -> Var:
        return self._unbroadcasted_cov_factor.square().sum(-1) + self.cov_diag

    @property
    def _half_log_determinant(self) -> Var:
        return self._root.log().sum(-1) + self._capacitance.diagonal(0, -2, -1).log().sum(-1)

    @property
    def _precision_diagonal(self) -> Var:
        return (1 - self._basis.square().sum(-1)) / self._root.square()

    def _squared_distance(self, offsets: Var) -> Var:
        """That of the likeliest split into the two kinds of noise. Unlike Woodbury's difference, it cannot cancel."""
        x = offsets.double() / self._root
        shared = on_columns(
            lambda columns: _C.cholesky_solve(columns, self._capacitance),
            self._capacitance,
            _times(self._whitened.mT, x),
        )
        return (x - _times(self._whitened, shared)).square().sum(-1) + shared.square().sum(-1)

    def rsample(self, sample_shape: Sequence[int] = ()) -> Var:
        shape, factor = self._extended_shape(sample_shape), self._unbroadcasted_cov_factor
        shared, own = (
            _C.randn((*shape[:-1], size), dtype=factor.dtype, device=factor.device)
            for size in (factor.shape[-1], shape[-1])
        )
        return self.loc + _times(factor, shared) + self._unbroadcasted_cov_diag.sqrt() * own

    def log_prob(self, value: Var) -> Var:
        distance = self._squared_distance(self._checked(value).double() - self.loc)
        density = -0.5 * distance - self._half_log_determinant - self._event_shape[0] * LOG_ROOT_TWO_PI
        return density.to(result_dtype(self.loc, value))

    def entropy(self) -> Var:
        entropy = self._half_log_determinant + self._event_shape[0] * (0.5 + LOG_ROOT_TWO_PI)
        return entropy.to(self.cov_factor.dtype).expand(self._batch_shape)
