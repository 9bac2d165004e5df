"""For each constraint, a transform from unconstrained values onto its set."""

from collections.abc import Callable
from typing import Any

from .._C import Var
from . import constraints, transforms
from .transforms import Transform

__all__ = ["ConstraintRegistry", "biject_to", "transform_to"]


class ConstraintRegistry:
    """Called with a constraint, it gives the transform that was registered for that constraint's very class."""

    def __init__(self) -> None:
        self._registry: dict[type, Callable[[Any], Transform]] = {}

    def register(self, constraint: Any, factory: Callable[[Any], Transform] | None = None) -> Any:
        """Sets the function from a constraint of this class to its transform. Without one, it is a decorator."""
        kind = type(constraint) if isinstance(constraint, constraints.Constraint) else constraint
        if not (isinstance(kind, type) and issubclass(kind, constraints.Constraint)):
            raise TypeError(f"register: expected a Constraint or a subclass of it, not {constraint!r}")
        if factory is None:
            return lambda factory: self.register(kind, factory)
        self._registry[kind] = factory
        return factory

    def __call__(self, constraint: constraints.Constraint) -> Transform:
        if type(constraint) not in self._registry:
            raise NotImplementedError(
                f"no transform is registered for {type(constraint).__name__} constraints"
            )
        return self._registry[type(constraint)](constraint)


biject_to = ConstraintRegistry()
"""Gives invertible transforms with Jacobians, as sampling needs."""
transform_to = ConstraintRegistry()
"""Gives transforms that may be simpler and not invertible, which is enough for optimization."""


def _half_line(bound: Var | float, direction: int) -> Transform:
    return transforms.ComposeTransform(
        [transforms.ExpTransform(), transforms.AffineTransform(bound, direction)]
    )


def _interval(constraint: constraints.interval) -> Transform:
    low, high, squash = constraint.lower_bound, constraint.upper_bound, transforms.SigmoidTransform()
    if not isinstance(low, Var) and not isinstance(high, Var) and (low, high) == (0, 1):
        return squash
    return transforms.ComposeTransform([squash, transforms.AffineTransform(low, high - low)])


def _register_shared(to: ConstraintRegistry) -> None:
    to.register(constraints.real, lambda c: transforms.identity_transform)
    to.register(constraints.greater_than, lambda c: _half_line(c.lower_bound, 1))
    to.register(constraints.greater_than_eq, lambda c: _half_line(c.lower_bound, 1))
    to.register(constraints.less_than, lambda c: _half_line(c.upper_bound, -1))
    to.register(constraints.interval, _interval)
    to.register(constraints.half_open_interval, _interval)
    to.register(constraints.corr_cholesky, lambda c: transforms.CorrCholeskyTransform())
    to.register(
        constraints.independent,
        lambda c: transforms.IndependentTransform(to(c.base_constraint), c.reinterpreted_batch_ndims),
    )
    to.register(constraints.cat, lambda c: transforms.CatTransform([*map(to, c.cseq)], c.dim, c.lengths))
    to.register(constraints.stack, lambda c: transforms.StackTransform([*map(to, c.cseq)], c.dim))


_register_shared(biject_to)
_register_shared(transform_to)
biject_to.register(constraints.simplex, lambda c: transforms.StickBreakingTransform())
transform_to.register(constraints.simplex, lambda c: transforms.SoftmaxTransform())
transform_to.register(constraints.lower_cholesky, lambda c: transforms.LowerCholeskyTransform())
transform_to.register(constraints.positive_definite, lambda c: transforms.PositiveDefiniteTransform())
transform_to.register(constraints.positive_semidefinite, lambda c: transforms.PositiveDefiniteTransform())
