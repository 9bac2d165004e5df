"""The typed constructors of sparse tensors, which older scripts on graphs use."""

from typing import Any

import tapegrad as tg

_DTYPES = {
    "BFloat16Tensor": tg.bfloat16,
    "ByteTensor": tg.uint8,
    "CharTensor": tg.int8,
    "DoubleTensor": tg.float64,
    "FloatTensor": tg.float32,
    "HalfTensor": tg.float16,
    "IntTensor": tg.int32,
    "LongTensor": tg.int64,
    "ShortTensor": tg.int16,
}

__all__ = ["Tensor"]
__all__ += list(_DTYPES)

Tensor = tg.Var


class _Typed(type):
    dtype: tg.dtype

    def __call__(cls, *args: Any, device: Any = None) -> tg.Var:
        """Takes indices, values and perhaps a size; or sizes alone."""
        if all(isinstance(size, int) for size in args):
            args = (args or (0,),)
        return tg.sparse_coo_tensor(*args, dtype=cls.dtype, device=device)

    def __instancecheck__(cls, instance: object) -> bool:
        return isinstance(instance, tg.Var) and instance.is_sparse and instance.dtype is cls.dtype


globals().update({name: _Typed(name, (), {"dtype": dtype}) for name, dtype in _DTYPES.items()})
