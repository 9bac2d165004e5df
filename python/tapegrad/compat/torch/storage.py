"""The storages, and their older classes, of which each dtype has one."""

from typing import Any, ClassVar

import tapegrad as tg
from tapegrad import TypedStorage, UntypedStorage

__all__ = ["TypedStorage", "UntypedStorage"]


class _OfOneDtypeType(type):
    def __instancecheck__(cls: Any, instance: object) -> bool:
        return isinstance(instance, TypedStorage) and instance.dtype is cls.dtype

    def __call__(cls: Any, *args: Any, **options: Any) -> TypedStorage:
        return TypedStorage(*args, dtype=cls.dtype, **options)


class _OfOneDtype(metaclass=_OfOneDtypeType):
    dtype: ClassVar[tg.dtype]

    @classmethod
    def from_buffer(cls, buffer: Any, byte_order: str = "native") -> TypedStorage:
        """A copy of the bytes."""
        if byte_order not in ("native", "little"):
            raise ValueError(f"from_buffer: byte_order is 'native' or 'little', not {byte_order!r}")
        return tg.frombuffer(buffer, dtype=cls.dtype).clone().storage()

    _from_buffer = from_buffer

    @classmethod
    def from_file(cls, filename: str, shared: bool = False, size: int = 0) -> TypedStorage:
        memory = UntypedStorage.from_file(filename, shared, size * cls.dtype.itemsize)
        return TypedStorage(dtype=cls.dtype, wrap_storage=memory)


OLDER_CLASSES = {
    f"{name}Storage": type(f"{name}Storage", (_OfOneDtype,), {"dtype": getattr(tg, f"{name}Tensor").dtype})
    for name in ("BFloat16", "Bool", "Byte", "Char", "Double", "Float", "Half", "Int", "Long", "Short")
}
