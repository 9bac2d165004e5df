"""Checking that results are close."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import tapegrad as tg

__all__ = ["assert_close"]

# (rtol, atol). Other dtypes must be equal.
_TOLERANCES = {
    tg.float16: (1e-3, 1e-5),
    tg.bfloat16: (1.6e-2, 1e-5),
    tg.float32: (1.3e-6, 1e-5),
    tg.complex64: (1.3e-6, 1e-5),
    tg.float64: (1e-7, 1e-7),
    tg.complex128: (1e-7, 1e-7),
}


def _pairs(actual: Any, expected: Any, place: str) -> list[tuple[Any, Any, str]]:
    if isinstance(actual, Mapping) and isinstance(expected, Mapping):
        if actual.keys() != expected.keys():
            raise AssertionError(f"The keys{place} do not match: {list(actual)} != {list(expected)}")
        keys: Any = actual
    elif all(isinstance(side, Sequence) and not isinstance(side, str) for side in (actual, expected)):
        if len(actual) != len(expected):
            raise AssertionError(f"The lengths{place} do not match: {len(actual)} != {len(expected)}")
        keys = range(len(actual))
    else:
        return [(actual, expected, place)]
    return [
        pair for key in keys for pair in _pairs(actual[key], expected[key], f"{place or ' at '}[{key!r}]")
    ]


def _tensor(value: Any) -> tg.Var:
    dtype = {float: tg.float64, complex: tg.complex128}.get(type(value))
    return tg.as_tensor(value, dtype=dtype).detach()


def _difference(
    actual: tg.Var,
    expected: tg.Var,
    tolerances: tuple[float, float] | None,
    equal_nan: bool,
    alike: list[str],
) -> str | None:
    for name in alike:
        ours, theirs = (x.stride() if name == "stride" else getattr(x, name) for x in (actual, expected))
        if ours != theirs:
            return f"The values for attribute {name!r} do not match: {ours} != {theirs}"
    if actual.is_meta or expected.is_meta:
        return None
    actual, expected = actual.to_dense(), expected.to_dense()
    rtol, atol = tolerances or max(_TOLERANCES.get(x.dtype, (0, 0)) for x in (actual, expected))
    common = tg.result_type(actual, expected)
    actual, expected = actual.to("cpu", common), expected.to("cpu", common)
    apart = (
        ~actual.isclose(expected, rtol, atol, equal_nan)
        if rtol or atol or common in _TOLERANCES
        else actual != expected
    )
    if not apart.any():
        return None
    gap = (actual[apart].cdouble() - expected[apart].cdouble()).abs().max().item()
    return (
        f"Tensor-likes are not close! Mismatched elements: {apart.sum().item()} / {apart.numel()}. "
        f"Greatest absolute difference: {gap} (atol={atol}, rtol={rtol})"
    )


def assert_close(
    actual: Any,
    expected: Any,
    *,
    rtol: float | None = None,
    atol: float | None = None,
    equal_nan: bool = False,
    check_device: bool = True,
    check_dtype: bool = True,
    check_layout: bool = True,
    check_stride: bool = False,
    msg: str | Callable[[str], str] | None = None,
) -> None:
    """Raises AssertionError unless |actual - expected| <= atol + rtol |expected|, through lists and dicts too.

    The default tolerances follow the dtype. Sparse tensors are compared as dense ones.
    """
    if (rtol is None) != (atol is None):
        raise ValueError("assert_close: give both rtol and atol, or neither")
    tolerances = None if rtol is None or atol is None else (rtol, atol)
    for ours, theirs, place in _pairs(actual, expected, ""):
        if ours is None or theirs is None:
            fault = None if ours is theirs else f"None mismatch: {ours} is not {theirs}"
        else:
            are_numbers = all(isinstance(side, int | float | complex) for side in (ours, theirs))
            alike = ["shape"] + ["dtype"] * (check_dtype and not are_numbers) + ["stride"] * check_stride
            alike += ["device"] * check_device + ["layout"] * check_layout
            fault = _difference(_tensor(ours), _tensor(theirs), tolerances, equal_nan, alike)
        if fault is not None:
            raise AssertionError(msg(fault + place) if callable(msg) else msg or fault + place)
