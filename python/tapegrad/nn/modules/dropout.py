"""Dropout."""

from ..._C import Var
from .. import functional
from ._factory import refuse_data
from .module import Module

__all__ = ["AlphaDropout", "Dropout", "Dropout1d", "Dropout2d", "Dropout3d", "FeatureAlphaDropout"]


class _DropoutNd(Module):
    def __init__(self, p: float = 0.5, inplace: bool = False) -> None:
        super().__init__()
        refuse_data(self, p)
        if not 0 <= p <= 1:
            raise ValueError(f"{type(self).__name__}: the probability must lie in [0, 1], but is {p}")
        self.p = p
        self.inplace = inplace

    def extra_repr(self) -> str:
        return f"p={self.p}, inplace={self.inplace}"


class Dropout(_DropoutNd):
    """In training, zeroes each element with probability `p` and divides the rest by 1 - p.

    The division keeps each element's expected value, so after `eval()` the layer passes its input on unchanged. The
    noise keeps a network from relying on any one feature. The result has the input's shape.

    >>> dropout, x = nn.Dropout(p=0.5), tapegrad.ones(1000)
    >>> dropout(x).unique()
    tensor([0., 2.])
    >>> dropout.eval()(x).unique()
    tensor([1.])
    """

    def forward(self, input: Var) -> Var:
        return functional.dropout(input, self.p, self.training, self.inplace)


class Dropout1d(_DropoutNd):
    """`Dropout` of whole channels of (batch, channels, length) or (channels, length)."""

    def forward(self, input: Var) -> Var:
        return functional.dropout1d(input, self.p, self.training, self.inplace)


class Dropout2d(_DropoutNd):
    """`Dropout` of whole channels of (batch, channels, ...)."""

    def forward(self, input: Var) -> Var:
        return functional.dropout2d(input, self.p, self.training, self.inplace)


class Dropout3d(_DropoutNd):
    """`Dropout` of whole channels of (batch, channels, depth, height, width), or of (channels, ...)."""

    def forward(self, input: Var) -> Var:
        return functional.dropout3d(input, self.p, self.training, self.inplace)


class AlphaDropout(_DropoutNd):
    """Dropout that keeps the mean of 0 and the variance of 1 that `SELU` gives."""

    def forward(self, input: Var) -> Var:
        return functional.alpha_dropout(input, self.p, self.training, self.inplace)


class FeatureAlphaDropout(_DropoutNd):
    """`AlphaDropout` of whole channels of (batch, channels, ...)."""

    def forward(self, input: Var) -> Var:
        return functional.feature_alpha_dropout(input, self.p, self.training, self.inplace)
