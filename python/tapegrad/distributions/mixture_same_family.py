"""Mixtures."""

from collections.abc import Sequence
from typing import Any

from .._C import Var
from .._constructors import broadcast_shapes
from .._types import Size
from . import constraints
from ._discrete.categorical import Categorical
from .distribution import Distribution

__all__ = ["MixtureSameFamily"]


class MixtureSameFamily(Distribution):
    """Draws from the component that a `Categorical` picks. The components are the last batch dimension."""

    def __init__(
        self,
        mixture_distribution: Categorical,
        component_distribution: Distribution,
        validate_args: bool | None = None,
    ) -> None:
        if not isinstance(mixture_distribution, Categorical) or not isinstance(
            component_distribution, Distribution
        ):
            raise ValueError(
                "MixtureSameFamily: needs a Categorical and a Distribution, not "
                f"{type(mixture_distribution).__name__} and {type(component_distribution).__name__}"
            )
        weights, components = mixture_distribution.param_shape, component_distribution.batch_shape
        pairs = zip(reversed(weights), reversed(components), strict=False)
        if weights[-1:] != components[-1:] or any(a != b and 1 not in (a, b) for a, b in pairs):
            raise ValueError(
                f"MixtureSameFamily: weights of shape {tuple(weights)} do not fit components of "
                f"batch_shape {tuple(components)}"
            )
        shape = broadcast_shapes(weights, components)
        self.mixture_distribution = mixture_distribution
        self.component_distribution = (
            component_distribution if components == shape else component_distribution.expand(shape)
        )
        self._component_dim = -1 - len(component_distribution.event_shape)
        super().__init__(shape[:-1], component_distribution.event_shape, validate_args)

    def _expanded(self, name: str, value: Any, batch_shape: Size) -> Any:
        if name == "mixture_distribution":
            return value.expand(batch_shape)
        return super()._expanded(name, value, batch_shape)

    @constraints.dependent_property
    def support(self) -> constraints.Constraint | None:
        support = self.component_distribution.support
        return None if support is None else constraints.MixtureSameFamilyConstraint(support)

    def _average(self, values: Var) -> Var:
        weights = self.mixture_distribution.probs
        return (weights.reshape(weights.shape + (1,) * len(self._event_shape)) * values).sum(
            self._component_dim
        )

    @property
    def mean(self) -> Var:
        return self._average(self.component_distribution.mean)

    @property
    def variance(self) -> Var:
        offsets = self.component_distribution.mean - self.mean.unsqueeze(self._component_dim)
        return self._average(self.component_distribution.variance + offsets.square())

    def sample(self, sample_shape: Sequence[int] = ()) -> Var:
        chosen = self.mixture_distribution.expand(self._batch_shape).sample(sample_shape)
        index = chosen.reshape(chosen.shape + (1,) * -self._component_dim)
        values = self.component_distribution.sample(sample_shape)
        return values.take_along_dim(index, self._component_dim).squeeze(self._component_dim)

    def log_prob(self, value: Var) -> Var:
        each = self.component_distribution.log_prob(self._checked(value).unsqueeze(self._component_dim))
        return (each + self.mixture_distribution._log_masses()).logsumexp(-1)

    def cdf(self, value: Var) -> Var:
        return self._average(self.component_distribution.cdf(value.unsqueeze(self._component_dim)))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.mixture_distribution}, {self.component_distribution})"
