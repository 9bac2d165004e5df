"""Nonlinearities."""

from ..._C import Var
from .. import functional, init
from ._factory import Device, DType, blank_parameter, refuse_data
from .module import Module

__all__ = [
    "CELU",
    "ELU",
    "GELU",
    "GLU",
    "SELU",
    "Hardshrink",
    "Hardsigmoid",
    "Hardswish",
    "Hardtanh",
    "LeakyReLU",
    "LogSigmoid",
    "LogSoftmax",
    "Mish",
    "PReLU",
    "RReLU",
    "ReLU",
    "ReLU6",
    "SiLU",
    "Sigmoid",
    "Softmax",
    "Softmax2d",
    "Softmin",
    "Softplus",
    "Softshrink",
    "Softsign",
    "Tanh",
    "Tanhshrink",
    "Threshold",
]


class _InPlaceOption(Module):
    def __init__(self, inplace: bool = False) -> None:
        super().__init__()
        refuse_data(self, inplace)
        self.inplace = inplace

    def extra_repr(self) -> str:
        return "inplace=True" if self.inplace else ""

    def _with_inplace(self, settings: str) -> str:
        return f"{settings}, inplace=True" if self.inplace else settings


class _AlongDim(Module):
    def __init__(self, dim: int | None = None) -> None:
        super().__init__()
        refuse_data(self, dim)
        self.dim = dim

    def extra_repr(self) -> str:
        return f"dim={self.dim}"


class ReLU(_InPlaceOption):
    """Sets each negative element to zero.

        out = max(input, 0)

    Without such a function between them, linear layers would add up to one linear layer. The derivative is 1 above
    zero, and 0 elsewhere. `inplace` overwrites the input.

    >>> nn.ReLU()(tapegrad.tensor([-2.0, 0.0, 3.0]))
    tensor([0., 0., 3.])
    """

    def forward(self, input: Var) -> Var:
        return functional.relu(input, self.inplace)


class SiLU(_InPlaceOption):
    """A smooth `ReLU`, also called swish.

        out = input * sigmoid(input)

    >>> nn.SiLU()(tapegrad.tensor([-5.0, -1.0, 0.0, 1.0, 5.0]))
    tensor([-0.0335, -0.2689,  0.0000,  0.7311,  4.9665])
    """

    def forward(self, input: Var) -> Var:
        return functional.silu(input, self.inplace)


class GELU(Module):
    """A smooth `ReLU`, common in transformers: each element times the chance that a standard normal is below it.

        out = x / 2 * (1 + erf(x / sqrt(2)))
        out = x / 2 * (1 + tanh(sqrt(2 / pi) * (x + 0.044715 x^3)))   with approximate="tanh"

    >>> nn.GELU()(tapegrad.tensor([-2.0, -1.0, 0.0, 1.0, 2.0]))
    tensor([-0.0455, -0.1587,  0.0000,  0.8413,  1.9545])
    """

    def __init__(self, approximate: str = "none") -> None:
        super().__init__()
        refuse_data(self, approximate)
        self.approximate = approximate

    def forward(self, input: Var) -> Var:
        return functional.gelu(input, self.approximate)

    def extra_repr(self) -> str:
        return f"approximate={self.approximate!r}"


class Sigmoid(Module):
    """Squeezes each element to between 0 and 1.

        out = 1 / (1 + exp(-input))

    To train a model that ends in it, leave it out and use `BCEWithLogitsLoss`.

    >>> nn.Sigmoid()(tapegrad.tensor([-5.0, 0.0, 5.0]))
    tensor([0.0067, 0.5000, 0.9933])
    """

    def forward(self, input: Var) -> Var:
        return input.sigmoid()


class Tanh(Module):
    """Squeezes each element to between -1 and 1, by the hyperbolic tangent.

        out = (exp(x) - exp(-x)) / (exp(x) + exp(-x))

    Its derivative is 1 - out^2, so little gradient passes where the input is far from zero.

    >>> nn.Tanh()(tapegrad.tensor([-3.0, 0.0, 0.5]))
    tensor([-0.9951,  0.0000,  0.4621])
    """

    def forward(self, input: Var) -> Var:
        return input.tanh()


