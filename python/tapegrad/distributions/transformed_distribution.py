"""Distributions of transformed values."""

from collections.abc import Sequence
from typing import Any

from .. import _C
from .._C import Var
from . import constraints
from ._math import as_var, sum_last
from .distribution import Distribution
from .independent import Independent
from .transforms import ComposeTransform, Transform

__all__ = ["TransformedDistribution"]


class TransformedDistribution(Distribution):
    """The distribution of the base's samples after each transform in turn."""

    def __init__(
        self,
        base_distribution: Distribution,
        transforms: Transform | Sequence[Transform],
        validate_args: bool | None = None,
    ) -> None:
        self.transforms: list[Any] = (
            list(transforms) if isinstance(transforms, list | tuple) else [transforms]
        )
        if not all(isinstance(transform, Transform) for transform in self.transforms):
            raise ValueError(
                f"TransformedDistribution: needs a Transform or a list of them, not {transforms!r}"
            )
        whole, base = ComposeTransform(self.transforms), base_distribution
        base_shape, base_events = base.batch_shape + base.event_shape, len(base.event_shape)
        if len(base_shape) < whole.domain.event_dim:
            raise ValueError(
                f"TransformedDistribution: the transforms take {whole.domain.event_dim} dimensions, but the "
                f"base's samples have shape {tuple(base_shape)}"
            )
        shape = whole.forward_shape(base_shape)
        if (needed := whole.inverse_shape(shape)) != base_shape:  # a transform's parameters broadcast
            base = base.expand(needed[: len(needed) - base_events])
        if whole.domain.event_dim > base_events:
            base = Independent(base, whole.domain.event_dim - base_events)
        self.base_dist = base
        batches = len(shape) - whole.codomain.event_dim - max(base_events - whole.domain.event_dim, 0)
        super().__init__(shape[:batches], shape[batches:], validate_args)

    @property
    def has_rsample(self) -> bool:  # type: ignore[override]
        return self.base_dist.has_rsample

    @constraints.dependent_property
    def support(self) -> Any:
        if not self.transforms:
            return self.base_dist.support
        support = self.transforms[-1].codomain
        extra = len(self._event_shape) - support.event_dim
        return constraints.independent(support, extra) if extra > 0 else support

    @property
    def _whole(self) -> Transform:
        return ComposeTransform(self.transforms)

    def sample(self, sample_shape: Sequence[int] = ()) -> Var:
        with _C.NoGrad():
            return self._whole(self.base_dist.sample(sample_shape))

    def rsample(self, sample_shape: Sequence[int] = ()) -> Var:
        return self._whole(self.base_dist.rsample(sample_shape))

    def log_prob(self, value: Var) -> Var:
        y, events = self._checked(value), len(self._event_shape)
        stretch: Var | float = 0
        for transform in reversed(self.transforms):
            x = transform.inv(y)
            events += transform.domain.event_dim - transform.codomain.event_dim
            stretch = stretch + sum_last(
                transform.log_abs_det_jacobian(x, y), events - transform.domain.event_dim
            )
            y = x
        return sum_last(self.base_dist.log_prob(y), events - len(self.base_dist.event_shape)) - stretch

    def cdf(self, value: Var) -> Var:
        return self._oriented(self.base_dist.cdf(self._whole.inv(self._checked(value))))

    def icdf(self, value: Var) -> Var:
        return self._whole(self.base_dist.icdf(self._oriented(as_var(value))))

    def _oriented(self, probability: Var) -> Var:
        """A falling transform swaps the tails."""
        return _C.where(as_var(self._whole.sign) > 0, probability, 1 - probability)
