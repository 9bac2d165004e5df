"""Losses."""

from collections.abc import Sequence

from ..._C import Var
from .. import functional
from .module import Module

__all__ = ["CTCLoss", "CrossEntropyLoss"]


class CrossEntropyLoss(Module):
    """The loss of logits (batch, classes, ...) against class numbers or class probabilities."""

    def __init__(
        self,
        weight: Var | None = None,
        *,
        ignore_index: int = -100,
        reduction: str = "mean",
        label_smoothing: float = 0.0,
    ) -> None:
        super().__init__()
        self.register_buffer("weight", weight)
        self.ignore_index = ignore_index
        self.reduction = reduction
        self.label_smoothing = label_smoothing

    def forward(self, input: Var, target: Var) -> Var:
        return functional.cross_entropy(
            input,
            target,
            self.weight,
            ignore_index=self.ignore_index,
            reduction=self.reduction,
            label_smoothing=self.label_smoothing,
        )


class CTCLoss(Module):
    """Minus the log-probability of all the alignments of each target with its input; see `functional.ctc_loss`."""

    def __init__(self, blank: int = 0, reduction: str = "mean", zero_infinity: bool = False) -> None:
        super().__init__()
        self.blank = blank
        self.reduction = reduction
        self.zero_infinity = zero_infinity

    def forward(
        self,
        log_probs: Var,
        targets: Var,
        input_lengths: Var | Sequence[int],
        target_lengths: Var | Sequence[int],
    ) -> Var:
        return functional.ctc_loss(
            log_probs, targets, input_lengths, target_lengths, self.blank, self.reduction, self.zero_infinity
        )
