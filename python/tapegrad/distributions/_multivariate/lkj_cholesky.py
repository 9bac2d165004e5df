"""The distribution of Lewandowski, Kurowicka and Joe over correlation matrices."""

import math
from collections.abc import Sequence
from typing import ClassVar

from ... import _C
from ..._C import Var
from ..._limits import finfo
from .. import constraints
from .._math import float_dtype, log_gamma_sample, result_dtype
from .._stirling import log_rising
from ..distribution import Distribution
from ..transforms import CorrCholeskyTransform
from ..utils import broadcast_all, tril_matrix_to_vec

__all__ = ["LKJCholesky"]


class LKJCholesky(Distribution):
    """The Cholesky factor of a correlation matrix, whose density is proportional to det^(concentration - 1)."""

    arg_constraints: ClassVar = {"concentration": constraints.positive}
    support = constraints.corr_cholesky

    def __init__(self, dim: int, concentration: Var | float = 1.0, validate_args: bool | None = None) -> None:
        if dim < 2:
            raise ValueError(f"LKJCholesky: dim must be at least 2, not {dim}")
        self.dim = dim
        (self.concentration,) = broadcast_all(concentration)
        super().__init__(self.concentration.shape, (dim, dim), validate_args)

    @property
    def _columns(self) -> tuple[Var, Var]:
        """How many partial correlations each column has, and the b for which each is 2 Beta(b, b) - 1."""
        counts = _C.arange(self.dim - 1, -1, -1, device=self.concentration.device).double()
        return counts, self.concentration.double().unsqueeze(-1) + (counts - 1).clamp(min=0) / 2

    def sample(self, sample_shape: Sequence[int] = ()) -> Var:
        by_entry = self._columns[1].detach().unsqueeze(-2).expand(self._extended_shape(sample_shape))
        b, dtype = tril_matrix_to_vec(by_entry, -1), float_dtype(self.concentration)
        factor = CorrCholeskyTransform()(
            (log_gamma_sample(b, b.shape) - log_gamma_sample(b, b.shape)) / 2
        ).to(dtype)
        return factor + finfo(dtype).tiny * _C.eye(self.dim, dtype=dtype, device=factor.device)

    def log_prob(self, value: Var) -> Var:
        counts, b = self._columns
        diagonal = self._checked(value).diagonal(0, -2, -1)[..., 1:].double()
        powers = 2 * self.concentration.double().unsqueeze(-1) - 2 + counts[1:]
        log_normalizer = (counts * (math.log(math.pi) / 2 - log_rising(b, 0.5))).sum(-1)
        return ((powers * diagonal.log()).sum(-1) - log_normalizer).to(
            result_dtype(self.concentration, value)
        )