class Softmax(_AlongDim):
    """Turns scores into probabilities that sum to 1 along `dim`.

        out[i] = exp(input[i]) / sum over j of exp(input[j])

    Do not put it before `CrossEntropyLoss`, which takes the scores themselves.

    >>> nn.Softmax(dim=-1)(tapegrad.tensor([[0.0, 0.0], [0.0, 2.0]]))
    tensor([[0.5000, 0.5000],
            [0.1192, 0.8808]])
    """

    def forward(self, input: Var) -> Var:
        return functional.softmax(input, self.dim)


class LogSoftmax(_AlongDim):
    """The logarithm of `Softmax`, without overflow or cancellation.

        out = input - log(sum(exp(input)))   along `dim`

    It gives the log-probabilities that `NLLLoss` takes.

    >>> nn.LogSoftmax(dim=0)(tapegrad.tensor([0.0, 1000.0]))
    tensor([-1000.,     0.])
    """

    def forward(self, input: Var) -> Var:
        return functional.log_softmax(input, self.dim)


class Softmin(_AlongDim):
    """Softmax(-input)"""

    def forward(self, input: Var) -> Var:
        return functional.softmin(input, self.dim)


class Softmax2d(Module):
    """`Softmax` over the channels of (..., channels, height, width)."""

    def forward(self, input: Var) -> Var:
        return functional.softmax(input, -3)


class LeakyReLU(_InPlaceOption):
    """The input, times `negative_slope` where it is negative.

    Unlike `ReLU`, it passes some gradient to a negative input, so a unit that is always negative can still learn.

    >>> nn.LeakyReLU(0.1)(tapegrad.tensor([-2.0, 3.0]))
    tensor([-0.2000,  3.0000])
    """

    def __init__(self, negative_slope: float = 0.01, inplace: bool = False) -> None:
        super().__init__(inplace)
        refuse_data(self, negative_slope)
        self.negative_slope = negative_slope

    def forward(self, input: Var) -> Var:
        return functional.leaky_relu(input, self.negative_slope, self.inplace)

    def extra_repr(self) -> str:
        return self._with_inplace(f"negative_slope={self.negative_slope}")


class RReLU(_InPlaceOption):
    """`LeakyReLU` with random slopes from [lower, upper) in training, and their mean otherwise."""

    def __init__(self, lower: float = 1 / 8, upper: float = 1 / 3, inplace: bool = False) -> None:
        super().__init__(inplace)
        self.lower = lower
        self.upper = upper

    def forward(self, input: Var) -> Var:
        return functional.rrelu(input, self.lower, self.upper, self.training, self.inplace)

    def extra_repr(self) -> str:
        return self._with_inplace(f"lower={self.lower}, upper={self.upper}")


