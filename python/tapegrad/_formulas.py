"""Rarer functions that are short formulas over the ops, and so have all their derivatives."""

import math

from . import _C
from ._C import Var
from ._overriding import overridable
from ._types import DTYPES

_MOST_COMBINATIONS = 2**31


@overridable
def combinations(input: Var, r: int = 2, with_replacement: bool = False) -> Var:
    """A row for each choice of `r` elements of a vector, in the order of `itertools.combinations`."""
    if input.ndim != 1 or r < 0:
        raise RuntimeError(f"combinations: needs a vector and r >= 0, not shape {tuple(input.shape)} and {r}")
    if r == 0:
        return input.new_empty(0)
    # Taking each choice's rank from it leaves positions that never fall, among `free` of them.
    free = len(input) if with_replacement else max(len(input) - r + 1, 0)
    if free == 0:
        return input.new_empty(0, r)
    if free == 1:
        return input.expand(1, r).clone()
    if min(free - 1, r) > 64 or math.comb(free - 1 + r, r) * r > _MOST_COMBINATIONS:
        raise RuntimeError(f"combinations: choosing {r} of {len(input)} gives more than 2^31 elements")
    positions = _C.arange(free, device="cpu")
    chosen = positions[:, None]
    for _ in range(r - 1):
        rows, following = (positions >= chosen[:, -1:]).nonzero().unbind(1)
        chosen = _C.cat([chosen[rows], following[:, None]], 1)
    return input[chosen if with_replacement else chosen + _C.arange(r, device="cpu")]


@overridable
def vander(x: Var, N: int | None = None, increasing: bool = False) -> Var:
    """A row for each element of a vector, with its powers from N - 1 down to 0. By default it is square."""
    if x.ndim != 1 or (N is not None and N < 0):
        raise RuntimeError(f"vander: needs a vector and N >= 0, not shape {tuple(x.shape)} and {N}")
    count = len(x) if N is None else N
    points = x.long() if x.dtype == DTYPES["bool"] else x
    powers = _C._linalg_vander(points, N=max(count, 2))
    powers = powers if count > 1 else powers[:, :count].contiguous()
    return powers if increasing else powers.flip(1)


@overridable
def ndtr(input: Var) -> Var:
    """The standard normal distribution function, which keeps its precision in the lower tail."""
    return (input * -math.sqrt(0.5)).erfc() / 2


def reals(tensor: Var) -> Var:
    """A view in which a complex number is a last dimension of its two parts; any other tensor itself."""
    return _C.view_as_real(tensor) if tensor.is_complex() else tensor
