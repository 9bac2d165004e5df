"""Starting values for parameters. Each function fills its tensor in place, outside the graph, and returns it."""

import math

from .. import _C, linalg
from .._C import Generator, NoGrad, Var
from .._overriding import overridable
from .._types import DTYPES

__all__ = [
    "calculate_gain",
    "constant",
    "constant_",
    "dirac",
    "dirac_",
    "eye",
    "eye_",
    "kaiming_normal",
    "kaiming_normal_",
    "kaiming_uniform",
    "kaiming_uniform_",
    "normal",
    "normal_",
    "ones_",
    "orthogonal",
    "orthogonal_",
    "sparse",
    "sparse_",
    "trunc_normal_",
    "uniform",
    "uniform_",
    "xavier_normal",
    "xavier_normal_",
    "xavier_uniform",
    "xavier_uniform_",
    "zeros_",
]

_GAINS = {"tanh": 5 / 3, "relu": math.sqrt(2), "selu": 3 / 4, "linear": 1.0, "sigmoid": 1.0}
_CONVOLUTIONS = [f"{kind}{rank}d" for kind in ("conv", "conv_transpose") for rank in (1, 2, 3)]


def calculate_gain(nonlinearity: str, param: float | None = None) -> float:
    """The factor that keeps the variance through a nonlinearity. `param` is a leaky ReLU's slope."""
    if nonlinearity == "leaky_relu":
        return math.sqrt(2 / (1 + (0.01 if param is None else param) ** 2))
    if nonlinearity in _CONVOLUTIONS:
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


def _calculate_correct_fan(tensor: Var, mode: str) -> int:
    if mode.lower() not in ("fan_in", "fan_out"):
        raise ValueError(f"init: the mode is 'fan_in' or 'fan_out', not {mode!r}")
    return _calculate_fan_in_and_fan_out(tensor)[mode.lower() == "fan_out"]


def _kaiming_std(tensor: Var, slope: float, mode: str, nonlinearity: str) -> float:
    return calculate_gain(nonlinearity, slope) / math.sqrt(max(_calculate_correct_fan(tensor, mode), 1))


def _xavier_std(tensor: Var, gain: float) -> float:
    return gain * math.sqrt(2 / max(sum(_calculate_fan_in_and_fan_out(tensor)), 1))


def _uniform_with_std(tensor: Var, std: float, generator: Generator | None) -> Var:
    return uniform_(tensor, -math.sqrt(3) * std, math.sqrt(3) * std, generator)


@overridable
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


@overridable
def uniform_(tensor: Var, a: float = 0.0, b: float = 1.0, generator: Generator | None = None) -> Var:
    """Uniform on [a, b)."""
    with NoGrad():
        return tensor.uniform_(a, b, generator=generator)


@overridable
def normal_(tensor: Var, mean: float = 0.0, std: float = 1.0, generator: Generator | None = None) -> Var:
    """Normal, with this mean and standard deviation.

    It fills the tensor in place, records nothing, and returns it.

    >>> layer = nn.Linear(100, 100)
    >>> round(nn.init.normal_(layer.weight, std=0.02).std().item(), 2)
    0.02
    """
    with NoGrad():
        return tensor.normal_(mean, std, generator=generator)


def xavier_uniform_(tensor: Var, gain: float = 1.0, generator: Generator | None = None) -> Var:
    """Uniform, with a variance of gain^2 * 2 / (fan_in + fan_out).

    It fills a weight in place, within gain * sqrt(6 / (fan_in + fan_out)) of zero. A `Linear`'s fans are its numbers
    of inputs and outputs.

    >>> weight = nn.init.xavier_uniform_(tapegrad.empty(400, 200))
    >>> round(weight.max().item(), 2)  # sqrt(6 / 600)
    0.1
    """
    return _uniform_with_std(tensor, _xavier_std(tensor, gain), generator)


def xavier_normal_(tensor: Var, gain: float = 1.0, generator: Generator | None = None) -> Var:
    """Normal, with a variance of gain^2 * 2 / (fan_in + fan_out)."""
    return normal_(tensor, 0, _xavier_std(tensor, gain), generator)


@overridable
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
    """Normal, with a variance of gain^2 / fan. `a` is a leaky ReLU's slope.

    It fills a weight in place, so that signals keep their size from one ReLU layer to the next. By default gain^2 is
    2, and the fan is the number of inputs to one unit; `mode="fan_out"` takes the outputs instead.

    >>> weight = nn.init.kaiming_normal_(tapegrad.empty(1000, 50))
    >>> round(weight.std().item(), 2)  # sqrt(2 / 50)
    0.2
    """
    return normal_(tensor, 0, _kaiming_std(tensor, a, mode, nonlinearity), generator)


def _copy(tensor: Var, values: Var) -> Var:
    with NoGrad():
        return tensor.copy_(values)


