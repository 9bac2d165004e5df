"""The training loop: AdamW with warm-up and a cosine decay, on random windows of one long sequence."""

import math
import time
from collections.abc import Iterator
from dataclasses import dataclass

import tapegrad as tg
from tapegrad import Var, nn
from tapegrad.nn import functional as F

from ._decoder import Decoder
from ._text import TextError

_HELD_OUT_SHARE = 0.1
_VALIDATION_TOKENS = 131_072  # a longer held-out text is measured on evenly spaced windows


class TrainingError(RuntimeError):
    """Training cannot go on."""


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """One step takes `accumulate` micro-batches of `batch` windows. Weight decay applies to matrices alone."""

    steps: int = 2000
    batch: int = 12
    accumulate: int = 1
    learning_rate: float = 1e-3
    final_rate_share: float = 0.1
    warmup_steps: int = 100
    betas: tuple[float, float] = (0.9, 0.99)
    weight_decay: float = 0.1
    max_gradient_norm: float = 1.0
    validate_every: int = 500

    def __post_init__(self) -> None:
        for name in ("steps", "batch", "accumulate", "learning_rate", "max_gradient_norm", "validate_every"):
            if not getattr(self, name) > 0:
                raise ValueError(f"{name} must be positive, not {getattr(self, name)}")

    def rate_at(self, step: int) -> float:
        """The learning rate of a step, counted from 1."""
        if step <= self.warmup_steps:
            return self.learning_rate * step / self.warmup_steps
        cosine = (1 + math.cos(math.pi * (step - self.warmup_steps) / (self.steps - self.warmup_steps))) / 2
        return self.learning_rate * (self.final_rate_share + (1 - self.final_rate_share) * cosine)


@dataclass(frozen=True, kw_only=True)
class Progress:
    """What one step did. `val_loss` is None unless it was measured after this step."""

    step: int
    train_loss: float
    val_loss: float | None
    learning_rate: float
    tokens_per_second: float


def _loss(model: Decoder, windows: Var) -> Var:
    """The mean loss of predicting each token of `windows` (count, context + 1) from those before it."""
    return F.cross_entropy(model(windows[:, :-1]).flatten(0, 1), windows[:, 1:].flatten())


def _validation_loss(model: Decoder, held_out: Var, batch: int) -> float:
    context = model.config.context
    windows = held_out.unfold(0, context + 1, context)
    windows = windows[:: math.ceil(len(windows) * context / _VALIDATION_TOKENS)]
    model.eval()
    with tg.no_grad():
        return sum(float(_loss(model, part)) * len(part) for part in windows.split(batch)) / len(windows)


def _optimizer(model: Decoder, recipe: Recipe) -> tg.optim.AdamW:
    matrices = {"params": [p for p in model.parameters() if p.ndim > 1], "weight_decay": recipe.weight_decay}
    others = {"params": [p for p in model.parameters() if p.ndim <= 1], "weight_decay": 0.0}
    return tg.optim.AdamW([matrices, others], betas=recipe.betas)


def _steps(model: Decoder, training: Var, held_out: Var, recipe: Recipe) -> Iterator[Progress]:
    windows = training.unfold(0, model.config.context + 1, 1)
    parameters, optimizer = list(model.parameters()), _optimizer(model, recipe)
    for step in range(1, recipe.steps + 1):
        if not model.training:
            model.train()
        start, rate, loss = time.perf_counter(), recipe.rate_at(step), 0.0
        optimizer.zero_grad()
        picks = tg.randint(len(windows), (recipe.accumulate * recipe.batch,))
        for micro_batch in windows[picks].split(recipe.batch):
            share = _loss(model, micro_batch) / recipe.accumulate
            share.backward()
            loss += float(share)
        norm = float(nn.utils.clip_grad_norm_(parameters, recipe.max_gradient_norm))
        if not math.isfinite(loss + norm):
            raise TrainingError(
                f"step {step} gave a loss of {loss:g} and a gradient norm of {norm:g}; lower the learning rate"
            )
        for group in optimizer.param_groups:
            group["lr"] = rate
        optimizer.step()
        speed = len(picks) * model.config.context / (time.perf_counter() - start)
        is_measured = step % recipe.validate_every == 0 or step == recipe.steps
        val_loss = _validation_loss(model, held_out, recipe.batch) if is_measured else None
        yield Progress(
            step=step, train_loss=loss, val_loss=val_loss, learning_rate=rate, tokens_per_second=speed
        )


def train(model: Decoder, ids: Var, recipe: Recipe) -> Iterator[Progress]:
    """Trains on a vector of token ids, whose last tenth is held out. Each item taken runs one step."""
    context, held_out = model.config.context, int(len(ids) * _HELD_OUT_SHARE)
    if held_out <= context:
        needed = math.ceil((context + 1) / _HELD_OUT_SHARE)
        raise TextError(
            f"the text is too short: it has {len(ids)} tokens, and a context of {context} needs {needed}"
        )
    return _steps(model, ids[:-held_out], ids[-held_out:], recipe)
