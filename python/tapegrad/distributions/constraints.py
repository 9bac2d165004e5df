"""Sets of valid values, for the parameters and the samples of distributions."""

from collections.abc import Callable, Sequence
from typing import Any

from .. import _C, linalg
from .._C import Var
from .._limits import finfo

__all__ = [
    "Constraint",
    "MixtureSameFamilyConstraint",
    "boolean",
    "cat",
    "corr_cholesky",
    "dependent",
    "dependent_property",
    "greater_than",
    "greater_than_eq",
    "half_open_interval",
    "independent",
    "integer_interval",
    "interval",
    "is_dependent",
    "less_than",
    "lower_cholesky",
    "lower_triangular",
    "multinomial",
    "nonnegative",
    "nonnegative_integer",
    "one_hot",
    "positive",
    "positive_definite",
    "positive_integer",
    "positive_semidefinite",
    "real",
    "real_vector",
    "simplex",
    "square",
    "stack",
    "symmetric",
    "unit_interval",
]

_Bound = Var | float


class Constraint:
    """A set of values, each of which spans the last `event_dim` dimensions of a tensor."""

    is_discrete = False
    event_dim = 0

    def check(self, value: Var) -> Var:
        """Whether each value is in the set, as a bool tensor without the event's dimensions."""
        raise NotImplementedError(f"{type(self).__name__} has no check method")

    def __repr__(self) -> str:
        fields = ", ".join(f"{name}={value}" for name, value in vars(self).items())
        return f"{type(self).__name__.lstrip('_')}({fields})"


class _Dependent(Constraint):
    """Stands for a set that depends on other parameters, and so cannot be checked alone."""

    def __init__(self, *, is_discrete: bool = False, event_dim: int = 0) -> None:
        self.is_discrete, self.event_dim = is_discrete, event_dim

    def __call__(self, *, is_discrete: bool = False, event_dim: int = 0) -> "_Dependent":
        return _Dependent(is_discrete=is_discrete, event_dim=event_dim)

    def check(self, value: Var) -> Var:
        raise ValueError("check: a dependent constraint is known only to an instance of its distribution")


class _DependentProperty(property, _Dependent):
    """A decorator: a property on an instance, and a dependent constraint on the class."""

    def __init__(
        self, fn: Callable[..., Any] | None = None, *, is_discrete: bool = False, event_dim: int = 0
    ) -> None:
        property.__init__(self, fn)
        _Dependent.__init__(self, is_discrete=is_discrete, event_dim=event_dim)

    def __call__(self, fn: Callable[..., Any]) -> Any:  # type: ignore[override]
        return _DependentProperty(fn, is_discrete=self.is_discrete, event_dim=self.event_dim)


def is_dependent(constraint: Constraint) -> bool:
    """Whether it only stands for a set that depends on other parameters."""
    return isinstance(constraint, _Dependent)


def _all_of_last(holds: Var, count: int) -> Var:
    return holds.flatten(-count).all(-1) if count else holds


class _IndependentConstraint(Constraint):
    """Joins the last `reinterpreted_batch_ndims` dimensions into the event: all their values must be valid."""

    def __init__(self, base_constraint: Constraint, reinterpreted_batch_ndims: int) -> None:
        self.base_constraint, self.reinterpreted_batch_ndims = base_constraint, reinterpreted_batch_ndims
        self.is_discrete = base_constraint.is_discrete
        self.event_dim = base_constraint.event_dim + reinterpreted_batch_ndims

    def check(self, value: Var) -> Var:
        if value.ndim < self.event_dim:
            raise ValueError(
                f"check: needs {self.event_dim} or more dimensions, not shape {tuple(value.shape)}"
            )
        return _all_of_last(self.base_constraint.check(value), self.reinterpreted_batch_ndims)

    def __repr__(self) -> str:
        return f"IndependentConstraint({self.base_constraint}, {self.reinterpreted_batch_ndims})"


