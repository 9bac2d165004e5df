"""The forms that losses have at PyTorch's top level.

`reduction` is 1 for the mean, 2 for the sum, and 0, the default, for none.
"""

from typing import Any

from .._C import Var
from .._overriding import overridable
from . import functional
from ._low_level import _named

__all__ = [
    "binary_cross_entropy_with_logits",
    "cosine_embedding_loss",
    "ctc_loss",
    "hinge_embedding_loss",
    "kl_div",
    "margin_ranking_loss",
    "poisson_nll_loss",
    "triplet_margin_loss",
]


def _loss(op: str, reduction: int, /, *args: Any, **options: Any) -> Var:
    name = _named(op, "reduction", reduction, ("none", "mean", "sum"))
    result: Var = getattr(functional, op)(*args, reduction=name, **options)
    return result


@overridable
def binary_cross_entropy_with_logits(
    input: Var, target: Var, weight: Var | None = None, pos_weight: Var | None = None, reduction: int = 0
) -> Var:
    """`nn.functional.binary_cross_entropy_with_logits`, with a number for `reduction`."""
    return _loss("binary_cross_entropy_with_logits", reduction, input, target, weight, pos_weight=pos_weight)


@overridable
def cosine_embedding_loss(
    input1: Var, input2: Var, target: Var, margin: float = 0.0, reduction: int = 0
) -> Var:
    """`nn.functional.cosine_embedding_loss`, with a number for `reduction`."""
    return _loss("cosine_embedding_loss", reduction, input1, input2, target, margin)


@overridable
def ctc_loss(
    log_probs: Var,
    targets: Var,
    input_lengths: Any,
    target_lengths: Any,
    blank: int = 0,
    reduction: int = 0,
    zero_infinity: bool = False,
) -> Var:
    """`nn.functional.ctc_loss`, with a number for `reduction`."""
    lengths = input_lengths, target_lengths
    return _loss("ctc_loss", reduction, log_probs, targets, *lengths, blank, zero_infinity=zero_infinity)


@overridable
def hinge_embedding_loss(input: Var, target: Var, margin: float = 1.0, reduction: int = 0) -> Var:
    """`nn.functional.hinge_embedding_loss`, with a number for `reduction`."""
    return _loss("hinge_embedding_loss", reduction, input, target, margin)


@overridable
def kl_div(input: Var, target: Var, reduction: int = 0, *, log_target: bool = False) -> Var:
    """`nn.functional.kl_div`, with a number for `reduction`. The mean is over all the elements."""
    if reduction == 1:  # `nn.functional` would warn that this is not the mean over the batch
        return _loss("kl_div", 0, input, target, log_target=log_target).mean()
    return _loss("kl_div", reduction, input, target, log_target=log_target)


@overridable
def margin_ranking_loss(
    input1: Var, input2: Var, target: Var, margin: float = 0.0, reduction: int = 0
) -> Var:
    """`nn.functional.margin_ranking_loss`, with a number for `reduction`."""
    return _loss("margin_ranking_loss", reduction, input1, input2, target, margin)


@overridable
def poisson_nll_loss(input: Var, target: Var, log_input: bool, full: bool, eps: float, reduction: int) -> Var:
    """`nn.functional.poisson_nll_loss`, with a number for `reduction`."""
    return _loss("poisson_nll_loss", reduction, input, target, log_input, full, eps=eps)


@overridable
def triplet_margin_loss(
    anchor: Var,
    positive: Var,
    negative: Var,
    margin: float = 1.0,
    p: float = 2,
    eps: float = 1e-6,
    swap: bool = False,
    reduction: int = 0,
) -> Var:
    """`nn.functional.triplet_margin_loss`, with a number for `reduction`."""
    return _loss("triplet_margin_loss", reduction, anchor, positive, negative, margin, p, eps, swap)
