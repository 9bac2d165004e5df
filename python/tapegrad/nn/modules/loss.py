"""Losses. `size_average` and `reduce` are the older way to choose the reduction, and overrule its name."""

import math
from collections.abc import Callable, Sequence

from ... import _C
from ..._C import Var
from .. import functional
from .._linear_loss import LinearCrossEntropyOptions
from ._factory import Device, DType, not_a_function, refuse_data
from .linear import Linear
from .module import Module

__all__ = [
    "BCELoss",
    "BCEWithLogitsLoss",
    "CTCLoss",
    "CosineEmbeddingLoss",
    "CrossEntropyLoss",
    "GaussianNLLLoss",
    "HingeEmbeddingLoss",
    "HuberLoss",
    "KLDivLoss",
    "L1Loss",
    "LinearCrossEntropyLoss",
    "MSELoss",
    "MarginRankingLoss",
    "MultiLabelMarginLoss",
    "MultiLabelSoftMarginLoss",
    "MultiMarginLoss",
    "NLLLoss",
    "NLLLoss2d",
    "PoissonNLLLoss",
    "SmoothL1Loss",
    "SoftMarginLoss",
    "TripletMarginLoss",
    "TripletMarginWithDistanceLoss",
]


class _Loss(Module):
    def __init__(
        self, size_average: bool | None = None, reduce: bool | None = None, reduction: str = "mean"
    ) -> None:
        super().__init__()
        if any(isinstance(setting, Var) for setting in (size_average, reduce, reduction)):
            raise not_a_function(self, "input, target")
        self.reduction = _C._nn__reduction(size_average, reduce, reduction)


class _WeightedLoss(_Loss):
    def __init__(
        self,
        weight: Var | None = None,
        size_average: bool | None = None,
        reduce: bool | None = None,
        reduction: str = "mean",
    ) -> None:
        super().__init__(size_average, reduce, reduction)
        self.register_buffer("weight", weight)


class _MarginLoss(_Loss):
    def __init__(
        self,
        margin: float = 0.0,
        size_average: bool | None = None,
        reduce: bool | None = None,
        reduction: str = "mean",
    ) -> None:
        super().__init__(size_average, reduce, reduction)
        self.margin = margin


class CrossEntropyLoss(_WeightedLoss):
    """The loss for choosing one class of several: minus the logarithm of the probability given to the right one.

        loss = -log(softmax(input)[target])

    Make it first, and then call it with (input, target). The input is logits, the model's raw scores, so put no
    softmax before it. An even guess among n classes has the loss log(n).

    - `weight`: a factor for each class. With class numbers, the mean divides by the sum of the targets' factors.
    - `ignore_index`: a target that does not count, such as padding.
    - `reduction`: "mean", "sum", or "none" for each sample's loss. `size_average` and `reduce` are its older form.
    - `label_smoothing`: the share of the target that is spread evenly over all the classes.

    Shapes: the input is (batch, classes, ...). The target is class numbers (batch, ...) in int64, or probabilities in
    the input's shape.

    >>> criterion = nn.CrossEntropyLoss(reduction="none")
    >>> logits = tapegrad.tensor([[0.0, 0.0], [3.0, 0.0], [3.0, 0.0]])
    >>> criterion(logits, tapegrad.tensor([0, 0, 1]))  # unsure, right, wrong
    tensor([0.6931, 0.0486, 3.0486])
    """

    def __init__(
        self,
        weight: Var | None = None,
        size_average: bool | None = None,
        ignore_index: int = -100,
        reduce: bool | None = None,
        reduction: str = "mean",
        label_smoothing: float = 0.0,
    ) -> None:
        super().__init__(weight, size_average, reduce, reduction)
        self.ignore_index = ignore_index
        self.label_smoothing = label_smoothing

    def forward(self, input: Var, target: Var) -> Var:
        return functional.cross_entropy(
            input,
            target,
            weight=self.weight,
            ignore_index=self.ignore_index,
            label_smoothing=self.label_smoothing,
            reduction=self.reduction,
        )


