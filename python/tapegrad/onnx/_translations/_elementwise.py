"""Elementwise ops, by the names of their loops in csrc/kernels/fn.h."""

import functools
import math
from collections.abc import Callable
from typing import Any

from .._values import BOOL, Value, cast, where, widened
from ._table import Call, translates

_GELU_LINEAR, _GELU_CUBIC = 2 * math.sqrt(2 / math.pi), 2 * math.sqrt(2 / math.pi) * 0.044715
_Formula = Callable[..., Value]


def _operator(name: str, **attributes: Any) -> _Formula:
    return functools.partial(Value, name, **attributes)


_abs, _exp, _log, _sqrt, _tanh, _erf = map(_operator, ("Abs", "Exp", "Log", "Sqrt", "Tanh", "Erf"))
_sigmoid, _sign, _max, _min = map(_operator, ("Sigmoid", "Sign", "Max", "Min"))


def _clamp(x: Value, low: Any, high: Any) -> Value:
    are_single = all(not isinstance(bound, Value) or bound.shape == () for bound in (low, high))
    return Value("Clip", x, low, high) if are_single else _min(_max(x, low), high)


def _log1p(x: Value) -> Value:
    """log(u) x / (u - 1) undoes the rounding of u = 1 + x."""
    u = x + 1
    return where(u.equals(1) | u.equals(math.inf), x, _log(u) * (x / (u - 1)))


def _expm1(x: Value) -> Value:
    return _tanh(x / 2) * (_exp(x) + 1)


def _softplus(x: Value) -> Value:
    return _max(x, 0) + _log1p(_exp(-_abs(x)))


def _trunc(x: Value) -> Value:
    return where(x < 0, Value("Ceil", x), Value("Floor", x))


def remainder(a: Value, b: Value) -> Value:
    if not a.dtype.is_floating_point:
        return Value("Mod", a, b)
    rest = Value("Mod", a, b, fmod=1)
    return where(~rest.equals(0) & ((rest < 0) ^ (b < 0)), rest + b, rest)


def floor_divide(a: Value, b: Value) -> Value:
    quotient = (a - remainder(a, b)) / b
    return where(b.equals(0), a / b, Value("Round", quotient)) if a.dtype.is_floating_point else quotient


def _normal_cdf(x: Value) -> Value:
    return (_erf(x / math.sqrt(2)) + 1) * 0.5


def _gelu_gate(x: Value) -> Value:
    return _sigmoid(x * (x * x * _GELU_CUBIC + _GELU_LINEAR))


def _gated_slope(x: Value, gate: Value, slope: Value | float) -> Value:
    """The derivative of x sigmoid(u), from sigmoid(u) and u'."""
    return gate * (x * (1 - gate) * slope + 1)


def _hard_sigmoid(x: Value) -> Value:
    return _clamp(x + 3, 0, 6) / 6


def _huber(x: Value, y: Value, delta: Value) -> Value:
    gap = _abs(x - y)
    return where(gap < delta, gap * gap / 2, delta * (gap - delta / 2))


def _is_nan(x: Value) -> Value:
    return Value("IsNaN", x, dtype=BOOL) if x.dtype.is_floating_point else x < x


def _is_infinite(x: Value) -> Value:
    return Value("IsInf", x, dtype=BOOL) if x.dtype.is_floating_point else x < x


def _if_finite(x: Value, otherwise: Value) -> Value:
    return where(_abs(x) < math.inf, x, otherwise)


