"""The CTC loss: its checks, its Cython op, and the composite that gives that op its other modes."""

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

from .. import _C
from .._C import Var
from .._overriding import overridable
from .._types import DTYPES
from ..autograd import Function

# For each sequence: its input's length, where its labels start among them all, and how many it has.
_Spans = tuple[list[int], list[int], list[int]]


@functools.cache
def _kernel() -> Callable[..., tuple[Var, Var | None]]:
    from ._ctc_kernel import losses_and_slopes  # it imports the finished package

    return losses_and_slopes


def _compute(
    log_probs: Var, labels: Var, spans: _Spans, blank: int, wants_slopes: bool
) -> tuple[Var, Var | None]:
    wide = log_probs if log_probs.element_size() > 2 else log_probs.float()
    losses, slopes = _kernel()(wide, labels, spans, blank, wants_slopes)
    return losses.to(log_probs.dtype), slopes


class _CtcLoss(Function):
    """(log_probs (time, batch, classes), int64 labels, spans, blank) -> losses (batch,)"""

    @staticmethod
    def forward(ctx: Any, log_probs: Var, labels: Var, spans: _Spans, blank: int) -> Var:
        losses, ctx.slopes = _compute(log_probs, labels, spans, blank, ctx.needs_input_grad[0])
        return losses

    @staticmethod
    def backward(ctx: Any, seed: Var) -> tuple[Var | None, ...]:
        return ctx.slopes * seed.unsqueeze(1), None, None, None

    @staticmethod
    def composite(log_probs: Var, labels: Var, spans: _Spans, blank: int) -> Var:
        input_lengths, _, target_lengths = _C.tensor(spans, dtype=DTYPES["int64"], device="cpu")
        states = _states(labels, spans, blank, log_probs.size(2))
        positions = _C.arange(states.size(1), device="cpu")
        can_skip = (states != states.roll(2, 1)) & (positions >= 2)
        is_read = (_C.arange(len(log_probs), device="cpu")[:, None, None] < input_lengths[:, None]) & (
            positions <= 2 * target_lengths[:, None]
        )
        emitted = _C.where(is_read, log_probs.double().take_along_dim(states[None], 2), 0)
        # Before the first step, every path is in the first state.
        alpha = _C.where(positions == 0, 0.0, -math.inf).double().expand(states.shape)
        for step, emission in enumerate(emitted):
            moved = _C.where(positions >= 1, alpha.roll(1, 1), -math.inf)
            skipped = _C.where(can_skip, alpha.roll(2, 1), -math.inf)
            alpha = _C.where(
                step < input_lengths[:, None],
                _C.stack([alpha, moved, skipped]).logsumexp(0) + emission,
                alpha,
            )
        distance = 2 * target_lengths[:, None] - positions
        losses = -_C.where((distance == 0) | (distance == 1), alpha, -math.inf).logsumexp(1)
        return _C.where(losses.isinf(), losses.detach(), losses).to(log_probs.dtype)


def _lengths(name: str, given: Var | Sequence[int] | int, batch: int, longest: int) -> list[int]:
    if isinstance(given, (tuple, list)) and {*map(type, given)} == {int}:
        values = list(given)
    else:
        lengths = given if isinstance(given, Var) else _C.as_tensor(given, device="cpu")
        values = (lengths if lengths.ndim == 1 else lengths.reshape(-1)).tolist()
    if len(values) != batch or (values and not isinstance(values[0], int)):
        raise RuntimeError(f"ctc_loss: {name} must be {batch} integers, not {values}")
    if values and (min(values) < 0 or max(values) > longest):
        raise RuntimeError(f"ctc_loss: {name} must lie in [0, {longest}], but are {values}")
    return values


def _starts(targets: Var, lengths: list[int]) -> list[int]:
    """Of each sequence's labels, in the flattened targets."""
    if targets.ndim == 2:
        return [*itertools.islice(itertools.count(0, targets.size(1)), len(lengths))]
    *starts, total = itertools.accumulate(lengths, initial=0)
    if total != len(targets):
        raise RuntimeError(
            f"ctc_loss: the target lengths add up to {total}, but there are {len(targets)} labels"
        )
    return starts