class LinearCrossEntropyLoss(_WeightedLoss):
    """`CrossEntropyLoss` of the logits (batch, num_classes, *out_features) that its child `linear` gives.

    With `options`, it holds the logits of only a few rows at a time.
    """

    def __init__(
        self,
        in_features: int,
        num_classes: int,
        *,
        out_features: tuple[int, ...] = (),
        bias: bool = False,
        device: Device = None,
        dtype: DType = None,
        reduction: str = "mean",
        weight: Var | None = None,
        ignore_index: int | None = None,
        label_smoothing: float = 0.0,
        options: LinearCrossEntropyOptions | None = None,
    ) -> None:
        super().__init__(weight, reduction=reduction)
        name = type(self).__name__
        if weight is not None and weight.shape != (num_classes,):
            raise RuntimeError(
                f"{name}: expected weights for {num_classes} classes, not shape {tuple(weight.shape)}"
            )
        if not 0 <= label_smoothing <= 1:
            raise RuntimeError(f"{name}: label_smoothing must lie in [0, 1], but is {label_smoothing}")
        self.num_classes = num_classes
        self.out_features = out_features
        self.ignore_index = ignore_index
        self.label_smoothing = label_smoothing
        self.options = options
        self.linear = Linear(in_features, num_classes * math.prod(out_features), bias, device, dtype)

    def forward(self, input: Var, target: Var) -> Var:
        outputs, bias = (self.num_classes, *self.out_features), self.linear.bias
        return functional.linear_cross_entropy(
            input,
            self.linear.weight.unflatten(0, outputs),
            target,
            linear_bias=None if bias is None else bias.reshape(outputs),
            weight=self.weight,
            reduction=self.reduction,
            ignore_index=self.ignore_index,
            label_smoothing=self.label_smoothing,
            options=self.options,
        )

    def extra_repr(self) -> str:
        return (
            f"in_features={self.linear.in_features}, num_classes={self.num_classes}, out_features={self.out_features}, "
            f"bias={self.linear.bias is not None}, reduction={self.reduction}, ignore_index={self.ignore_index}, "
            f"label_smoothing={self.label_smoothing}, options={self.options}"
        )


class NLLLoss(_WeightedLoss):
    """Minus the log-probability of each target class, from an input (batch, classes, ...).

        loss = -input[target]

    It takes no logarithm itself: the input is the output of `log_softmax`. The two together are `CrossEntropyLoss`,
    which explains the arguments. The target is class numbers (batch, ...).

    >>> logits, target = tapegrad.tensor([[1.0, 2.0, 3.0]]), tapegrad.tensor([0])
    >>> nn.NLLLoss()(logits.log_softmax(1), target), nn.CrossEntropyLoss()(logits, target)
    (tensor(2.4076), tensor(2.4076))
    """

    def __init__(
        self,
        weight: Var | None = None,
        size_average: bool | None = None,
        ignore_index: int = -100,
        reduce: bool | None = None,
        reduction: str = "mean",
    ) -> None:
        super().__init__(weight, size_average, reduce, reduction)
        self.ignore_index = ignore_index

    def forward(self, input: Var, target: Var) -> Var:
        return functional.nll_loss(
            input, target, weight=self.weight, ignore_index=self.ignore_index, reduction=self.reduction
        )


class NLLLoss2d(NLLLoss):
    """The older name of `NLLLoss` for images."""


class BCELoss(_WeightedLoss):
    """The loss for yes-or-no answers that are given as probabilities.

        loss = -target * log(input) - (1 - target) * log(1 - input)

    Each logarithm stops at -100. Both tensors are floats from 0 to 1, in one shape. `weight` multiplies each element's
    loss, and `reduction` is as in `MSELoss`. If the input comes from a sigmoid, `BCEWithLogitsLoss` is more exact.

    >>> nn.BCELoss(reduction="none")(tapegrad.tensor([0.9, 0.5, 0.1]), tapegrad.ones(3))
    tensor([0.1054, 0.6931, 2.3026])
    """

    def forward(self, input: Var, target: Var) -> Var:
        return functional.binary_cross_entropy(input, target, weight=self.weight, reduction=self.reduction)


class BCEWithLogitsLoss(_WeightedLoss):
    """The loss for yes-or-no answers that are given as logits: a sigmoid and `BCELoss` in one, exact at any logit.

        loss = -pos_weight * target * log(sigmoid(input)) - (1 - target) * log(1 - sigmoid(input))

    Each element is its own question, so a sample may have several labels.

    - `pos_weight`: a factor for the answer yes, one for each label. Above 1, it makes up for a label that is rare.
    - `weight`: multiplies each element's loss.
    - `reduction`: "mean", "sum" or "none".

    Shapes: the target is floats from 0 to 1, in the input's shape.

    >>> criterion = nn.BCEWithLogitsLoss(reduction="none")
    >>> criterion(tapegrad.tensor([3.0, 0.0, -3.0]), tapegrad.ones(3))  # right, unsure, wrong
    tensor([0.0486, 0.6931, 3.0486])
    """

    def __init__(
        self,
        weight: Var | None = None,
        size_average: bool | None = None,
        reduce: bool | None = None,
        reduction: str = "mean",
        pos_weight: Var | None = None,
    ) -> None:
        super().__init__(weight, size_average, reduce, reduction)
        self.register_buffer("pos_weight", pos_weight)

    def forward(self, input: Var, target: Var) -> Var:
        return functional.binary_cross_entropy_with_logits(
            input, target, weight=self.weight, pos_weight=self.pos_weight, reduction=self.reduction
        )


