"""What `nn` has for the sake of GPUs and annotations."""

import enum
from collections.abc import Callable, Iterable
from types import SimpleNamespace
from typing import Any

from tapegrad.compat import _idle
from tapegrad.func import functional_call
from tapegrad.nn import Linear

SDPBackend = enum.Enum("SDPBackend", "MATH FLASH_ATTENTION EFFICIENT_ATTENTION CUDNN_ATTENTION", start=0)

# There is one attention kernel, so choosing another changes nothing.
attention = SimpleNamespace(SDPBackend=SDPBackend, sdpa_kernel=_idle.scope)

common_types = SimpleNamespace(
    **{
        f"_{kind}_{rank}_t": number | tuple[number, ...]  # type: ignore[valid-type]
        for kind, number in (("size", int), ("ratio", float))
        for rank in ("any", 1, 2, 3, 4, 5, 6)
    }
)


def _ntuple(count: int) -> Callable[[Any], tuple[Any, ...]]:
    return lambda sizes: tuple(sizes) if isinstance(sizes, Iterable) else (sizes,) * count


modules = SimpleNamespace(
    linear=SimpleNamespace(NonDynamicallyQuantizableLinear=Linear),
    utils=SimpleNamespace(
        _ntuple=_ntuple, _single=_ntuple(1), _pair=_ntuple(2), _triple=_ntuple(3), _quadruple=_ntuple(4)
    ),
)

utils = SimpleNamespace(stateless=SimpleNamespace(functional_call=functional_call))