class PReLU(Module):
    """`LeakyReLU` with one learned slope, or one for each channel."""

    def __init__(
        self, num_parameters: int = 1, init: float = 0.25, device: Device = None, dtype: DType = None
    ) -> None:
        super().__init__()
        self.num_parameters = num_parameters
        self.init = init
        self.weight = blank_parameter((num_parameters,), device, dtype)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Sets every slope to `init`."""
        init.constant_(self.weight, self.init)

    def forward(self, input: Var) -> Var:
        return functional.prelu(input, self.weight)

    def extra_repr(self) -> str:
        return f"num_parameters={self.num_parameters}"


class ELU(_InPlaceOption):
    """The input where it is positive, and alpha * expm1(input) elsewhere."""

    def __init__(self, alpha: float = 1.0, inplace: bool = False) -> None:
        super().__init__(inplace)
        self.alpha = alpha

    def forward(self, input: Var) -> Var:
        return functional.elu(input, self.alpha, self.inplace)

    def extra_repr(self) -> str:
        return self._with_inplace(f"alpha={self.alpha}")


class CELU(_InPlaceOption):
    """The input where it is positive, and alpha * expm1(input / alpha) elsewhere."""

    def __init__(self, alpha: float = 1.0, inplace: bool = False) -> None:
        super().__init__(inplace)
        self.alpha = alpha

    def forward(self, input: Var) -> Var:
        return functional.celu(input, self.alpha, self.inplace)

    def extra_repr(self) -> str:
        return self._with_inplace(f"alpha={self.alpha}")


class SELU(_InPlaceOption):
    """`ELU`, scaled so that it keeps a mean of 0 and a variance of 1."""

    def forward(self, input: Var) -> Var:
        return functional.selu(input, self.inplace)


class Mish(_InPlaceOption):
    """input * tanh(softplus(input))"""

    def forward(self, input: Var) -> Var:
        return functional.mish(input, self.inplace)


class Hardsigmoid(_InPlaceOption):
    """relu6(input + 3) / 6"""

    def forward(self, input: Var) -> Var:
        return functional.hardsigmoid(input, self.inplace)


class Hardswish(_InPlaceOption):
    """input * hardsigmoid(input)"""

    def forward(self, input: Var) -> Var:
        return functional.hardswish(input, self.inplace)


class Hardtanh(_InPlaceOption):
    """Limits the elements to [min_val, max_val]."""

    def __init__(self, min_val: float = -1.0, max_val: float = 1.0, inplace: bool = False) -> None:
        super().__init__(inplace)
        self.min_val = min_val
        self.max_val = max_val

    def forward(self, input: Var) -> Var:
        return functional.hardtanh(input, self.min_val, self.max_val, self.inplace)

    def extra_repr(self) -> str:
        return self._with_inplace(f"min_val={self.min_val}, max_val={self.max_val}")


class ReLU6(Hardtanh):
    """Limits the elements to [0, 6]."""

    def __init__(self, inplace: bool = False) -> None:
        super().__init__(0.0, 6.0, inplace)

    extra_repr = _InPlaceOption.extra_repr


class Threshold(_InPlaceOption):
    """The input where it is above the threshold, and `value` elsewhere."""

    def __init__(self, threshold: float, value: float, inplace: bool = False) -> None:
        super().__init__(inplace)
        self.threshold = threshold
        self.value = value

    def forward(self, input: Var) -> Var:
        return functional.threshold(input, self.threshold, self.value, self.inplace)

    def extra_repr(self) -> str:
        return self._with_inplace(f"threshold={self.threshold}, value={self.value}")


class Softplus(Module):
    """log(1 + exp(beta * input)) / beta, and the input itself where beta * input > threshold."""

    def __init__(self, beta: float = 1.0, threshold: float = 20.0) -> None:
        super().__init__()
        self.beta = beta
        self.threshold = threshold

    def forward(self, input: Var) -> Var:
        return functional.softplus(input, self.beta, self.threshold)

    def extra_repr(self) -> str:
        return f"beta={self.beta}, threshold={self.threshold}"


class LogSigmoid(Module):
    """log(sigmoid(input)), without overflow or cancellation."""

    def forward(self, input: Var) -> Var:
        return functional.logsigmoid(input)


class Softsign(Module):
    """input / (1 + abs(input))"""

    def forward(self, input: Var) -> Var:
        return functional.softsign(input)


class Tanhshrink(Module):
    """input - tanh(input)"""

    def forward(self, input: Var) -> Var:
        return functional.tanhshrink(input)


class Hardshrink(Module):
    """Zeroes the elements within `lambd` of zero."""

    def __init__(self, lambd: float = 0.5) -> None:
        super().__init__()
        self.lambd = lambd

    def forward(self, input: Var) -> Var:
        return functional.hardshrink(input, self.lambd)

    def extra_repr(self) -> str:
        return str(self.lambd)


class Softshrink(Module):
    """Moves each element up to `lambd` towards zero."""

    def __init__(self, lambd: float = 0.5) -> None:
        super().__init__()
        self.lambd = lambd

    def forward(self, input: Var) -> Var:
        return functional.softshrink(input, self.lambd)

    def extra_repr(self) -> str:
        return str(self.lambd)


class GLU(Module):
    """The first half along `dim`, times the sigmoid of the second."""

    def __init__(self, dim: int = -1) -> None:
        super().__init__()
        self.dim = dim

    def forward(self, input: Var) -> Var:
        return functional.glu(input, self.dim)

    def extra_repr(self) -> str:
        return f"dim={self.dim}"
