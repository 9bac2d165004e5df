"""Starting values for parameters. Each function fills its tensor in place, outside the graph, and returns it."""

import math

from .._C import Generator, NoGrad, Var

_GAINS = {"tanh": 5 / 3, "relu": math.sqrt(2), "selu": 3 / 4, "linear": 1.0, "sigmoid": 1.0}


def calculate_gain(nonlinearity: str, param: float | None = None) -> float:
    """The factor that keeps the variance through a nonlinearity. `param` is a leaky ReLU's slope."""
    if nonlinearity == "leaky_relu":
        return math.sqrt(2 / (1 + (0.01 if param is None else param) ** 2))
    if nonlinearity.startswith("conv"):
        return 1.0
    if nonlinearity not in _GAINS:
        raise ValueError(
            f"calculate_gain: {nonlinearity!r} is not one of {[*_GAINS, 'leaky_relu', 'conv2d']}"
        )
    return _GAINS[nonlinearity]


def _calculate_fan_in_and_fan_out(tensor: Var) -> tuple[int, int]:
    if tensor.ndim < 2:
        raise ValueError(f"init: fans need at least 2 dimensions, but the shape is {tuple(tensor.shape)}")
    outputs, inputs, *kernel = tensor.shape
    return inputs * math.prod(kernel), outputs * math.prod(kernel)


def _kaiming_std(tensor: Var, slope: float, mode: str, nonlinearity: str) -> float:
    if mode not in ("fan_in", "fan_out"):
        raise ValueError(f"init: the mode is 'fan_in' or 'fan_out', not {mode!r}")
    fan_in, fan_out = _calculate_fan_in_and_fan_out(tensor)
    return calculate_gain(nonlinearity, slope) / math.sqrt(max(fan_in if mode == "fan_in" else fan_out, 1))


def _xavier_std(tensor: Var, gain: float) -> float:
    return gain * math.sqrt(2 / max(sum(_calculate_fan_in_and_fan_out(tensor)), 1))


def _uniform_with_std(tensor: Var, std: float, generator: Generator | None) -> Var:
    return uniform_(tensor, -math.sqrt(3) * std, math.sqrt(3) * std, generator)


def constant_(tensor: Var, val: float) -> Var:
    """Every element is `val`."""
    with NoGrad():
        return tensor.fill_(val)


def zeros_(tensor: Var) -> Var:
    """Every element is 0."""
    return constant_(tensor, 0)


def ones_(tensor: Var) -> Var:
    """Every element is 1."""
    return constant_(tensor, 1)


def uniform_(tensor: Var, a: float = 0.0, b: float = 1.0, generator: Generator | None = None) -> Var:
    """Uniform on [a, b)."""
    with NoGrad():
        return tensor.uniform_(a, b, generator=generator)


def normal_(tensor: Var, mean: float = 0.0, std: float = 1.0, generator: Generator | None = None) -> Var:
    """Normal."""
    with NoGrad():
        return tensor.normal_(mean, std, generator=generator)


def xavier_uniform_(tensor: Var, gain: float = 1.0, generator: Generator | None = None) -> Var:
    """Uniform, with a variance of gain^2 * 2 / (fan_in + fan_out)."""
    return _uniform_with_std(tensor, _xavier_std(tensor, gain), generator)


def xavier_normal_(tensor: Var, gain: float = 1.0, generator: Generator | None = None) -> Var:
    """Normal, with a variance of gain^2 * 2 / (fan_in + fan_out)."""
    return normal_(tensor, 0, _xavier_std(tensor, gain), generator)


def kaiming_uniform_(
    tensor: Var,
    a: float = 0,
    mode: str = "fan_in",
    nonlinearity: str = "leaky_relu",
    generator: Generator | None = None,
) -> Var:
    """Uniform, with a variance of gain^2 / fan. `a` is a leaky ReLU's slope."""
    return _uniform_with_std(tensor, _kaiming_std(tensor, a, mode, nonlinearity), generator)


def kaiming_normal_(
    tensor: Var,
    a: float = 0,
    mode: str = "fan_in",
    nonlinearity: str = "leaky_relu",
    generator: Generator | None = None,
) -> Var:
    """Normal, with a variance of gain^2 / fan. `a` is a leaky ReLU's slope."""
    return normal_(tensor, 0, _kaiming_std(tensor, a, mode, nonlinearity), generator)