def _states(targets: Var, spans: _Spans, blank: int, classes: int) -> Var:
    """Each sequence's labels with blanks around them, padded with blanks."""
    _, starts, lengths = _C.tensor(spans, dtype=DTYPES["int64"], device="cpu")
    positions = _C.arange(max(spans[2], default=0), device="cpu")
    is_label = positions < lengths[:, None]
    labels = _C.where(is_label, targets.take(_C.where(is_label, starts[:, None] + positions, 0)), blank)
    try:
        _C.empty(classes, device="cpu").gather(0, labels.flatten())  # a bounds check that vmap can batch
    except IndexError as error:
        raise IndexError(f"ctc_loss: a label is outside the {classes} classes") from error
    states = _C.full((len(lengths), 2 * len(positions) + 1), blank, dtype=DTYPES["int64"], device="cpu")
    states[:, 1::2] = labels
    return states


@overridable
def ctc_loss(
    log_probs: Var,
    targets: Var,
    input_lengths: Var | Sequence[int] | int,
    target_lengths: Var | Sequence[int] | int,
    blank: int = 0,
    reduction: str = "mean",
    zero_infinity: bool = False,
) -> Var:
    """Minus the log-probability of all the alignments of each target with `log_probs` (time, batch, classes).

    `targets` is padded (batch, longest), or all the labels end to end. 'mean' divides each loss by its target's
    length first. A target that no alignment reaches has an infinite loss, or zero with `zero_infinity`, and a
    gradient of zero. Tensors on the GPU go through the host.
    """
    if reduction not in ("mean", "sum", "none"):
        raise ValueError(f"ctc_loss: reduction is 'mean', 'sum' or 'none', not {reduction!r}")
    if log_probs.ndim not in (2, 3) or not log_probs.is_floating_point():
        raise RuntimeError(
            f"ctc_loss: expected floating (time, batch, classes), not {log_probs.dtype} of shape {tuple(log_probs.shape)}"
        )
    if _C._is_autocast_on(log_probs.is_cuda):
        log_probs = log_probs.to(_C.promote_types(log_probs.dtype, DTYPES["float32"]))
    if log_probs.is_meta or targets.is_meta:
        raise NotImplementedError("ctc_loss: needs values, and a meta tensor has none")
    device, log_probs, targets = log_probs.device, log_probs.cpu(), targets.cpu()
    is_single = log_probs.ndim == 2
    if is_single:
        log_probs, targets = log_probs[:, None], targets.reshape(1, targets.numel())
    steps, batch, classes = log_probs.shape
    if (
        targets.is_floating_point()
        or targets.ndim not in (1, 2)
        or (targets.ndim == 2 and len(targets) != batch)
    ):
        raise RuntimeError(
            f"ctc_loss: {targets.dtype} of shape {tuple(targets.shape)} is not the labels of {batch} sequences"
        )
    if not 0 <= blank < classes:
        raise RuntimeError(f"ctc_loss: blank {blank} is outside the {classes} classes")
    inputs = _lengths("input_lengths", input_lengths, batch, steps)
    counts = _lengths("target_lengths", target_lengths, batch, targets.size(-1))
    arguments = log_probs, targets.long(), (inputs, _starts(targets, counts), counts), blank
    is_plain = not (_C._is_tracked(log_probs) or _C._is_tracked(targets) or _C._is_recording_a_body())
    losses: Var = _compute(*arguments, False)[0] if is_plain else _CtcLoss.apply(*arguments)
    if zero_infinity:
        losses = _C.where(losses == math.inf, 0, losses)
    if reduction == "none":
        return (losses[0] if is_single else losses).to(device)
    if reduction == "sum":
        return losses.sum().to(device)
    return (losses / _C.tensor([count or 1 for count in counts], device="cpu")).mean().to(device)
