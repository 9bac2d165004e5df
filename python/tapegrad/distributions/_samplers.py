"""The samplers that PyTorch has at its top level."""

from .. import _C
from .._C import Generator, Var
from .._limits import finfo
from .._overriding import overridable
from ._discrete.binomial import _successes
from ._math import float_dtype, inside_unit_interval, log_gamma_sample


@overridable
def binomial(count: Var, prob: Var, generator: Generator | None = None) -> Var:
    """For each element, the successes among `count` trials that each have the chance `prob`."""
    trials, chance = _C.broadcast_tensors(count.detach().double(), prob.detach().double())
    return _successes(trials, chance, int(trials.max()) if trials.numel() else 0, generator).to(count.dtype)


@overridable
def _standard_gamma(input: Var, generator: Generator | None = None) -> Var:
    dtype = float_dtype(input)
    return log_gamma_sample(input, input.shape, generator).exp().to(dtype).clamp(min=finfo(dtype).tiny)


@overridable
def _sample_dirichlet(input: Var, generator: Generator | None = None) -> Var:
    return inside_unit_interval(
        log_gamma_sample(input, input.shape, generator).softmax(-1).to(float_dtype(input))
    )
