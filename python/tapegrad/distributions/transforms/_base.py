"""What a transform is, and its inverse and compositions."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from ... import _C
from ..._C import Var
from ..._types import Size
from .. import constraints
from .._math import sum_last
from ..constraints import Constraint


class Transform:
    """A subclass sets `domain` and `codomain`, and writes `_call`, `_inverse` and `log_abs_det_jacobian`.

    With `cache_size=1` it remembers the last pair of tensors, so the inverse of its own result is exact
    even where the function has saturated.
    """

    bijective: Any = False
    domain: Any
    codomain: Any

    def __init__(self, cache_size: int = 0) -> None:
        if cache_size not in (0, 1):
            raise ValueError(f"{type(self).__name__}: cache_size must be 0 or 1, not {cache_size}")
        self._cache_size = cache_size
        self._cached_x_y: tuple[Any, Any] = (None, None)
        self._cache_lacks_graph = False
        super().__init__()  # a subclass may be a Module too

    @property
    def event_dim(self) -> int:
        """How many of the last dimensions one argument, and one result, spans."""
        if self.domain.event_dim != self.codomain.event_dim:
            raise ValueError(
                f"{type(self).__name__}: its ends differ; read domain.event_dim or codomain.event_dim"
            )
        return int(self.domain.event_dim)

    @property
    def inv(self) -> "Transform":
        """The inverse function, which shares the cache."""
        return _InverseTransform(self)

    @property
    def sign(self) -> Any:
        """1 where it rises and -1 where it falls."""
        raise NotImplementedError(f"{type(self).__name__} has no sign")

    def with_cache(self, cache_size: int = 1) -> "Transform":
        """The same function, with this `cache_size`."""
        if cache_size == self._cache_size:
            return self
        new = object.__new__(type(self))
        vars(new).update(vars(self))
        Transform.__init__(new, cache_size)
        return new

    def __call__(self, x: Var) -> Var:
        return self._through_cache(self._call, x, 0) if self._cache_size else self._call(x)

    def _inv_call(self, y: Var) -> Var:
        return self._through_cache(self._inverse, y, 1) if self._cache_size else self._inverse(y)

    def _through_cache(self, function: Callable[[Var], Var], given: Var, side: int) -> Var:
        """`function(given)`, where `given` stands on this side of the cached pair (x, y)."""
        if given is not self._cached_x_y[side]:
            result = function(given)
            self._cached_x_y = (result, given) if side else (given, result)
            self._cache_lacks_graph = not _C.is_grad_enabled()
            return result
        # A pair from `sample` would drop the gradient by the transform's own parameters.
        if self._cache_lacks_graph and _C.is_grad_enabled() and (fresh := function(given)).requires_grad:
            return fresh
        cached: Var = self._cached_x_y[1 - side]
        return cached

    def _call(self, x: Var) -> Var:
        raise NotImplementedError(f"{type(self).__name__} has no _call method")

    def _inverse(self, y: Var) -> Var:
        raise NotImplementedError(f"{type(self).__name__} has no _inverse method")

    def log_abs_det_jacobian(self, x: Var, y: Var) -> Var:
        """log |det dy/dx|, for each event."""
        raise NotImplementedError(f"{type(self).__name__} has no log_abs_det_jacobian method")

    def forward_shape(self, shape: Size) -> Size:
        """The shape of the result, given the argument's."""
        return shape

    def inverse_shape(self, shape: Size) -> Size:
        """The shape of the argument, given the result's."""
        return shape

    def _is_same_as(self, other: Any) -> bool:
        """Whether another transform of this class is the same function."""
        return self is other

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and self._is_same_as(other)

    def __hash__(self) -> int:
        return hash(type(self))

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"


class _InverseTransform(Transform):
    def __init__(self, transform: Transform) -> None:
        super().__init__()
        self._inv = transform

    domain = property(lambda self: self._inv.codomain)
    codomain = property(lambda self: self._inv.domain)
    bijective = property(lambda self: self._inv.bijective)

    @property
    def inv(self) -> Transform:
        return self._inv

    @property
    def sign(self) -> Any:
        return self._inv.sign

    def with_cache(self, cache_size: int = 1) -> Transform:
        return self._inv.with_cache(cache_size).inv

    def _call(self, x: Var) -> Var:
        return self._inv._inv_call(x)

    def _inverse(self, y: Var) -> Var:
        return self._inv(y)

    def log_abs_det_jacobian(self, x: Var, y: Var) -> Var:
        return -self._inv.log_abs_det_jacobian(y, x)

    def forward_shape(self, shape: Size) -> Size:
        return self._inv.inverse_shape(shape)

    def inverse_shape(self, shape: Size) -> Size:
        return self._inv.forward_shape(shape)

    def _is_same_as(self, other: Any) -> bool:
        return bool(self._inv == other._inv)

    def __repr__(self) -> str:
        return f"{self._inv}.inv"