class MixtureSameFamilyConstraint(Constraint):
    """The values that are valid for every component of a mixture."""

    def __init__(self, base_constraint: Constraint) -> None:
        self.base_constraint = base_constraint
        self.is_discrete, self.event_dim = base_constraint.is_discrete, base_constraint.event_dim

    def check(self, value: Var) -> Var:
        return self.base_constraint.check(value.unsqueeze(-1 - self.event_dim)).all(-1)


class _Real(Constraint):
    def check(self, value: Var) -> Var:
        return ~value.isnan()


class _Boolean(Constraint):
    is_discrete = True

    def check(self, value: Var) -> Var:
        return (value == 0) | (value == 1)


class _GreaterThan(Constraint):
    """value > lower_bound"""

    def __init__(self, lower_bound: _Bound) -> None:
        self.lower_bound = lower_bound

    def check(self, value: Var) -> Var:
        return value > self.lower_bound


class _GreaterThanEq(Constraint):
    """value >= lower_bound"""

    def __init__(self, lower_bound: _Bound) -> None:
        self.lower_bound = lower_bound

    def check(self, value: Var) -> Var:
        return value >= self.lower_bound


class _LessThan(Constraint):
    """value < upper_bound"""

    def __init__(self, upper_bound: _Bound) -> None:
        self.upper_bound = upper_bound

    def check(self, value: Var) -> Var:
        return value < self.upper_bound


class _Interval(Constraint):
    """lower_bound <= value <= upper_bound"""

    def __init__(self, lower_bound: _Bound, upper_bound: _Bound) -> None:
        self.lower_bound, self.upper_bound = lower_bound, upper_bound

    def check(self, value: Var) -> Var:
        return (value >= self.lower_bound) & (value <= self.upper_bound)


class _HalfOpenInterval(_Interval):
    """lower_bound <= value < upper_bound"""

    def check(self, value: Var) -> Var:
        return (value >= self.lower_bound) & (value < self.upper_bound)


def _if_whole(value: Var, holds: Var) -> Var:
    return holds & (value % 1 == 0) if value.is_floating_point() else holds


class _IntegerInterval(_Interval):
    """The whole numbers from `lower_bound` to `upper_bound`, both included."""

    is_discrete = True

    def check(self, value: Var) -> Var:
        return _if_whole(value, super().check(value))


class _IntegerGreaterThan(_GreaterThanEq):
    is_discrete = True

    def check(self, value: Var) -> Var:
        return _if_whole(value, super().check(value))


class _Simplex(Constraint):
    event_dim = 1

    def check(self, value: Var) -> Var:
        slack = max(1e-6, 2 * finfo(value.dtype).eps) if value.is_floating_point() else 1e-6
        return (value >= 0).all(-1) & ((value.sum(-1) - 1).abs() < slack)


class _OneHot(Constraint):
    is_discrete = True
    event_dim = 1

    def check(self, value: Var) -> Var:
        return boolean.check(value).all(-1) & (value.sum(-1) == 1)


class _Multinomial(Constraint):
    """Vectors of counts that sum to `upper_bound` at most."""

    is_discrete = True
    event_dim = 1

    def __init__(self, upper_bound: int) -> None:
        self.upper_bound = upper_bound

    def check(self, value: Var) -> Var:
        return (value >= 0).all(-1) & (value.sum(-1) <= self.upper_bound)


class _Square(Constraint):
    event_dim = 2

    def check(self, value: Var) -> Var:
        return _C.full(value.shape[:-2], value.shape[-2] == value.shape[-1], device=value.device)


class _Symmetric(_Square):
    def check(self, value: Var) -> Var:
        if value.shape[-2] != value.shape[-1]:
            return super().check(value)
        return _all_of_last(value.isclose(value.mT, atol=1e-6), 2)


class _PositiveDefinite(_Symmetric):
    def _allows(self, matrix: Var) -> Var:
        return linalg.cholesky_ex(matrix).info == 0

    def check(self, value: Var) -> Var:
        is_symmetric = super().check(value)
        if value.shape[-2] != value.shape[-1]:
            return is_symmetric
        return is_symmetric & self._allows(value.detach().double().nan_to_num(0, 0, 0))


