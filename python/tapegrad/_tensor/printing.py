"""How a Var prints."""

from __future__ import annotations

import numbers
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import _C
from .._C import Var

if TYPE_CHECKING:
    from numpy.typing import NDArray

_DEFAULTS: dict[str, Any] = {
    "precision": 4,
    "threshold": 1000,
    "edgeitems": 3,
    "linewidth": 80,
    "sci_mode": None,
}
_PROFILES = {
    "default": _DEFAULTS,
    "short": _DEFAULTS | {"precision": 2, "edgeitems": 2},
    "full": _DEFAULTS | {"threshold": sys.maxsize},
}
_options = dict(_DEFAULTS)


def set_printoptions(
    precision: int | None = None,
    threshold: float | None = None,
    edgeitems: int | None = None,
    linewidth: int | None = None,
    profile: str | None = None,
    sci_mode: bool | None = None,
) -> None:
    """Sets how tensors print.

    A tensor of more than `threshold` elements shows `edgeitems` at each end of each dimension. `profile`
    is 'default', 'short' or 'full'. `sci_mode` forces or forbids exponents; None leaves it to the values.
    """
    for name, count in (("precision", precision), ("edgeitems", edgeitems), ("linewidth", linewidth)):
        if count is not None and not (isinstance(count, numbers.Integral) and count >= 0):
            raise ValueError(f"set_printoptions: {name} must be a whole number of at least 0, not {count!r}")
    if profile is not None:
        if profile not in _PROFILES:
            raise ValueError(f"set_printoptions: profile is 'default', 'short' or 'full', not {profile!r}")
        _options.update(_PROFILES[profile])
    given = {"precision": precision, "threshold": threshold, "edgeitems": edgeitems, "linewidth": linewidth}
    _options.update({name: value for name, value in given.items() if value is not None}, sci_mode=sci_mode)


def _number_format(shown: NDArray[Any]) -> Callable[[Any], str]:
    """One notation and width for all the real numbers that will be shown."""
    write: Callable[[Any], str] = str
    if shown.dtype.kind == "f":
        sizes = np.abs(shown[np.isfinite(shown) & (shown != 0)])
        is_whole = bool(np.all(sizes == np.floor(sizes)))
        scientific = _options["sci_mode"]
        if scientific is None and sizes.size > 0:
            low, high = float(sizes.min()), float(sizes.max())
            scientific = high > 1e8 or high > 1000 * low or low < 1e-4
        style = f".{_options['precision']}{'e' if scientific else 'f'}"
        write = ("{:#.0f}" if is_whole and not scientific else f"{{:{style}}}").format
    width = max((len(write(value)) for value in shown.flat), default=0)
    return lambda value: write(value).rjust(width)


def _corners(values: Var) -> Var:
    """The ends of each long dimension, with one stand-in between them where the dots will go."""
    count = _options["edgeitems"]
    for dim, size in enumerate(values.shape):
        if size > 2 * count:
            ends = [
                values.narrow(dim, 0, count),
                values.narrow(dim, 0, 1),
                values.narrow(dim, size - count, count),
            ]
            values = _C.cat(ends, dim)
    return values


def _elements(values: Var, prefix: str) -> str:
    is_long = values.numel() > _options["threshold"]
    if is_long and _options["edgeitems"] == 0 and values.ndim:
        return "[...]"
    shown = _corners(values) if is_long else values
    shown = shown.cpu()
    if shown.is_complex():
        shown = shown.cdouble()
    array = (shown.double() if shown.is_floating_point() else shown).numpy()
    write = _number_format(array.real)
    write_imaginary = _number_format(np.abs(array.imag)) if values.is_complex() else None

    def element(value: Any) -> str:
        if write_imaginary is None:
            return write(value)
        return f"{write(value.real)}{'-' if np.signbit(value.imag) else '+'}{write_imaginary(abs(value.imag)).lstrip()}j"

    return np.array2string(
        array,
        max_line_width=_options["linewidth"],
        separator=", ",
        prefix=prefix,
        formatter={"all": element},
        threshold=0 if is_long else sys.maxsize,
        edgeitems=_options["edgeitems"],
    )


def describe(var: Var) -> str:
    is_plain = type(var) is Var or type(var).__torch_function__ is _C._disabled_torch_function_impl
    prefix = "tensor(" if is_plain else f"{type(var).__name__}("
    values = _C._unwrapped(var)
    notes = [] if values.is_cpu else [f"device='{values.device}'"]
    if values.is_meta or (values.numel() == 0 and values.ndim != 1):
        notes.append(f"size={tuple(values.shape)}")
    implied = _C.get_default_dtype()
    implied_names = (
        (implied._name, implied.to_complex()._name, "int64", "bool")
        if values.numel() and not values.is_meta
        else (implied._name,)
    )
    if values.dtype._name not in implied_names:
        notes.append(f"dtype={values.dtype}")
    if values.ndim > var.ndim:
        notes.append(f"batched_dims={values.ndim - var.ndim}")
    elif var.grad_fn is not None:
        notes.append(f"grad_fn={var.grad_fn!r}")
    elif var.requires_grad:
        notes.append("requires_grad=True")
    elements = "..." if values.is_meta else _elements(values, prefix) if values.numel() else "[]"
    return prefix + ", ".join([elements, *notes]) + ")"
