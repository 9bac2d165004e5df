"""Other names that PyTorch has at its top level for methods, and for functions of `nn.functional` and `linalg`."""

from collections.abc import Callable
from typing import Any

import tapegrad as tg
from tapegrad.nn import functional

# Only those that take the same arguments in both places. `torch.batch_norm` and `torch.embedding` do not.
_FUNCTIONAL = (
    "adaptive_avg_pool1d avg_pool1d bilinear celu celu_ conv1d conv2d conv3d conv_transpose1d conv_transpose2d "
    "conv_transpose3d group_norm hardshrink layer_norm max_pool1d max_pool2d max_pool3d rms_norm rrelu selu_ "
    "threshold threshold_"
)
_IN_PLACE = (
    "abs acos asin atan ceil clamp clamp_max clamp_min clip cos cosh detach erf erfc exp expm1 fill floor index_put "
    "log log10 log1p log2 nan_to_num neg reciprocal relu round rsqrt sigmoid sin sinh sqrt square tan tanh trunc zero"
)


def _as_function(method: str) -> Callable[..., Any]:
    return lambda input, *args, **kwargs: getattr(input, method)(*args, **kwargs)


def _dropout(input: tg.Var, p: float, train: bool) -> tg.Var:
    return functional.dropout(input, p, train)


def _constant_pad(input: tg.Var, pad: tuple[int, ...], value: float = 0) -> tg.Var:
    return functional.pad(input, pad, value=value)


def _triangular_solve(
    b: tg.Var, A: tg.Var, upper: bool = True, transpose: bool = False, unitriangular: bool = False
) -> tuple[tg.Var, tg.Var]:
    matrix = A.mT if transpose else A
    solution = tg.linalg.solve_triangular(matrix, b, upper=upper != transpose, unitriangular=unitriangular)
    return solution, A.clone()


def _qr(input: tg.Var, some: bool = True) -> Any:
    return tg.linalg.qr(input, "reduced" if some else "complete")


FUNCTIONS: dict[str, Any] = {
    **{name: getattr(functional, name) for name in _FUNCTIONAL.split()},
    **{f"{name}_": _as_function(f"{name}_") for name in _IN_PLACE.split()},
    "constant_pad_nd": _constant_pad,
    "dropout": _dropout,
    "qr": _qr,
    "triangular_solve": _triangular_solve,
}
