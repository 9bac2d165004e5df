"""How far float32 products may round their operands: to TF32 on the GPU, and to 16 bits on the CPU."""

from .. import _C

_PRECISIONS = ("highest", "high", "medium")


class Switch:
    """The GPU's choice for matrix products, or for convolutions. Both start off, and neither makes the CPU round."""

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
        if not choices[0]:  # the precision now reads as "highest"
            _C._set_product_precision(0)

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
    """'high' and 'medium' let float32 products round their operands, and 'highest', the default, does not.

    The GPU then uses TF32 for matrix products and attention. The CPU uses 16-bit integers for those and for
    convolutions, or under 'medium' bfloat16, wherever that is faster. docs/numerics.md bounds the error.
    """
    if precision not in _PRECISIONS:
        raise ValueError(
            f"set_float32_matmul_precision: expected 'highest', 'high' or 'medium', not {precision!r}"
        )
    products.allow_tf32 = precision != "highest"
    _C._set_product_precision(_PRECISIONS.index(precision))


def get_float32_matmul_precision() -> str:
    """What `set_float32_matmul_precision`, or `backends.cuda.matmul.allow_tf32`, last chose."""
    return _PRECISIONS[max(_C._product_precision(), 1)] if products.allow_tf32 else "highest"
