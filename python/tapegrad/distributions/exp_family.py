"""Distributions whose log-density is linear in their natural parameters."""

from typing import Any

from .. import _C, func
from .._C import Var
from ._math import sum_last
from .distribution import Distribution

__all__ = ["ExponentialFamily"]


class ExponentialFamily(Distribution):
    """A density exp(<t(x), theta> - F(theta) + k(x)), whose entropy and divergence follow from the slope of F.

    A subclass gives theta as the tuple `_natural_params`, F as `_log_normalizer(*theta)`, and the mean of k as
    `_mean_carrier_measure`.
    """

    _mean_carrier_measure: Any

    @property
    def _natural_params(self) -> tuple[Var, ...]:
        raise self._lacks("_natural_params")

    def _log_normalizer(self, *natural_params: Any) -> Var:
        raise self._lacks("_log_normalizer")

    def _tangent_plane(self, goal: tuple[Var | float, ...]) -> Var:
        """At the natural parameters `goal`, the height of the plane that touches F at this distribution's."""
        start = self._natural_params
        height, pull_back = func.vjp(self._log_normalizer, *start)[:2]
        total: Var = height
        for here, there, slope in zip(start, goal, pull_back(_C.ones_like(height)), strict=True):
            total = total + sum_last(slope * (there - here), max(here.ndim - len(self._batch_shape), 0))
        return total

    def entropy(self) -> Var:
        if not hasattr(self, "_mean_carrier_measure"):
            raise self._lacks("entropy")
        entropy: Var = self._tangent_plane((0,) * len(self._natural_params)) - self._mean_carrier_measure
        return entropy
