"""Transforms that treat each piece of a tensor in a way of its own."""

import copy
from collections.abc import Iterable, Sequence
from typing import Any

from ... import _C
from ..._C import Var
from .. import constraints
from .._math import sum_last
from ._base import Transform


class _Piecewise(Transform):
    def __init__(self, tseq: Sequence[Transform], dim: int, cache_size: int) -> None:
        super().__init__(cache_size)
        if not tseq or not all(isinstance(part, Transform) for part in tseq):
            raise ValueError(f"{type(self).__name__}: needs a sequence of Transforms, not {tseq!r}")
        self.transforms = [part.with_cache(cache_size) if cache_size else part for part in tseq]
        self.dim = dim

    def _pieces(self, x: Var) -> Sequence[Var]:
        raise NotImplementedError

    def _joined(self, pieces: Iterable[Var], dim: int) -> Var:
        raise NotImplementedError

    @property
    def bijective(self) -> bool:
        return all(part.bijective for part in self.transforms)

    def with_cache(self, cache_size: int = 1) -> Transform:
        new = copy.copy(self)
        _Piecewise.__init__(new, self.transforms, self.dim, cache_size)
        return new

    def _call(self, x: Var) -> Var:
        return self._joined(
            (f(piece) for f, piece in zip(self.transforms, self._pieces(x), strict=True)), self.dim
        )

    def _inverse(self, y: Var) -> Var:
        pairs = zip(self.transforms, self._pieces(y), strict=True)
        return self._joined((f.inv(piece) for f, piece in pairs), self.dim)

    def log_abs_det_jacobian(self, x: Var, y: Var) -> Var:
        triples = zip(self.transforms, self._pieces(x), self._pieces(y), strict=True)
        batches, dim = x.ndim - self.domain.event_dim, self.dim % x.ndim
        terms = [sum_last(f.log_abs_det_jacobian(a, b), self._spare_dims(f)) for f, a, b in triples]
        # Pieces of one event add up.
        return self._joined(terms, dim) if dim < batches else sum(terms[1:], terms[0])

    def _spare_dims(self, part: Transform) -> int:
        return int(max(f.domain.event_dim for f in self.transforms) - part.domain.event_dim)


class CatTransform(_Piecewise):
    """Applies each of `tseq` to its run of `lengths` along `dim`. They are 1 by default."""

    def __init__(
        self,
        tseq: Sequence[Transform],
        dim: int = 0,
        lengths: Sequence[int] | None = None,
        cache_size: int = 0,
    ) -> None:
        super().__init__(tseq, dim, cache_size)
        self.domain = constraints.cat([part.domain for part in tseq], dim, lengths)
        self.codomain = constraints.cat([part.codomain for part in tseq], dim, lengths)
        self.lengths: list[int] = self.domain.lengths

    @property
    def length(self) -> int:
        """The size along `dim`."""
        return sum(self.lengths)

    def _pieces(self, x: Var) -> Sequence[Var]:
        return x.split(self.lengths, self.dim)

    def _joined(self, pieces: Iterable[Var], dim: int) -> Var:
        return _C.cat(list(pieces), dim)

    def _is_same_as(self, other: Any) -> bool:
        return (self.transforms, self.dim, self.lengths) == (other.transforms, other.dim, other.lengths)


class StackTransform(_Piecewise):
    """Applies each of `tseq` to its slice along `dim`."""

    def __init__(self, tseq: Sequence[Transform], dim: int = 0, cache_size: int = 0) -> None:
        super().__init__(tseq, dim, cache_size)
        self.domain = constraints.stack([part.domain for part in tseq], dim)
        self.codomain = constraints.stack([part.codomain for part in tseq], dim)

    def _pieces(self, x: Var) -> Sequence[Var]:
        if x.shape[self.dim] != len(self.transforms):
            raise ValueError(
                f"StackTransform: has {len(self.transforms)} transforms for dim {self.dim} of shape {tuple(x.shape)}"
            )
        return x.unbind(self.dim)

    def _joined(self, pieces: Iterable[Var], dim: int) -> Var:
        return _C.stack(list(pieces), dim)

    def _is_same_as(self, other: Any) -> bool:
        return (self.transforms, self.dim) == (other.transforms, other.dim)
