"""The shapes of windows, as functions of a position that runs from -1 to 1, and how one is sampled."""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any, TypedDict

from .. import _C, _signatures, _types, special
from .._C import Var

Shape = Callable[[Var], Var]


class Placement(TypedDict, total=False):
    """The keywords that every factory takes."""

    dtype: _C.dtype | None
    layout: _types.layout | None
    device: Any
    requires_grad: bool
    pin_memory: bool


shows_placement = _signatures.with_keywords(
    dtype=None, layout=None, device=None, requires_grad=False, pin_memory=False
)


def sample(name: str, shape: Shape, length: int, is_symmetric: bool, placement: Placement) -> Var:
    """A window that is not symmetric is one that is a sample longer, without its last sample.

    It is computed in float64 and rounded once. A single sample is the window's middle.
    """
    if unknown := placement.keys() - Placement.__optional_keys__:
        raise TypeError(f"{name}: got an unexpected keyword argument {min(unknown)!r}")
    dtype = placement.get("dtype") or _C.get_default_dtype()
    if operator.index(length) < 0:
        raise RuntimeError(f"{name}: the length must not be negative, but is {length}")
    if not dtype.is_floating_point:
        raise RuntimeError(f"{name}: needs a floating dtype, not {dtype}")
    if placement.get("layout") not in (None, _types.layout.strided):
        raise RuntimeError(f"{name}: a window is strided, not {placement['layout']}")
    reach = half_span(length, is_symmetric)
    samples = _C.arange(length, dtype=_types.DTYPES["float64"], device=placement.get("device"))
    window = shape((samples - reach) / (reach or 1)).to(dtype)
    window = window.pin_memory() if placement.get("pin_memory") else window
    return window.requires_grad_() if placement.get("requires_grad") else window


def half_span(length: int, is_symmetric: bool) -> float:
    """The number of samples from a window's start to its middle."""
    if length <= 1:
        return 0
    return (length - 1 if is_symmetric else length) / 2


def triangle(position: Var) -> Var:
    return 1 - position.abs()


def cosines(weights: Sequence[float]) -> Shape:
    """A sum of harmonics. Whatever the weights, PyTorch and SciPy make a single sample 1."""

    def shape(position: Var) -> Var:
        if len(position) == 1:
            return _C.ones_like(position)
        terms = (weight * (position * (k * math.pi)).cos() for k, weight in enumerate(weights))
        return sum(terms, _C.zeros_like(position))

    return shape


# With 0.08 as the last weight, rounding would make the ends negative, and their square root NaN.
blackman = cosines([0.42, 0.5, 0.5 - 0.42])


def kaiser(beta: float) -> Shape:
    """I0(beta r) / I0(beta), through the scaled I0, which does not overflow."""

    def shape(position: Var) -> Var:
        r = ((1 - position) * (1 + position)).sqrt()
        return special.i0e(beta * r) / special.i0e(r.new_full((), beta)) * (abs(beta) * (r - 1)).exp()

    return shape
