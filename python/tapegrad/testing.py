"""Making inputs for tests, and checking that results are close."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import tapegrad as tg

__all__ = ["assert_allclose", "assert_close", "make_tensor"]

# (rtol, atol). Other dtypes must be equal.
_TOLERANCES = {
    tg.float16: (1e-3, 1e-5),
    tg.bfloat16: (1.6e-2, 1e-5),
    tg.float32: (1.3e-6, 1e-5),
    tg.complex32: (1e-3, 1e-5),
    tg.complex64: (1.3e-6, 1e-5),
    tg.float64: (1e-7, 1e-7),
    tg.complex128: (1e-7, 1e-7),
}
_OLDER_TOLERANCES = {tg.float16: (1e-3, 1e-3), tg.float32: (1e-4, 1e-5), tg.float64: (1e-5, 1e-8)}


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
    if common is tg.complex32:
        common = tg.complex64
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


def assert_allclose(
    actual: Any,
    expected: Any,
    rtol: float | None = None,
    atol: float | None = None,
    equal_nan: bool = True,
    msg: str = "",
) -> None:
    """The older form of `assert_close`, which takes any dtypes, and has wider default tolerances."""
    actual = tg.as_tensor(actual)
    if not isinstance(expected, tg.Var):
        expected = tg.as_tensor(expected, dtype=actual.dtype)
    if rtol is None and atol is None:
        rtol, atol = max(_OLDER_TOLERANCES.get(x.dtype, (0, 0)) for x in (actual, expected))
    assert_close(
        actual, expected, rtol=rtol, atol=atol, equal_nan=equal_nan, check_dtype=False, msg=msg or None
    )


def _uniform(shape: Sequence[int], dtype: tg.dtype, low: float | None, high: float | None) -> tg.Var:
    if dtype.is_floating_point or dtype.is_complex:
        least, most = tg.finfo(dtype).min, tg.finfo(dtype).max
        start, end = max(-9 if low is None else low, least), min(9 if high is None else high, most)
        # Weighing the ends cannot overflow, as their difference could.
        share = tg.rand(*shape, 1 + dtype.is_complex, dtype=tg.float64, device="cpu")
        parts = start * (1 - share) + end * share
        return (tg.view_as_complex(parts) if dtype.is_complex else parts[..., 0]).to(dtype, copy=True)
    least, most = (0, 1) if dtype is tg.bool else (tg.iinfo(dtype).min, tg.iinfo(dtype).max)
    start, end = (
        max(-9 if low is None else low, least),
        min(10 if high is None else high, most + 1, 2**63 - 1),
    )
    return tg.randint(math.ceil(start), math.ceil(end), shape, device="cpu").to(dtype)


def make_tensor(
    *shape: Any,
    dtype: tg.dtype,
    device: str | tg.device,
    low: float | None = None,
    high: float | None = None,
    requires_grad: bool = False,
    noncontiguous: bool = False,
    exclude_zero: bool = False,
    memory_format: tg.memory_format | None = None,
) -> tg.Var:
    """Uniform values from `low` to below `high`, within the dtype's range. By default they lie between -9 and 9."""
    if low is not None and high is not None and not low <= high:
        raise ValueError(f"make_tensor: `low` must be less than `high`, but they are {low} and {high}")
    if noncontiguous and memory_format is not None:
        raise ValueError("make_tensor: `noncontiguous` and `memory_format` exclude each other")
    sizes = tuple(shape[0]) if len(shape) == 1 and isinstance(shape[0], Sequence) else shape
    values = _uniform(sizes, dtype, low, high).to(device)
    if exclude_zero:
        values[values == 0] = tg.finfo(dtype).tiny if dtype.is_floating_point or dtype.is_complex else 1
    if noncontiguous and values.numel() > 1:
        values = values.repeat_interleave(2, -1)[..., ::2].detach()
    elif memory_format is not None:
        values = values.clone(memory_format=memory_format)
    return values.requires_grad_(requires_grad)
