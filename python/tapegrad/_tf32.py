"""Whether the GPU may round float32 operands to TF32's 11 bits, and multiply them on its tensor cores."""

from . import _C

_PRECISIONS = ("highest", "high", "medium")
_chosen = {"lower precision": "high"}


class Switch:
    """The process's choice for matrix products, or for convolutions. Both start off."""

    def __init__(self, is_for_convolutions: bool) -> None:
        self._position = int(is_for_convolutions)

    @property
    def allow_tf32(self) -> bool:
        """Whether TF32 is allowed. Can be assigned."""
        return _C._allows_tf32()[self._position]

    @allow_tf32.setter
    def allow_tf32(self, is_allowed: bool) -> None:
        choices = list(_C._allows_tf32())
        choices[self._position] = is_allowed
        _C._allow_tf32(*choices)

    @property
    def fp32_precision(self) -> str:
        """The same choice, as 'tf32' or 'ieee'. Can be assigned, and 'none' then means 'ieee'."""
        return "tf32" if self.allow_tf32 else "ieee"

    @fp32_precision.setter
    def fp32_precision(self, precision: str) -> None:
        if precision not in ("tf32", "ieee", "none"):
            raise ValueError(f"fp32_precision: expected 'tf32', 'ieee' or 'none', not {precision!r}")
        self.allow_tf32 = precision == "tf32"


products, convolutions = Switch(False), Switch(True)


def set_float32_matmul_precision(precision: str) -> None:
    """'high' and 'medium' let the GPU's float32 products use TF32, and 'highest', the default, does not.

    The CPU's always have their full precision.
    """
    if precision not in _PRECISIONS:
        raise ValueError(
            f"set_float32_matmul_precision: expected 'highest', 'high' or 'medium', not {precision!r}"
        )
    products.allow_tf32 = precision != "highest"
    _chosen["lower precision"] = precision if products.allow_tf32 else "high"


def get_float32_matmul_precision() -> str:
    """What `set_float32_matmul_precision`, or `backends.cuda.matmul.allow_tf32`, last chose."""
    return _chosen["lower precision"] if products.allow_tf32 else "highest"
