"""The windows of the top namespace. They are periodic by default, as `stft` wants them."""

from __future__ import annotations

import typing
from typing import TYPE_CHECKING

from .._C import Var
from . import _shapes

if TYPE_CHECKING:
    from typing_extensions import Unpack
else:
    Unpack = getattr(typing, "Unpack", list)  # for `get_type_hints`; Python 3.10 has none


@_shapes.shows_placement
def bartlett_window(window_length: int, periodic: bool = True, **placement: Unpack[_shapes.Placement]) -> Var:
    """A triangle. It takes a factory's keywords, such as `dtype` and `device`."""
    return _shapes.sample("bartlett_window", _shapes.triangle, window_length, not periodic, placement)


@_shapes.shows_placement
def blackman_window(window_length: int, periodic: bool = True, **placement: Unpack[_shapes.Placement]) -> Var:
    """Blackman's sum of three cosines. It takes a factory's keywords, such as `dtype` and `device`."""
    return _shapes.sample("blackman_window", _shapes.blackman, window_length, not periodic, placement)


@_shapes.shows_placement
def hamming_window(
    window_length: int,
    periodic: bool = True,
    alpha: float = 0.54,
    beta: float = 0.46,
    **placement: Unpack[_shapes.Placement],
) -> Var:
    """alpha - beta cos(2 pi t), for t from 0 to 1. It takes a factory's keywords, such as `dtype` and `device`."""
    return _shapes.sample(
        "hamming_window", _shapes.cosines([alpha, beta]), window_length, not periodic, placement
    )


@_shapes.shows_placement
def hann_window(window_length: int, periodic: bool = True, **placement: Unpack[_shapes.Placement]) -> Var:
    """sin(pi t)^2, for t from 0 to 1. It takes a factory's keywords, such as `dtype` and `device`."""
    return _shapes.sample("hann_window", _shapes.cosines([0.5, 0.5]), window_length, not periodic, placement)


@_shapes.shows_placement
def kaiser_window(
    window_length: int, periodic: bool = True, beta: float = 12.0, **placement: Unpack[_shapes.Placement]
) -> Var:
    """Kaiser's window, which narrows as `beta` grows. It takes a factory's keywords, such as `dtype` and `device`."""
    return _shapes.sample("kaiser_window", _shapes.kaiser(beta), window_length, not periodic, placement)
