"""Batch dimensions as event dimensions."""

from collections.abc import Sequence

from .._C import Var
from . import constraints
from ._math import sum_last
from .distribution import Distribution

__all__ = ["Independent"]


class Independent(Distribution):
    """Takes the last `reinterpreted_batch_ndims` batch dimensions as one event, so `log_prob` sums over them."""

    def __init__(
        self,
        base_distribution: Distribution,
        reinterpreted_batch_ndims: int,
        validate_args: bool | None = None,
    ) -> None:
        shape = base_distribution.batch_shape
        if not 0 <= reinterpreted_batch_ndims <= len(shape):
            raise ValueError(
                f"Independent: cannot reinterpret {reinterpreted_batch_ndims} dimensions of batch_shape {tuple(shape)}"
            )
        self.base_dist, self.reinterpreted_batch_ndims = base_distribution, reinterpreted_batch_ndims
        self.has_rsample = base_distribution.has_rsample
        self.has_enumerate_support = base_distribution.has_enumerate_support and not reinterpreted_batch_ndims
        kept = len(shape) - reinterpreted_batch_ndims
        super().__init__(shape[:kept], shape[kept:] + base_distribution.event_shape, validate_args)

    @constraints.dependent_property
    def support(self) -> constraints.Constraint | None:
        support: constraints.Constraint | None = self.base_dist.support
        count = self.reinterpreted_batch_ndims
        return constraints.independent(support, count) if support and count else support

    @property
    def mean(self) -> Var:
        return self.base_dist.mean

    @property
    def mode(self) -> Var:
        return self.base_dist.mode

    @property
    def variance(self) -> Var:
        return self.base_dist.variance

    def sample(self, sample_shape: Sequence[int] = ()) -> Var:
        return self.base_dist.sample(sample_shape)

    def rsample(self, sample_shape: Sequence[int] = ()) -> Var:
        return self.base_dist.rsample(sample_shape)

    def log_prob(self, value: Var) -> Var:
        return sum_last(self.base_dist.log_prob(value), self.reinterpreted_batch_ndims)

    def entropy(self) -> Var:
        return sum_last(self.base_dist.entropy(), self.reinterpreted_batch_ndims)

    def enumerate_support(self, expand: bool = True) -> Var:
        if self.reinterpreted_batch_ndims:
            raise self._lacks("enumerate_support over a product of supports")
        return self.base_dist.enumerate_support(expand)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.base_dist}, {self.reinterpreted_batch_ndims})"
