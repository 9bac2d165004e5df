"""What the constructors of modules share."""

from collections.abc import Iterable, Sequence

from ... import _C, _types
from ..parameter import Parameter

Device = str | _types.device | None
DType = _types.dtype | None
Sizes = int | Sequence[int]


def blank_parameter(shape: Sequence[int], device: Device, dtype: DType) -> Parameter:
    """A parameter for `reset_parameters` to fill."""
    return Parameter(_C.zeros(shape, device=device, dtype=dtype))


def for_axes(rank: int, sizes: Sizes) -> tuple[int, ...]:
    """One size for each axis, where a single number stands for all of them."""
    return tuple(sizes) if isinstance(sizes, Iterable) else (sizes,) * rank
