"""The element types that files hold."""

import re
from typing import Any

import numpy as np

from .. import _C
from .._C import Var
from .._types import DTYPES
from ._checks import corrupt, integers, typed

# NumPy's and PyTorch's name for each of safetensors' dtypes.
NAMES = {
    "BOOL": "bool",
    "BF16": "bfloat16",
    "C64": "complex64",
    **{f"F{bits}": f"float{bits}" for bits in (16, 32, 64)},
    **{f"I{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{f"U{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)},
    "F8_E4M3": "float8_e4m3fn",
    "F8_E5M2": "float8_e5m2",
    "F8_E4M3FNUZ": "float8_e4m3fnuz",
    "F8_E5M2FNUZ": "float8_e5m2fnuz",
    "F8_E8M0": "float8_e8m0fnu",
}
CODES = {name: code for code, name in NAMES.items()}

# NumPy's parser takes much more than it writes, and crashes on some of it.
_TYPE_STRING = re.compile(r"[<>|=]?([biufcSUV]\d{1,9}|O\d?|[mM]8(\[([1-9]\d{0,8})?[A-Za-z]{1,2}\])?)")


def numpy_dtype(name: str) -> np.dtype[Any]:
    """From one of `NAMES`, or a type string such as '>f4'."""
    if name in CODES and name.startswith(("bfloat", "float8")):
        import ml_dtypes

        scalar: type[np.generic] = getattr(ml_dtypes, name)
        return np.dtype(scalar)
    if name not in CODES and not _TYPE_STRING.fullmatch(name):
        raise corrupt(f"{name[:40]!r} is not a dtype")
    return np.dtype(name)


def item_size(name: str) -> int:
    return DTYPES[name].itemsize if name in DTYPES else numpy_dtype(name).itemsize


def described(dtype: np.dtype[Any]) -> Any:
    """A NumPy dtype in JSON's types."""
    if dtype.fields is not None:
        fields = [[name, described(dtype[name]), dtype.fields[name][1]] for name in dtype.names or ()]
        return {"fields": fields, "itemsize": dtype.itemsize}
    if dtype.subdtype is not None:
        return [described(dtype.base), dtype.shape]
    if dtype.isnative and dtype.name in CODES:
        return dtype.name
    if not _TYPE_STRING.fullmatch(dtype.str) or np.dtype(dtype.str) != dtype:
        raise TypeError(f"NumPy's {dtype} cannot be saved; convert it with astype()")
    return dtype.str


def from_description(description: Any) -> np.dtype[Any]:
    if isinstance(description, list):
        base, shape = description
        return np.dtype((from_description(base), integers(shape, "a field's shape")))
    if not isinstance(description, dict):
        return numpy_dtype(typed(description, str, "a dtype"))
    fields = description["fields"]
    return np.dtype(
        {
            "names": [name for name, _, _ in fields],
            "formats": [from_description(field) for _, field, _ in fields],
            "offsets": [offset for _, _, offset in fields],
            "itemsize": description["itemsize"],
        }
    )


def without_objects(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """Bytes from a file must never be taken for pointers."""
    if dtype.hasobject:
        raise corrupt("an array of objects is stored as bytes")
    return dtype


def elements(block: Var, name: str) -> Var:
    """Bytes as a vector of this dtype."""
    if name == "bool" and block.numel() and block.max() > 1:
        return block != 0  # a view of other bytes, whose true is any but 0
    return block.view(DTYPES[name]) if block.numel() else _C.empty(0, dtype=DTYPES[name])
