"""Small formulas that several distributions share."""

import math
from collections.abc import Callable, Sequence

from .. import _C, _types
from .._C import Var
from .._limits import finfo

LOG_ROOT_TWO_PI = math.log(2 * math.pi) / 2
EULER_GAMMA = 0.5772156649015329
FLOAT64 = _types.DTYPES["float64"]


def float_dtype(x: Var) -> _types.dtype:
    """The dtype of samples, also when a parameter holds integers."""
    return x.dtype if x.is_floating_point() else _C.get_default_dtype()


def as_var(value: object, dtype: _types.dtype | None = None) -> Var:
    """A number stays on the CPU, where it goes with a tensor on any device."""
    return _C.as_tensor(value, dtype, None if isinstance(value, Var) else "cpu")


def softplus(x: Var) -> Var:
    """log(1 + exp(x))"""
    return _C._nn_softplus(x, 1, 40)


def weighted(weight: Var, value: Var) -> Var:
    """weight * value, where a weight of 0 beats an infinite value, in the gradient too."""
    return _C._weighted(weight, value)


def is_nowhere(condition: Var) -> bool:
    """Whether it is known to be false throughout. Under a transform or a recording, or on the GPU, it never is."""
    return _C._is_at_hand(condition) and not condition.any()


def patched(usual: Var, condition: Var, rare: Callable[[], Var]) -> Var:
    """where(condition, rare(), usual), in the shape of `usual`. If it can, it spares the call."""
    return usual if is_nowhere(condition) else _C.where(condition, rare(), usual)


def sum_last(x: Var, count: int) -> Var:
    """Sums the last `count` dimensions, which may be none."""
    return x.sum(tuple(range(-count, 0))) if count else x


def open_uniform(shape: Sequence[int], device: _C.device) -> Var:
    """Float64 noise in (0, 1), so that its logarithms and quantiles are finite and reach far into the tails."""
    return _C.rand(shape, dtype=FLOAT64, device=device).clamp(min=2.0**-54)


def inside_unit_interval(x: Var) -> Var:
    """Moves values that rounded to 0 or 1 to the nearest ones with a finite log-density."""
    limits = finfo(x.dtype)
    return x.clamp(limits.tiny, 1 - limits.eps / 2)


def log_gamma_sample(concentration: Var, shape: Sequence[int], generator: _C.Generator | None = None) -> Var:
    """Float64 logarithms of Gamma(concentration, 1) samples, which do not underflow as the samples would."""
    return _C._log_gamma_sample(concentration.double().expand(shape), generator)


def result_dtype(parameter: Var, other: Var) -> _types.dtype:
    """The dtype of a formula in these two that is worked out in float64."""
    dtype = _C.result_type(parameter, other)
    return dtype if dtype.is_floating_point else _C.get_default_dtype()


def log_chance(probs: Var) -> Var:
    """log(probs), which is -inf with a gradient of zero where they are 0."""
    is_impossible = probs == 0
    if is_nowhere(is_impossible):
        return probs.log()
    return probs.masked_fill(is_impossible, 1).log().masked_fill(is_impossible, -math.inf)


def polynomial(x: Var, *coefficients: float) -> Var:
    """coefficients[0] + coefficients[1] x + ..., with two or more of them."""
    total = _C.add(coefficients[-2], x, alpha=coefficients[-1])
    for coefficient in reversed(coefficients[:-2]):
        total = _C.add(coefficient, total, alpha=x)
    return total


def near_or_far(x: Var, reach: float, near: Callable[[Var], Var], far: Callable[[Var], Var]) -> Var:
    """near(x) where abs(x) is below `reach`, and far(x) elsewhere. Each is given only values on its own side."""
    is_near = x.abs() < reach
    return _C.where(is_near, near(x.where(is_near, 0)), far(x.masked_fill(is_near, reach)))


def log1p_ratio(x: Var) -> Var:
    """log1p(x) / x"""
    return _C._log1p_ratio(x)


def expm1_ratio(x: Var) -> Var:
    """expm1(x) / x"""
    return _C._expm1_ratio(x)


def log_one_minus_exp(x: Var) -> Var:
    """log(1 - exp(x)) for x <= 0, accurate at both ends."""
    return _C.where(x < -1, (-x.clamp(max=-1).exp()).log1p(), (-x.expm1()).log())


def defined_where(margin: Var, formula: Callable[[Var], Var], otherwise: float) -> Var:
    """formula(margin) where the margin is positive. Elsewhere it has the other value, and a gradient of zero."""
    return _C.where(margin <= 0, otherwise, formula(margin.masked_fill(margin <= 0, 1)))


def triangle_side(count: int, diag: int) -> int:
    """The side of the square matrix that has `count` entries on and below the diagonal `diag`."""
    # Above the main diagonal, the triangle has lost two corners.
    whole = count + max(diag, 0) * (diag + 1)
    rows = (math.isqrt(8 * whole + 1) - 1) // 2
    if rows * (rows + 1) != 2 * whole:
        raise ValueError(f"no square matrix has {count} entries on and below its diagonal {diag}")
    return rows - diag
