"""What the constructors of modules share."""

from collections.abc import Sequence

from ... import _C, _types
from ..parameter import Parameter

Device = str | _types.device | None
DType = _types.dtype | None


def blank_parameter(shape: Sequence[int], device: Device, dtype: DType) -> Parameter:
    """A parameter for `reset_parameters` to fill."""
    return Parameter(_C.zeros(shape, device=device, dtype=dtype))
