"""The base class of distributions."""

from collections.abc import Sequence
from typing import Any, ClassVar, TypeVar

from .. import _C, _recording
from .._C import Var
from .._constructors import broadcast_shapes
from .._types import Size
from . import constraints
from ._math import as_var
from .utils import lazy_property

__all__ = ["Distribution"]

_Self = TypeVar("_Self", bound="Distribution")


class _Undeclared:
    """The constraint on the values. An instance gives None until a subclass declares one."""

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else None


class Distribution:
    """A batch of `batch_shape` distributions, each over values of `event_shape`.

    Unless `validate_args` is false, it checks its parameters against `arg_constraints`, and the values
    given to `log_prob` and `cdf` against `support`.
    """

    has_rsample = False
    has_enumerate_support = False
    _validate_args = __debug__

    def __init__(
        self,
        batch_shape: Sequence[int] = (),
        event_shape: Sequence[int] = (),
        validate_args: bool | None = None,
    ) -> None:
        self._batch_shape, self._event_shape = Size(batch_shape), Size(event_shape)
        if validate_args is not None:
            self._validate_args = validate_args
        if self._validate_args:
            for name, constraint in self.arg_constraints.items():
                if not constraints.is_dependent(constraint) and self._has_parameter(name):
                    self._require(f"the parameter {name}", getattr(self, name), constraint)
        super().__init__()  # a subclass may be a Module too

    @staticmethod
    def set_default_validate_args(value: bool) -> None:
        """Sets whether distributions check their parameters and values when `validate_args` is not given."""
        if value not in (True, False):
            raise ValueError(f"set_default_validate_args: expected True or False, not {value!r}")
        Distribution._validate_args = value

    def _has_parameter(self, name: str) -> bool:
        """False for another form of a parameter, such as the logits of probabilities, until it is read."""
        return name in vars(self) or not isinstance(getattr(type(self), name, None), lazy_property)

    def _require(self, role: str, value: Var, constraint: constraints.Constraint) -> None:
        value = as_var(value)
        is_valid = constraint.check(value.detach())
        if _recording.thread.recorder is not None or _C._is_transformed(is_valid) or not is_valid.is_cpu:
            # The values cannot be read here, or only by waiting for the GPU, so an op checks them when it runs.
            kind = type(constraint).__name__.lstrip("_")
            _C._require(
                is_valid, f"{type(self).__name__}: {role} has values outside its {kind} constraint", True
            )
        elif not is_valid.all():
            raise ValueError(
                f"{type(self).__name__}: {role} of shape {tuple(value.shape)} must satisfy the constraint "
                f"{constraint}, but has invalid values:\n{value}"
            )

    def _validate_sample(self, value: Var) -> None:
        name, shape = type(self).__name__, self._batch_shape + self._event_shape
        if not isinstance(value, Var):
            raise ValueError(f"{name}: the value must be a tensor, not {type(value).__name__}")
        events = len(self._event_shape)
        pairs = zip(reversed(value.shape), reversed(shape), strict=False)
        if (events and value.shape[-events:] != self._event_shape) or any(
            a != b and 1 not in (a, b) for a, b in pairs
        ):
            raise ValueError(
                f"{name}: a value of shape {tuple(value.shape)} does not fit the batch_shape "
                f"{tuple(self._batch_shape)} and the event_shape {tuple(self._event_shape)}"
            )
        if (support := self.support) is not None:
            self._require("the value, to be in the support,", value, support)

    def _checked(self, value: Var) -> Var:
        if self._validate_args:
            self._validate_sample(value)
        return as_var(value)

    def _extended_shape(self, sample_shape: Sequence[int] = ()) -> Size:
        if isinstance(sample_shape, int):
            raise TypeError(f"{type(self).__name__}: sample_shape must be a tuple, such as ({sample_shape},)")
        return Size((*sample_shape, *self._batch_shape, *self._event_shape))

    @property
    def batch_shape(self) -> Size:
        """The shape of the batch of distributions."""
        return self._batch_shape

    @property
    def event_shape(self) -> Size:
        """The shape of one value of one distribution."""
        return self._event_shape

    # A subclass sets these on the class or makes them properties. Without them, nothing is checked.
    arg_constraints: ClassVar[Any] = {}
    support: Any = _Undeclared()

    def _lacks(self, what: str) -> NotImplementedError:
        return NotImplementedError(f"{type(self).__name__} has no {what}")

    @property
    def mean(self) -> Var:
        """The expected value, of shape batch_shape + event_shape."""
        raise self._lacks("mean")

    @property
    def mode(self) -> Var:
        """The likeliest value."""
        raise self._lacks("mode")

    @property
    def variance(self) -> Var:
        """The variance of each element."""
        raise self._lacks("variance")

    @property
    def stddev(self) -> Var:
        """The square root of `variance`."""
        return self.variance.sqrt()

    def sample(self, sample_shape: Sequence[int] = ()) -> Var:
        """Draws values of shape sample_shape + batch_shape + event_shape, which have no derivative."""
        with _C.NoGrad():
            return self.rsample(sample_shape).detach()

    def rsample(self, sample_shape: Sequence[int] = ()) -> Var:
        """Like `sample`, as a differentiable function of the parameters."""
        raise self._lacks("rsample")

    def sample_n(self, n: int) -> Var:
        """`sample((n,))`"""
        return self.sample((n,))

    def log_prob(self, value: Var) -> Var:
        """The logarithm of the density, or of the mass, at each value."""
        raise self._lacks("log_prob")

    def cdf(self, value: Var) -> Var:
        """The probability of each value or less."""
        raise self._lacks("cdf")

    def icdf(self, value: Var) -> Var:
        """The quantile at each probability."""
        raise self._lacks("icdf")

    def entropy(self) -> Var:
        """In nats, of shape `batch_shape`."""
        raise self._lacks("entropy")

    def perplexity(self) -> Var:
        """exp(entropy)"""
        return self.entropy().exp()

    def enumerate_support(self, expand: bool = True) -> Var:
        """Every possible value, along a new first dimension. Without `expand`, the batch dimensions are 1."""
        raise self._lacks("enumerate_support")

    def _enumerated(self, values: Var, expand: bool) -> Var:
        values = values.view(len(values), *(1,) * len(self._batch_shape), *self._event_shape)
        return values.expand(self._extended_shape((len(values),))) if expand else values

    def expand(self: _Self, batch_shape: Sequence[int], _instance: Any = None) -> _Self:
        """The same distribution, broadcast to `batch_shape`. It shares the parameters' memory."""
        shape, name = Size(batch_shape), type(self).__name__
        if broadcast_shapes(self._batch_shape, shape) != shape:
            raise RuntimeError(
                f"{name}: cannot expand batch_shape {tuple(self._batch_shape)} to {tuple(shape)}"
            )
        if _instance is None and not type(self).__init__.__module__.startswith(f"{__package__}."):
            raise NotImplementedError(f"{name} has its own __init__, so it needs its own expand method")
        new: _Self = self._get_checked_instance(type(self), _instance)
        for attribute, value in vars(self).items():
            if _instance is None or attribute not in vars(new):
                vars(new)[attribute] = self._expanded(attribute, value, shape)
        new._batch_shape = shape
        return new

    def _expanded(self, name: str, value: Any, batch_shape: Size) -> Any:
        """An attribute of the expanded distribution. Public tensors, and distributions, start with the batch."""
        if isinstance(value, Distribution):
            return value.expand(batch_shape + value.batch_shape[len(self._batch_shape) :])
        # Another library's subclass may list other parameters than those that it hands to its base.
        tables = [self.arg_constraints]
        if not type(self).__init__.__module__.startswith(f"{__package__}."):
            tables += [vars(base).get("arg_constraints") for base in type(self).__mro__]
        if isinstance(value, Var) and any(isinstance(table, dict) and name in table for table in tables):
            return value.expand(batch_shape + value.shape[len(self._batch_shape) :])
        return value

    def _get_checked_instance(self, cls: type, _instance: Any = None) -> Any:
        """The blank object that a subclass's `expand` fills."""
        return object.__new__(type(self)) if _instance is None else _instance

    def __repr__(self) -> str:
        parameters = {name: vars(self)[name] for name in self.arg_constraints if name in vars(self)}
        fields = (f"{name}: {p if p.numel() == 1 else p.shape}" for name, p in parameters.items())
        return f"{type(self).__name__}({', '.join(fields)})"
