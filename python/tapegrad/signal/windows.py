"""Windows of `M` samples, in float32 or float64. Each takes a factory's keywords, such as `dtype` and `device`.

They are symmetric, as filters want them. `sym=False` makes one periodic, for spectra.
"""

from __future__ import annotations

import math
import typing
from collections.abc import Iterable
from typing import TYPE_CHECKING

from .. import _C, _types
from .._C import Var
from . import _shapes

if TYPE_CHECKING:
    from typing_extensions import Unpack
else:
    Unpack = getattr(typing, "Unpack", list)  # for `get_type_hints`; Python 3.10 has none

__all__ = [
    "bartlett",
    "blackman",
    "cosine",
    "exponential",
    "gaussian",
    "general_cosine",
    "general_hamming",
    "hamming",
    "hann",
    "kaiser",
    "nuttall",
]


def _sample(name: str, shape: _shapes.Shape, length: int, sym: bool, placement: _shapes.Placement) -> Var:
    dtype = placement.get("dtype") or _C.get_default_dtype()
    if dtype not in (_types.DTYPES["float32"], _types.DTYPES["float64"]):
        raise ValueError(f"{name}: needs float32 or float64, not {dtype}")
    if length < 0:
        raise ValueError(f"{name}: M must not be negative, but is {length}")
    return _shapes.sample(name, shape, length, sym, placement)


@_shapes.shows_placement
def bartlett(M: int, *, sym: bool = True, **placement: Unpack[_shapes.Placement]) -> Var:
    """A triangle."""
    return _sample("bartlett", _shapes.triangle, M, sym, placement)


@_shapes.shows_placement
def blackman(M: int, *, sym: bool = True, **placement: Unpack[_shapes.Placement]) -> Var:
    """Blackman's sum of three cosines."""
    return _sample("blackman", _shapes.blackman, M, sym, placement)


@_shapes.shows_placement
def cosine(M: int, *, sym: bool = True, **placement: Unpack[_shapes.Placement]) -> Var:
    """Half a period of a sine, whose zeros lie half a sample outside the window."""
    reach = _shapes.half_span(M, sym)
    return _sample("cosine", lambda x: (x * (math.pi * reach / (2 * reach + 1))).cos(), M, sym, placement)


@_shapes.shows_placement
def exponential(
    M: int,
    *,
    center: float | None = None,
    tau: float = 1.0,
    sym: bool = True,
    **placement: Unpack[_shapes.Placement],
) -> Var:
    """exp(-|n - center| / tau) at sample n. Only a window that is not symmetric takes a `center`."""
    if not tau > 0:
        raise ValueError(f"exponential: tau must be positive, not {tau}")
    if sym and center is not None:
        raise ValueError(f"exponential: center={center} needs sym=False")
    reach = _shapes.half_span(M, sym)
    shift = 0 if center is None else reach - center
    return _sample("exponential", lambda x: ((x * reach + shift).abs() / -tau).exp(), M, sym, placement)


@_shapes.shows_placement
def gaussian(M: int, *, std: float = 1.0, sym: bool = True, **placement: Unpack[_shapes.Placement]) -> Var:
    """A bell curve, whose standard deviation is `std` samples."""
    if not std > 0:
        raise ValueError(f"gaussian: std must be positive, not {std}")
    reach = _shapes.half_span(M, sym)
    return _sample("gaussian", lambda x: ((x * reach / std).square() / -2).exp(), M, sym, placement)


@_shapes.shows_placement
def general_cosine(
    M: int, *, a: Iterable[float], sym: bool = True, **placement: Unpack[_shapes.Placement]
) -> Var:
    """The sum of (-1)^k a[k] cos(2 pi k t), for t from 0 to 1."""
    if not isinstance(a, Iterable):
        raise TypeError(f"general_cosine: a must be a list of weights, not {type(a).__name__}")
    if not (weights := list(a)):
        raise ValueError("general_cosine: a needs at least one weight")
    return _sample("general_cosine", _shapes.cosines(weights), M, sym, placement)


@_shapes.shows_placement
def general_hamming(
    M: int, *, alpha: float = 0.54, sym: bool = True, **placement: Unpack[_shapes.Placement]
) -> Var:
    """alpha - (1 - alpha) cos(2 pi t), for t from 0 to 1."""
    return _sample("general_hamming", _shapes.cosines([alpha, 1 - alpha]), M, sym, placement)


@_shapes.shows_placement
def hamming(M: int, *, sym: bool = True, **placement: Unpack[_shapes.Placement]) -> Var:
    """0.54 - 0.46 cos(2 pi t), for t from 0 to 1."""
    return _sample("hamming", _shapes.cosines([0.54, 0.46]), M, sym, placement)


@_shapes.shows_placement
def hann(M: int, *, sym: bool = True, **placement: Unpack[_shapes.Placement]) -> Var:
    """sin(pi t)^2, for t from 0 to 1."""
    return _sample("hann", _shapes.cosines([0.5, 0.5]), M, sym, placement)


@_shapes.shows_placement
def kaiser(M: int, *, beta: float = 12.0, sym: bool = True, **placement: Unpack[_shapes.Placement]) -> Var:
    """Kaiser's window, which narrows as `beta` grows."""
    if not beta >= 0:
        raise ValueError(f"kaiser: beta must not be negative, but is {beta}")
    return _sample("kaiser", _shapes.kaiser(beta), M, sym, placement)


@_shapes.shows_placement
def nuttall(M: int, *, sym: bool = True, **placement: Unpack[_shapes.Placement]) -> Var:
    """Nuttall's sum of four cosines, with the lowest side lobes."""
    return _sample(
        "nuttall", _shapes.cosines([0.3635819, 0.4891775, 0.1365995, 0.0106411]), M, sym, placement
    )
