"""A softmax over many classes, most of which are rare."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

from ... import _C
from ..._C import Var
from ._factory import Device, DType
from .container import ModuleList, Sequential
from .linear import Linear
from .module import Module

__all__ = ["AdaptiveLogSoftmaxWithLoss"]


class _ASMoutput(NamedTuple):
    output: Var
    loss: Var


class AdaptiveLogSoftmaxWithLoss(Module):
    """The log-probability of each target, and the mean loss, for classes that are sorted by falling frequency.

    A head scores the classes below `cutoffs[0]` and one entry for each later cluster. Each cluster scores its own
    classes from `div_value` times fewer features than the one before, and only for the rows whose target is in it.
    """

    def __init__(
        self,
        in_features: int,
        n_classes: int,
        cutoffs: Sequence[int],
        div_value: float = 4.0,
        head_bias: bool = False,
        device: Device = None,
        dtype: DType = None,
    ) -> None:
        super().__init__()
        bounds = [0, *cutoffs, n_classes]
        if len(bounds) < 3 or any(
            start >= end or int(start) != start for start, end in itertools.pairwise(bounds)
        ):
            raise ValueError(
                f"AdaptiveLogSoftmaxWithLoss: cutoffs must be rising integers in [1, {n_classes}), not {cutoffs}"
            )
        self.in_features = in_features
        self.n_classes = n_classes
        self.cutoffs = [int(bound) for bound in bounds[1:]]
        self.div_value = div_value
        self.head_bias = head_bias
        self.shortlist_size = self.cutoffs[0]
        self.n_clusters = len(self.cutoffs) - 1
        self.head_size = self.shortlist_size + self.n_clusters
        self.head = Linear(in_features, self.head_size, head_bias, device, dtype)
        self.tail = ModuleList()
        for number, (start, end) in enumerate(itertools.pairwise(self.cutoffs), 1):
            width = int(in_features // div_value**number)
            sizes = (in_features, width), (width, end - start)
            self.tail.append(Sequential(*(Linear(*size, False, device, dtype) for size in sizes)))

    def reset_parameters(self) -> None:
        """Draws the weights of the head and of every cluster again."""
        for module in self.modules():
            if isinstance(module, Linear):
                module.reset_parameters()

    def forward(self, input_: Var, target_: Var) -> _ASMoutput:
        name = type(self).__name__
        if input_.ndim not in (1, 2) or target_.shape != input_.shape[:-1]:
            raise RuntimeError(
                f"{name}: needs an input ([batch,] features) and a target ([batch]), not "
                f"{tuple(input_.shape)} and {tuple(target_.shape)}"
            )
        rows, target = _C.atleast_2d(input_), target_.flatten()
        _C._require(
            ((target >= 0) & (target < self.n_classes)).all(),
            f"{name}: the targets must lie in [0, {self.n_classes})",
        )
        entry = target
        for number, start in enumerate(self.cutoffs[:-1]):
            entry = entry.masked_fill(target >= start, self.shortlist_size + number)
        output = _picked(self.head(rows), entry)
        for number, cluster in enumerate(self.tail):
            members = (entry == self.shortlist_size + number).nonzero().flatten()
            if len(members):  # as in PyTorch, a cluster that no row needs gets no gradient
                within = _picked(cluster(rows[members]), target[members] - self.cutoffs[number])
                output = output.index_add(0, members, within)
        return _ASMoutput(output.reshape(target_.shape), -output.mean())

    def log_prob(self, input: Var) -> Var:
        """The log-probabilities of all the classes."""
        common, clusters = self.head(input).log_softmax(-1).split([self.shortlist_size, self.n_clusters], -1)
        rare = (
            cluster(input).log_softmax(-1) + clusters[..., i, None] for i, cluster in enumerate(self.tail)
        )
        return _C.cat([common, *rare], -1)

    def predict(self, input: Var) -> Var:
        """The most likely class of each row. The clusters run only for the rows in which one leads the head."""
        best: Var = self.head(input).argmax(-1)
        is_rare = best >= self.shortlist_size
        return best.masked_scatter(is_rare, self.log_prob(input[is_rare]).argmax(-1))


def _picked(logits: Var, classes: Var) -> Var:
    return -_C._nn_cross_entropy(logits, classes, reduction="none")