def _require_rank(op: str, tensor: Var, fits: bool, ranks: str) -> None:
    if not fits:
        raise ValueError(f"{op}: needs {ranks} dimensions, but the shape is {tuple(tensor.shape)}")


def _normal_quantile(p: Var) -> Var:
    """For p <= 1/2. erfinv(2p - 1) loses a tiny p, so there an asymptotic guess is refined by Newton's method."""
    t = -2 * p.log()
    x = _C.where(p > 1e-10, math.sqrt(2) * (2 * p - 1).erfinv(), -(t - (2 * math.pi * t).log()).sqrt())
    for _ in range(2):
        x = x - ((-x / math.sqrt(2)).erfc() / 2 - p) * math.sqrt(2 * math.pi) * (x * x / 2).exp()
    return x


def trunc_normal_(
    tensor: Var,
    mean: float = 0.0,
    std: float = 1.0,
    a: float = -2.0,
    b: float = 2.0,
    generator: Generator | None = None,
) -> Var:
    """Normal, but only within [a, b]. The bounds are values, not multiples of `std`."""
    if not (a <= b and std > 0):
        raise ValueError(f"trunc_normal_: needs a <= b and std > 0, not a={a}, b={b} and std={std}")
    # The distribution function has all its digits in the lower tail, so the upper one is drawn as its mirror.
    sign = -1 if a - mean > mean - b else 1
    low, high = sorted(math.erfc(-sign * (bound - mean) / std / math.sqrt(2)) / 2 for bound in (a, b))
    if high < 1e-290:
        raise ValueError(f"trunc_normal_: [{a}, {b}] is too far from a mean of {mean} with std {std}")
    p = tensor.new_empty(tensor.shape, dtype=DTYPES["float64"]).uniform_(low, high, generator=generator)
    if high > 1e-4:
        standard = (2 * p - 1).clamp_(-1 + 1e-16, 1 - 1e-16).erfinv_().mul_(math.sqrt(2))
    else:
        standard = _normal_quantile(p.clamp_(min=1e-305))
    return _copy(tensor, standard.mul_(sign * std).add_(mean).clamp_(a, b))


def orthogonal_(tensor: Var, gain: float = 1, generator: Generator | None = None) -> Var:
    """`gain` times a uniformly random matrix with orthonormal rows or columns. Later dimensions are flattened."""
    _require_rank("orthogonal_", tensor, tensor.ndim >= 2, "at least 2")
    if tensor.numel() == 0 or tensor.is_meta:
        return tensor
    rows, columns = len(tensor), tensor.numel() // len(tensor)
    dtype = _C.promote_types(tensor.dtype, DTYPES["float32"])
    q, r = linalg.qr(
        _C.randn(
            max(rows, columns), min(rows, columns), dtype=dtype, device=tensor.device, generator=generator
        )
    )
    q = _C.where(r.diagonal().real < 0, -q, q) * gain  # QR's own signs are not uniform
    return _copy(tensor, (q if rows >= columns else q.T).reshape(tensor.shape))


def eye_(tensor: Var) -> Var:
    """Ones on the diagonal of a matrix, and zeros elsewhere."""
    _require_rank("eye_", tensor, tensor.ndim == 2, "2")
    return _copy(tensor, _C.eye(*tensor.shape, device=tensor.device))


def dirac_(tensor: Var, groups: int = 1) -> Var:
    """The weight of a convolution that passes each group's channels through."""
    _require_rank("dirac_", tensor, 3 <= tensor.ndim <= 5, "3, 4 or 5")
    outputs, inputs, *kernel = tensor.shape
    if groups < 1 or outputs % groups:
        raise ValueError(f"dirac_: {outputs} output channels cannot be split into {groups} groups")
    with NoGrad():
        centre = tensor.zero_()[(..., *(size // 2 for size in kernel))]
        centre.copy_(_C.eye(outputs // groups, inputs, device=tensor.device).repeat(groups, 1))
    return tensor


def sparse_(tensor: Var, sparsity: float, std: float = 0.01, generator: Generator | None = None) -> Var:
    """Normal, with the share `sparsity` of each column of a matrix set to zero."""
    _require_rank("sparse_", tensor, tensor.ndim == 2, "2")
    places = _C.rand(tensor.shape, device=tensor.device, generator=generator).argsort(0)
    with NoGrad():
        return normal_(tensor, 0, std, generator).masked_fill_(places < math.ceil(sparsity * len(tensor)), 0)


# The names that older scripts use.
constant, uniform, normal = constant_, uniform_, normal_
eye, dirac, orthogonal, sparse = eye_, dirac_, orthogonal_, sparse_
xavier_uniform, xavier_normal = xavier_uniform_, xavier_normal_
kaiming_uniform, kaiming_normal = kaiming_uniform_, kaiming_normal_
