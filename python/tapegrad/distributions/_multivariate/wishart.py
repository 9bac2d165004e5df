"""The Wishart distribution.

By Bartlett's decomposition, a value is L T T^T L^T for the scale's Cholesky factor L and a lower triangular T of
independent entries: standard normal ones, and on the diagonal the roots of Chi2(df - i) for i from 0.
"""

import math
from collections.abc import Sequence
from typing import Any

from ... import _C, linalg
from ..._C import Var
from ..._constructors import broadcast_shapes
from ..._limits import finfo
from .. import constraints
from .._math import LOG_ROOT_TWO_PI, defined_where, log_gamma_sample, result_dtype
from .._stirling import digamma_rest, gamma_entropy, gamma_log_density
from ..exp_family import ExponentialFamily
from ._covariance import OverCovariance, given_form

__all__ = ["Wishart"]


class Wishart(OverCovariance, ExponentialFamily):
    """The sum of x x^T over `df` Gaussian vectors. Give one of their covariance, its inverse, and its factor."""

    support = constraints.positive_definite
    has_rsample = True
    _mean_carrier_measure = 0

    def __init__(
        self,
        df: Var | float,
        covariance_matrix: Var | None = None,
        precision_matrix: Var | None = None,
        scale_tril: Var | None = None,
        validate_args: bool | None = None,
    ) -> None:
        name, matrix = given_form("Wishart", covariance_matrix, precision_matrix, scale_tril)
        if matrix.ndim < 2 or matrix.shape[-2] != matrix.shape[-1]:
            raise ValueError(f"Wishart: needs {name} (..., n, n), not {tuple(matrix.shape)}")
        df = _C.as_tensor(df, dtype=matrix.dtype, device=matrix.device)
        self.df = df.expand(broadcast_shapes(df.shape, matrix.shape[:-2]))
        self._start(name, matrix, self.df.shape, matrix.shape[-2:], validate_args)

    @property
    def arg_constraints(self) -> Any:
        return {**OverCovariance.arg_constraints, "df": constraints.greater_than(self._event_shape[0] - 1)}

    @property
    def _rows(self) -> Var:
        return _C.arange(self._event_shape[0], device=self.df.device).double()

    @property
    def _halves(self) -> Var:
        """The concentrations of the squares on T's diagonal, in float64."""
        return (self.df.double().unsqueeze(-1) - self._rows) / 2

    def _log_stretch(self, log_squares: Var) -> Var:
        """The logarithm of the Jacobian from those squares and T's other entries to the value."""
        size = self._event_shape[0]
        log_determinant = self._unbroadcasted_scale_tril.diagonal(0, -2, -1).double().log().sum(-1)
        return ((size - 1 - self._rows) / 2 * log_squares).sum(-1) + (size + 1) * log_determinant

    @property
    def mean(self) -> Var:
        return self.df[..., None, None] * self.covariance_matrix

    @property
    def mode(self) -> Var:
        excess = self.df[..., None, None] - self._event_shape[0] - 1
        return defined_where(excess, lambda excess: excess * self.covariance_matrix, math.nan)

    @property
    def variance(self) -> Var:
        diagonal = self.covariance_matrix.diagonal(0, -2, -1)
        products = diagonal.unsqueeze(-1) * diagonal.unsqueeze(-2)
        return self.df[..., None, None] * (self.covariance_matrix.square() + products)

    def rsample(self, sample_shape: Sequence[int] = (), max_try_correction: int | None = None) -> Var:
        """The diagonal is rounded up, so no sample is singular and `max_try_correction` has nothing to correct."""
        shape, limits = self._extended_shape(sample_shape), finfo(self.df.dtype)
        roots = (log_gamma_sample(self._halves, shape[:-1]) / 2).exp() * math.sqrt(2)
        bartlett = _C.randn(shape, dtype=roots.dtype, device=roots.device).tril(-1) + roots.diag_embed()
        factor = self._unbroadcasted_scale_tril.double() @ bartlett
        value = factor @ factor.mT
        margin = value.diagonal(0, -2, -1) * ((shape[-1] + 4) * limits.eps) + limits.tiny
        return (value + margin.diag_embed()).to(self.df.dtype)

    _bartlett_sampling = rsample  # libraries call it by this name, to skip PyTorch's corrections

    def log_prob(self, value: Var) -> Var:
        factor = linalg.cholesky(self._checked(value).double())
        bartlett = linalg.solve_triangular(self._unbroadcasted_scale_tril.double(), factor, upper=False)
        squares = bartlett.diagonal(0, -2, -1).square()
        normals = (
            0.5 * bartlett.tril(-1).square().sum((-2, -1)) + math.comb(squares.shape[-1], 2) * LOG_ROOT_TWO_PI
        )
        density = (
            gamma_log_density(self._halves, 0.5, squares).sum(-1) - normals - self._log_stretch(squares.log())
        )
        return density.to(result_dtype(self.df, value))

    def entropy(self) -> Var:
        a = self._halves
        entries = (gamma_entropy(a) + math.log(2)).sum(-1) + math.comb(a.shape[-1], 2) * (
            0.5 + LOG_ROOT_TWO_PI
        )
        return (entries + self._log_stretch((2 * a).log() - digamma_rest(a))).to(self.df.dtype)

    @property
    def _natural_params(self) -> tuple[Var, ...]:
        return -self.precision_matrix / 2, (self.df - self._event_shape[0] - 1) / 2

    def _log_normalizer(self, *natural_params: Var) -> Var:
        (matrix, power), size = natural_params, self._event_shape[0]
        half = power + (size + 1) / 2
        return half.mvlgamma(size) - half * (-matrix).logdet()
