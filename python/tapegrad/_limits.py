"""The limits of the numeric dtypes."""

import math

from . import _C, _types


class _Limits:
    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Limits) and vars(self) == vars(other)

    def __hash__(self) -> int:
        return hash(tuple(vars(self).values()))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{name}={value}' for name, value in vars(self).items())})"


class finfo(_Limits):
    """The limits of a floating dtype, of a complex one's parts, or of the default dtype."""

    def __init__(self, type: _types.dtype | None = None) -> None:
        real = (_C.get_default_dtype() if type is None else _C.promote_types(type, type)).to_real()
        if not real.is_floating_point:
            raise TypeError(f"finfo: {real} is not a floating dtype; use iinfo")
        epsilon, smallest_normal, highest = real._float_limits
        self.dtype = real._name
        self.bits = 8 * real.itemsize
        self.eps = epsilon
        self.max = highest
        self.min = -highest if real.is_signed else smallest_normal
        self.tiny = self.smallest_normal = smallest_normal
        self.resolution = float(f"1e-{int(-math.log10(self.eps))}")


class iinfo(_Limits):
    """The limits of an integer dtype."""

    def __init__(self, type: _types.dtype) -> None:
        integer = _C.promote_types(type, type)
        if "int" not in integer._name:
            raise TypeError(f"iinfo: {integer} is not an integer dtype; use finfo for a floating one")
        self.dtype = integer._name
        self.bits = 8 * integer.itemsize
        self.min = -(1 << self.bits - 1) if integer.is_signed else 0
        self.max = self.min + (1 << self.bits) - 1
