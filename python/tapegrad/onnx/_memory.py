"""Which value each tensor holds at each moment. ONNX has neither views nor writes, so both become new values."""

import math
from collections.abc import Callable
from typing import NamedTuple

from .. import _C
from .._C import Var
from ._values import Shape, Value, expand, integers, missing, permute, positions, reshape


class Place(NamedTuple):
    """Where a tensor's elements lie in its storage."""

    offset: int
    shape: Shape
    strides: Shape
    dtype: _C.dtype

    def order(self) -> list[int] | None:
        """The dimensions from the outermost in memory, if the elements lie side by side."""
        long = [d for d, size in enumerate(self.shape) if size != 1]
        ordered = sorted(long, key=lambda d: -self.strides[d])
        for i, d in enumerate(ordered):
            if self.strides[d] != math.prod(self.shape[e] for e in ordered[i + 1 :]):
                return None
        moved = dict(zip(long, ordered, strict=True))
        return [moved.get(d, d) for d in range(len(self.shape))]

    def holds(self, part: "Place") -> bool:
        reaches = [(size - 1) * stride for size, stride in zip(part.shape, part.strides, strict=True)]
        low, high = (part.offset - self.offset + sum(pick(r, 0) for r in reaches) for pick in (min, max))
        return (
            part.dtype == self.dtype
            and self.order() is not None
            and low >= 0
            and high < math.prod(self.shape)
        )

    def flat(self, value: Value) -> Value:
        """A tensor that lies here, as a vector in the order of memory."""
        return reshape(permute(value, self.order() or ()), [-1])

    def unflat(self, vector: Value) -> Value:
        order = self.order() or []
        return permute(reshape(vector, [self.shape[d] for d in order]), map(order.index, range(len(order))))

    def positions_of(self, part: "Place") -> Value:
        """Where each element of the part is in `flat`."""
        index = integers(part.offset - self.offset)
        for d, (size, stride) in enumerate(zip(part.shape, part.strides, strict=True)):
            step = integers(stride)
            step.is_arbitrary = size == 1
            index = index + positions(size, len(part.shape) - 1 - d) * step
        return index

    def read(self, whole: Value, part: "Place") -> Value:
        if not self.holds(part):
            return missing("a view with another dtype, or outside its tensor's elements", part.dtype, whole)
        return Value("Gather", self.flat(whole), self.positions_of(part))

    def written(self, whole: Value, part: "Place", source: Value, reduction: str | None = None) -> Value:
        """`whole`, with the part replaced by the source or combined with it."""
        if 0 in part.shape:
            return whole
        if not self.holds(part):
            return missing(
                "a write through a view with another dtype, or outside its tensor's elements", self.dtype
            )
        index, source = reshape(self.positions_of(part), [-1]), reshape(expand(source, part.shape), [-1])
        return self.unflat(Value("ScatterElements", self.flat(whole), index, source, reduction=reduction))


class Operand(NamedTuple):
    """A tensor as csrc/bindings/exchange/listener.cpp reports it."""

    tensor: Var  # the elements, without any history
    tracked: Var | None  # the tensor itself, if it is older than the call and needs a gradient
    id: int
    storage: int
    has_new_storage: bool  # this thread allocated it during the call
    is_new: bool
    is_number: bool
    offset: int
    shape: Shape
    strides: Shape
    dtype: _C.dtype

    @property
    def place(self) -> Place:
        return Place(self.offset, tuple(self.shape), tuple(self.strides), self.dtype)


class _Holder:
    """A tensor's value. That of a view is made again from its parent's, after a write to their storage."""

    def __init__(self, place: Place, parent: "_Holder | None", make: Callable[..., Value]) -> None:
        self.place, self._parent, self._make = place, parent, make
        self._value: Value | None = None
        self._version = 0

    def value(self, version: int) -> Value:
        if self._value is None or (self._parent and version != self._version):
            self.set(self._make(self._parent.value(version)) if self._parent else self._make())
            self._version = version
        assert self._value
        return self._value

    def set(self, value: Value) -> None:
        self._value, value.shape = value, self.place.shape


class Memory:
    """One storage: the tensor that it was first seen as, and the others that look into it."""

    def __init__(self, place: Place, value: Value, outside: Callable[[Operand], Value] | None = None) -> None:
        """Until it is written to, `outside` gives the values of tensors that no op made from the first."""
        self._root = _Holder(place, None, lambda: value)
        self._outside = outside
        self._by_place = {place: self._root}
        self._by_id: dict[int, _Holder] = {}  # tells a view from its base, where it shows all of that
        self._version = 0
        self._has_many_roots = False

    @property
    def is_outside(self) -> bool:
        return self._outside is not None

    @property
    def varies(self) -> bool:
        return self._root.value(self._version).varies

    def read(self, operand: Operand) -> Value:
        return self._holder(operand).value(self._version)

    def add_view(self, view: Operand, source: Operand, make: Callable[[Value], Value]) -> None:
        self._by_id[view.id] = _Holder(view.place, self._holder(source), make)
        self._by_place.setdefault(view.place, self._by_id[view.id])

    def write(self, place: Place, value: Value, tensor_id: int | None = None) -> None:
        """A view that happens to show everything is treated as at the sizes where it does not."""
        root = self._root
        if self._has_many_roots:
            value = missing(
                "a write to memory that several tensors from outside the call share", root.place.dtype
            )
            for holder in self._by_place.values():
                holder.set(missing(value.attributes["what"], holder.place.dtype))
        elif place != root.place or tensor_id in self._by_id:
            value = root.place.written(root.value(self._version), place, value)
        root.set(value)
        self._version += 1
        self._outside = None

    def _holder(self, operand: Operand) -> _Holder:
        place, root = operand.place, self._root
        if (known := self._by_id.get(operand.id)) and known.place == place:
            return known
        if place not in self._by_place:
            if self._outside:
                value, self._has_many_roots = self._outside(operand), True
                self._by_place[place] = _Holder(place, None, lambda: value)
            else:
                self._by_place[place] = _Holder(place, root, lambda whole: root.place.read(whole, place))
        return self._by_place[place]