_SAME_NAMES = (
    "Add Mul Div Neg Abs Sign Reciprocal Sqrt Pow Exp Log Sin Cos Tan Asin Acos Atan Sinh Cosh Tanh Asinh Acosh "
    "Atanh Erf Sigmoid BitwiseAnd BitwiseOr BitwiseXor BitwiseNot"
)
_FORMULAS: dict[str, _Formula] = {name: _operator(name) for name in _SAME_NAMES.split()} | {
    # Runtimes fold a sum with a constant into the convolution before it, and not a difference.
    "Sub": lambda a, b: a + -b if a.varies and not b.varies and a.dtype.is_floating_point else a - b,
    "Square": lambda x: x * x,
    "Cube": lambda x: x * x * x,
    "Rsqrt": lambda x: 1 / _sqrt(x),
    "Direction": lambda x, length: where(length.equals(0), 0, x / length),
    "MulAdd": lambda a, b, c: a * b + c,
    "Lerp": lambda a, b, weight: a + weight * (b - a),
    "Fmod": _operator("Mod", fmod=1),
    "FmodQuotient": lambda a, b: Value("Round", (a - Value("Mod", a, b, fmod=1)) / b),
    "Remainder": remainder,
    "FloorDivide": floor_divide,
    "TruncDivide": lambda a, b: _trunc(a / b) if a.dtype.is_floating_point else a / b,
    "Floor": _operator("Floor"),
    "Ceil": _operator("Ceil"),
    "Round": _operator("Round"),
    "Trunc": _trunc,
    "Frac": lambda x: x - _trunc(x),
    "RoundFinely": lambda x, scale: _if_finite(Value("Round", x * scale) / scale, x),
    "RoundCoarsely": lambda x, scale: where(
        _is_infinite(scale), where(_is_infinite(x), x, x * 0), Value("Round", x / scale) * scale
    ),
    "RealAngle": lambda x: where(x < 0, math.pi, where(_is_nan(x), x, 0)),
    "NanToNum": lambda x, filler, bound: where(_is_nan(x), filler, _clamp(x, -bound, bound)),
    "InfToNum": lambda x, low, high: where(_is_infinite(x), where(x < 0, low, high), x),
    "Weighted": lambda weight, x: weight * where(weight.equals(0) & _is_infinite(x), 0, x),
    "Exp2": lambda x: Value("Pow", 2, x, dtype=x.dtype),
    "Expm1": _expm1,
    "Log1p": _log1p,
    "Log2": lambda x: _log(x) / math.log(2),
    "Log10": lambda x: _log(x) / math.log(10),
    "LogAddExp": lambda a, b: _max(a, b) + _log1p(_exp(where(a.equals(b), 0, -_abs(a - b)))),
    "LogAddExp2": lambda a, b: (
        _max(a, b) + _log1p(_exp(where(a.equals(b), 0, -_abs(a - b)) * math.log(2))) / math.log(2)
    ),
    "XLogY": lambda x, y: where(x.equals(0) & ~_is_nan(y), 0, x * _log(y)),
    "Relu": lambda x: Value("Relu", x) if x.dtype.is_floating_point else _max(x, 0),
    "ReluBackward": lambda seed, y: where(y <= 0, 0, seed),
    "Relu6": lambda x: _clamp(x, 0, 6),
    "Relu6Backward": lambda seed, y: where((y <= 0) | (y >= 6), 0, seed),
    "SigmoidBackward": lambda seed, y: seed * (y * (1 - y)),
    "TanhBackward": lambda seed, y: seed * ((1 - y) * (1 + y)),
    "TanhCurvature": lambda a, b, y: a * b * (y * -2),
    "Silu": lambda x: x * _sigmoid(x),
    "SiluBackward": lambda seed, x: seed * _gated_slope(x, _sigmoid(x), 1),
    "Gelu": lambda x: x * (_erf(x / math.sqrt(2)) + 1) * 0.5,
    "GeluBackward": lambda seed, x: seed * (x * _exp(x * x / -2) / math.sqrt(2 * math.pi) + _normal_cdf(x)),
    "GeluTanh": lambda x: x * _gelu_gate(x),
    "GeluTanhBackward": lambda seed, x: (
        seed * _gated_slope(x, _gelu_gate(x), x * x * (3 * _GELU_CUBIC) + _GELU_LINEAR)
    ),
    "LeakyRelu": lambda x, slope: where(x > 0, x, x * slope),
    "LeakyReluBackward": lambda seed, x, slope: where(x > 0, seed, seed * slope),
    "KeepAbove": lambda value, x, bound: where(x <= bound, 0, value),
    "KeepWithin": lambda value, x, width: where(_abs(x) <= width, value, 0),
    "KeepOutside": lambda value, x, width: where(_abs(x) <= width, 0, value),
    "Threshold": lambda x, bound, filler: where(x <= bound, filler, x),
    "SoftShrink": lambda x, width: x - _clamp(x, -width, width),
    "SoftSign": lambda x: Value("Softsign", _clamp(x, -1e30, 1e30)),
    "SoftSignBackward": lambda seed, x: seed / (_abs(x) + 1) / (_abs(x) + 1),
    "Between": lambda x, low, high: ~((x <= low) | (x >= high)),
    "Within": lambda x, low, high: (x >= low) & (x <= high),
    "HardSigmoid": _hard_sigmoid,
    "HardSigmoidBackward": lambda seed, x: where(_abs(x) >= 3, 0, seed / 6),
    "HardSwish": lambda x: x * _hard_sigmoid(x),
    "HardSwishBackward": lambda seed, x: where(x <= -3, 0, where(x >= 3, seed, seed * (x / 3 + 0.5))),
    "Elu": lambda x, alpha, scale: where(x > 0, x, alpha * _expm1(x)) * scale,
    "Celu": lambda x, alpha: where(x > 0, x, alpha * _expm1(x / alpha)),
    "CeluBackward": lambda seed, x, alpha: where(x > 0, seed, seed * _exp(x / alpha)),
    "EluBackward": lambda seed, x, alpha: where(x > 0, seed, seed * (alpha * _exp(x))),
    "Softplus": lambda x, beta, threshold: where(x * beta > threshold, x, _softplus(x * beta) / beta),
    "SoftplusBackward": lambda seed, x, threshold: where(x > threshold, seed, seed * _sigmoid(x)),
    "LogSigmoid": lambda x: -_softplus(-x),
    "LogSigmoidBackward": lambda seed, x: seed * _sigmoid(-x),
    "Mish": lambda x: x * _tanh(_softplus(x)),
    "Logit": lambda p: _log(p / (1 - p)),
    "LogitBackward": lambda seed, p: seed / where(p * (1 - p) < 0, math.nan, p * (1 - p)),
    "Glu": lambda x, gate: x * _sigmoid(gate),
    "GluBackward": lambda seed, x, gate: seed * (x * (_sigmoid(gate) * _sigmoid(-gate))),
    "SquaredError": lambda x, y: (x - y) * (x - y),
    "SquaredErrorBackward": lambda seed, x, y: seed * (x - y) * 2,
    "AbsoluteError": lambda x, y: _abs(x - y),
    "AbsoluteErrorBackward": lambda seed, x, y: seed * _sign(x - y),
    "Huber": _huber,
    "HuberBackward": lambda seed, error, delta: seed * _clamp(error, -delta, delta),
    "LogitEntropy": lambda x, y: _softplus(x) - x * y,
    "LogitEntropyBackward": lambda seed, x, y: seed * (_sigmoid(x) - y),
    "Maximum": _max,
    "Minimum": _min,
    "Clamp": _clamp,
}
_PREDICATES: dict[str, _Formula] = {
    "Eq": Value.equals,
    "Ne": lambda a, b: ~a.equals(b),
    "Lt": Value.__lt__,
    "Le": Value.__le__,
    "Gt": Value.__gt__,
    "Ge": Value.__ge__,
    "IsNan": _is_nan,
    "IsInf": _is_infinite,
    "IsFinite": lambda x: ~(_is_nan(x) | _is_infinite(x)),
}


@translates("pointwise")
def _pointwise(call: Call) -> Value | None:
    loop, dtype, inputs = call.fields["loop"], call.fields["dtype"], call.inputs
    work = widened(dtype)
    if loop.startswith("Logical") or (loop.startswith("Bitwise") and dtype == BOOL):
        return Value(loop[len("Logical") :], *(cast(x, BOOL) for x in inputs))
    if loop == "Where":
        return where(cast(inputs[0], BOOL), cast(inputs[1], work), cast(inputs[2], work))
    if loop in _PREDICATES:
        return _PREDICATES[loop](*(cast(cast(x, dtype), work) for x in inputs))
    if loop in ("Floor", "Ceil", "Round", "Trunc") and not dtype.is_floating_point:
        return cast(inputs[0], dtype)
    return cast(_FORMULAS[loop](*(cast(x, work) for x in inputs)), dtype) if loop in _FORMULAS else None