class _PositiveSemidefinite(_PositiveDefinite):
    def _allows(self, matrix: Var) -> Var:
        # A unit diagonal keeps the signs of the eigenvalues, and the small ones of a badly scaled matrix.
        scale = matrix.diagonal(0, -2, -1).abs().clamp(min=1e-300).rsqrt()
        scaled = (matrix * scale.unsqueeze(-1) * scale.unsqueeze(-2)).clamp(-2, 2)
        return (linalg.eigvalsh(scaled) >= -1e-12).all(-1)  # rounding moves a zero either way


class _LowerTriangular(Constraint):
    event_dim = 2

    def check(self, value: Var) -> Var:
        return _all_of_last(value.tril() == value, 2)


class _LowerCholesky(_LowerTriangular):
    def check(self, value: Var) -> Var:
        return super().check(value) & (value.diagonal(0, -2, -1) > 0).all(-1)


class _CorrCholesky(_LowerCholesky):
    def check(self, value: Var) -> Var:
        slack = 10 * value.shape[-1] * finfo(value.dtype).eps
        return super().check(value) & ((value.square().sum(-1).sqrt() - 1).abs() <= slack).all(-1)


class _Stack(Constraint):
    """Each of `cseq` holds for its slice along `dim`."""

    def __init__(self, cseq: Sequence[Constraint], dim: int = 0) -> None:
        self.cseq, self.dim = list(cseq), dim
        self.is_discrete = any(part.is_discrete for part in cseq)
        events = max(part.event_dim for part in cseq)
        self.event_dim = events + (-events <= dim < 0)

    def check(self, value: Var) -> Var:
        holds = [part.check(piece) for part, piece in zip(self.cseq, value.unbind(self.dim), strict=True)]
        dim, batches = self.dim % value.ndim, value.ndim - self.event_dim
        if dim < batches:
            return _C.stack([_all_of_last(x, x.ndim + 1 - batches) for x in holds], dim)
        return _C.stack([_all_of_last(x, x.ndim - batches) for x in holds]).all(0)


class _Cat(Constraint):
    """Each of `cseq` holds for its run of `lengths` along `dim`. They are 1 by default."""

    def __init__(
        self, cseq: Sequence[Constraint], dim: int = 0, lengths: Sequence[int] | None = None
    ) -> None:
        self.cseq, self.dim = list(cseq), dim
        self.lengths = [1] * len(cseq) if lengths is None else list(lengths)
        if len(self.lengths) != len(cseq):
            raise ValueError(f"cat: has {len(cseq)} constraints, but the lengths {self.lengths}")
        self.is_discrete = any(part.is_discrete for part in cseq)
        self.event_dim = max(part.event_dim for part in cseq)

    def check(self, value: Var) -> Var:
        pairs = zip(self.cseq, value.split(self.lengths, self.dim), strict=True)
        holds = [_all_of_last(part.check(piece), self.event_dim - part.event_dim) for part, piece in pairs]
        dim = self.dim % value.ndim
        return _C.cat(holds, dim) if dim < holds[0].ndim else _C.stack(holds).all(0)


dependent = _Dependent()
dependent_property = _DependentProperty
independent = _IndependentConstraint
real = _Real()
real_vector = independent(real, 1)
boolean = _Boolean()
greater_than = _GreaterThan
greater_than_eq = _GreaterThanEq
less_than = _LessThan
positive = greater_than(0.0)
nonnegative = greater_than_eq(0.0)
interval = _Interval
half_open_interval = _HalfOpenInterval
unit_interval = interval(0.0, 1.0)
integer_interval = _IntegerInterval
nonnegative_integer = _IntegerGreaterThan(0)
positive_integer = _IntegerGreaterThan(1)
simplex = _Simplex()
one_hot = _OneHot()
multinomial = _Multinomial
square = _Square()
symmetric = _Symmetric()
positive_definite = _PositiveDefinite()
positive_semidefinite = _PositiveSemidefinite()
lower_triangular = _LowerTriangular()
lower_cholesky = _LowerCholesky()
corr_cholesky = _CorrCholesky()
cat = _Cat
stack = _Stack