class MultiLabelSoftMarginLoss(_WeightedLoss):
    """`BCEWithLogitsLoss`, averaged over the last dimension."""

    def forward(self, input: Var, target: Var) -> Var:
        return functional.multilabel_soft_margin_loss(
            input, target, weight=self.weight, reduction=self.reduction
        )


class KLDivLoss(_Loss):
    """How far the input's distribution is from the target's, by the Kullback-Leibler divergence.

        loss = target * (log(target) - input)

    The input is log-probabilities. The target is probabilities in the same shape, or with `log_target` their
    logarithms. Use `reduction="batchmean"`, which gives the divergence of an average row; "mean" also divides by the
    number of classes.

    >>> guess, truth = tapegrad.tensor([[0.5, 0.5]]), tapegrad.tensor([[1.0, 0.0]])
    >>> nn.KLDivLoss(reduction="batchmean")(guess.log(), truth)  # log(2)
    tensor(0.6931)
    """

    def __init__(
        self,
        size_average: bool | None = None,
        reduce: bool | None = None,
        reduction: str = "mean",
        log_target: bool = False,
    ) -> None:
        super().__init__(size_average, reduce, reduction)
        self.log_target = log_target

    def forward(self, input: Var, target: Var) -> Var:
        return functional.kl_div(input, target, log_target=self.log_target, reduction=self.reduction)


class MSELoss(_Loss):
    """The mean squared error, the usual loss for predicting numbers.

        loss = mean((input - target)^2)

    `reduction` is "mean" or "sum" over all the elements, or "none" for the loss of each.

    Shapes: give both the same shape. (n, 1) against (n,) is an error, since it would broadcast to (n, n).

    >>> nn.MSELoss()(tapegrad.tensor([1.0, 5.0]), tapegrad.tensor([2.0, 2.0]))  # (1 + 9) / 2
    tensor(5.)
    """

    def forward(self, input: Var, target: Var) -> Var:
        return functional.mse_loss(input, target, reduction=self.reduction)


class L1Loss(_Loss):
    """The mean absolute error, which an outlier sways less than it does `MSELoss`.

        loss = mean(abs(input - target))

    `reduction` and the shapes are as in `MSELoss`.

    >>> nn.L1Loss()(tapegrad.tensor([1.0, 5.0]), tapegrad.tensor([2.0, 2.0]))  # (1 + 3) / 2
    tensor(2.)
    """

    def forward(self, input: Var, target: Var) -> Var:
        return functional.l1_loss(input, target, reduction=self.reduction)


class HuberLoss(_Loss):
    """Half the squared error up to an error of `delta`, and linear from there.

        loss = e^2 / 2                   if e <= delta, where e = abs(input - target)
        loss = delta * (e - delta / 2)   otherwise

    So no element's slope is steeper than `delta`. `reduction` and the shapes are as in `MSELoss`.

    >>> nn.HuberLoss(reduction="none")(tapegrad.tensor([0.5, 10.0]), tapegrad.zeros(2))
    tensor([0.1250, 9.5000])
    """

    def __init__(self, reduction: str = "mean", delta: float = 1.0) -> None:
        super().__init__(reduction=reduction)
        if isinstance(delta, complex | str):
            raise TypeError(f"HuberLoss: delta must be a real number, not {delta!r}")
        self.delta = delta

    def forward(self, input: Var, target: Var) -> Var:
        return functional.huber_loss(input, target, delta=self.delta, reduction=self.reduction)


class SmoothL1Loss(_Loss):
    """`HuberLoss` with a delta of `beta`, divided by `beta`.

    >>> nn.SmoothL1Loss(reduction="none")(tapegrad.tensor([0.5, 10.0]), tapegrad.zeros(2))
    tensor([0.1250, 9.5000])
    """

    def __init__(
        self,
        size_average: bool | None = None,
        reduce: bool | None = None,
        reduction: str = "mean",
        beta: float = 1.0,
    ) -> None:
        super().__init__(size_average, reduce, reduction)
        self.beta = beta

    def forward(self, input: Var, target: Var) -> Var:
        return functional.smooth_l1_loss(input, target, beta=self.beta, reduction=self.reduction)


class GaussianNLLLoss(_Loss):
    """(log(var) + (input - target) ** 2 / var) / 2, with `var` at least `eps`. `full` adds the constant."""

    def __init__(self, *, full: bool = False, eps: float = 1e-6, reduction: str = "mean") -> None:
        super().__init__(reduction=reduction)
        self.full = full
        self.eps = eps

    def forward(self, input: Var, target: Var, var: Var | float) -> Var:
        return functional.gaussian_nll_loss(
            input, target, var, full=self.full, eps=self.eps, reduction=self.reduction
        )