def widened(constraint: Constraint, event_dim: int) -> Constraint:
    extra = event_dim - constraint.event_dim
    return constraints.independent(constraint, extra) if extra else constraint


class ComposeTransform(Transform):
    """Applies each of `parts` in turn."""

    def __init__(self, parts: Sequence[Transform], cache_size: int = 0) -> None:
        super().__init__(cache_size)
        self.parts = [part.with_cache(cache_size) if cache_size else part for part in parts]

    def _event_dims(self) -> tuple[int, int]:
        """The fewest dimensions that an argument's event must have, and those that the result's then has."""
        needed = gained = 0
        for part in self.parts:
            needed = max(needed, part.domain.event_dim - gained)
            gained += part.codomain.event_dim - part.domain.event_dim
        return needed, needed + gained

    @property
    def domain(self) -> Constraint:
        return widened(self.parts[0].domain, self._event_dims()[0]) if self.parts else constraints.real

    @property
    def codomain(self) -> Constraint:
        return widened(self.parts[-1].codomain, self._event_dims()[1]) if self.parts else constraints.real

    @property
    def bijective(self) -> bool:
        return all(part.bijective for part in self.parts)

    @property
    def sign(self) -> Any:
        return math.prod(part.sign for part in self.parts)

    @property
    def inv(self) -> Transform:
        return ComposeTransform([part.inv for part in reversed(self.parts)])

    def with_cache(self, cache_size: int = 1) -> Transform:
        return ComposeTransform([part.with_cache(cache_size) for part in self.parts], cache_size)

    def __call__(self, x: Var) -> Var:
        for part in self.parts:
            x = part(x)
        return x

    def log_abs_det_jacobian(self, x: Var, y: Var) -> Var:
        terms, events = [], self.domain.event_dim
        for number, part in enumerate(self.parts, 1):
            result = y if number == len(self.parts) else part(x)
            terms.append(sum_last(part.log_abs_det_jacobian(x, result), events - part.domain.event_dim))
            x, events = result, events + part.codomain.event_dim - part.domain.event_dim
        return sum(terms[1:], terms[0]) if terms else _C.zeros_like(x)

    def forward_shape(self, shape: Size) -> Size:
        for part in self.parts:
            shape = part.forward_shape(shape)
        return shape

    def inverse_shape(self, shape: Size) -> Size:
        return self.inv.forward_shape(shape)

    def _is_same_as(self, other: Any) -> bool:
        return bool(self.parts == other.parts)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.parts})"


identity_transform = ComposeTransform([])


class IndependentTransform(ComposeTransform):
    """Takes `reinterpreted_batch_ndims` more dimensions as one event, so the Jacobian's logarithm sums over them."""

    def __init__(
        self, base_transform: Transform, reinterpreted_batch_ndims: int, cache_size: int = 0
    ) -> None:
        super().__init__([base_transform], cache_size)
        self.base_transform, self.reinterpreted_batch_ndims = self.parts[0], reinterpreted_batch_ndims

    def _event_dims(self) -> tuple[int, int]:
        before, after = super()._event_dims()
        return before + self.reinterpreted_batch_ndims, after + self.reinterpreted_batch_ndims

    @property
    def inv(self) -> Transform:
        return IndependentTransform(self.base_transform.inv, self.reinterpreted_batch_ndims)

    def with_cache(self, cache_size: int = 1) -> Transform:
        return IndependentTransform(
            self.base_transform.with_cache(cache_size), self.reinterpreted_batch_ndims
        )

    def _is_same_as(self, other: Any) -> bool:
        return super()._is_same_as(other) and self._event_dims() == other._event_dims()


class Fixed(Transform):
    """A function without parameters."""

    def _is_same_as(self, other: Any) -> bool:
        return True


class Lossy(Fixed):
    """One that gives different arguments the same result."""