class PoissonNLLLoss(_Loss):
    """rate - target * log(rate). `full` adds Stirling's formula for log(target!)."""

    def __init__(
        self,
        log_input: bool = True,
        full: bool = False,
        size_average: bool | None = None,
        eps: float = 1e-8,
        reduce: bool | None = None,
        reduction: str = "mean",
    ) -> None:
        super().__init__(size_average, reduce, reduction)
        refuse_data(self, log_input, "input, target")
        self.log_input = log_input
        self.full = full
        self.eps = eps

    def forward(self, log_input: Var, target: Var) -> Var:
        return functional.poisson_nll_loss(
            log_input, target, self.log_input, full=self.full, eps=self.eps, reduction=self.reduction
        )


class SoftMarginLoss(_Loss):
    """log(1 + exp(-target * input)), for targets of 1 and -1."""

    def forward(self, input: Var, target: Var) -> Var:
        return functional.soft_margin_loss(input, target, reduction=self.reduction)


class HingeEmbeddingLoss(_MarginLoss):
    """The input where the target is 1, and max(margin - input, 0) where it is -1."""

    def __init__(
        self,
        margin: float = 1.0,
        size_average: bool | None = None,
        reduce: bool | None = None,
        reduction: str = "mean",
    ) -> None:
        super().__init__(margin, size_average, reduce, reduction)

    def forward(self, input: Var, target: Var) -> Var:
        return functional.hinge_embedding_loss(input, target, margin=self.margin, reduction=self.reduction)


class MarginRankingLoss(_MarginLoss):
    """max(margin - target * (input1 - input2), 0)"""

    def forward(self, input1: Var, input2: Var, target: Var) -> Var:
        return functional.margin_ranking_loss(
            input1, input2, target, margin=self.margin, reduction=self.reduction
        )


class CosineEmbeddingLoss(_MarginLoss):
    """1 - cosine where the target is 1, and max(cosine - margin, 0) where it is -1."""

    def forward(self, input1: Var, input2: Var, target: Var) -> Var:
        return functional.cosine_embedding_loss(
            input1, input2, target, margin=self.margin, reduction=self.reduction
        )


class MultiMarginLoss(_WeightedLoss):
    """relu(margin - the target's score + another's) ** p, summed and divided by the number of classes."""

    def __init__(
        self,
        p: int = 1,
        margin: float = 1.0,
        weight: Var | None = None,
        size_average: bool | None = None,
        reduce: bool | None = None,
        reduction: str = "mean",
    ) -> None:
        super().__init__(weight, size_average, reduce, reduction)
        refuse_data(self, p, "input, target")
        self.p = p
        self.margin = margin

    def forward(self, input: Var, target: Var) -> Var:
        return functional.multi_margin_loss(
            input, target, weight=self.weight, p=self.p, margin=self.margin, reduction=self.reduction
        )


class MultiLabelMarginLoss(_Loss):
    """`MultiMarginLoss` for several classes, which each row of the target lists up to its first -1."""

    def forward(self, input: Var, target: Var) -> Var:
        return functional.multilabel_margin_loss(input, target, reduction=self.reduction)


class TripletMarginLoss(_Loss):
    """max(margin + the distance to the positive - that to the negative, 0)"""

    def __init__(
        self,
        margin: float = 1.0,
        p: float = 2.0,
        eps: float = 1e-6,
        swap: bool = False,
        size_average: bool | None = None,
        reduce: bool | None = None,
        reduction: str = "mean",
    ) -> None:
        super().__init__(size_average, reduce, reduction)
        self.margin = margin
        self.p = p
        self.eps = eps
        self.swap = swap

    def forward(self, anchor: Var, positive: Var, negative: Var) -> Var:
        return functional.triplet_margin_loss(
            anchor,
            positive,
            negative,
            margin=self.margin,
            p=self.p,
            eps=self.eps,
            swap=self.swap,
            reduction=self.reduction,
        )


class TripletMarginWithDistanceLoss(_Loss):
    """`TripletMarginLoss` with any distance."""

    def __init__(
        self,
        *,
        distance_function: Callable[[Var, Var], Var] | None = None,
        margin: float = 1.0,
        swap: bool = False,
        reduction: str = "mean",
    ) -> None:
        super().__init__(reduction=reduction)
        self.distance_function = distance_function
        self.margin = margin
        self.swap = swap

    def forward(self, anchor: Var, positive: Var, negative: Var) -> Var:
        return functional.triplet_margin_with_distance_loss(
            anchor,
            positive,
            negative,
            distance_function=self.distance_function,
            margin=self.margin,
            swap=self.swap,
            reduction=self.reduction,
        )


class CTCLoss(_Loss):
    """Minus the log-probability of all the alignments of each target with its input; see `functional.ctc_loss`."""

    def __init__(self, blank: int = 0, reduction: str = "mean", zero_infinity: bool = False) -> None:
        super().__init__(reduction=reduction)
        self.blank = blank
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
