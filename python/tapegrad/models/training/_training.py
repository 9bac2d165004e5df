"""The training loop: AdamW with warm-up and a cosine decay, on random windows of one long sequence."""

import contextlib
import math
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import tapegrad as tg
from tapegrad import Var, distributed, nn
from tapegrad.nn import functional as F
from tapegrad.nn.parallel import DistributedDataParallel
from tapegrad.utils.checkpoint import checkpoint

from .._config import require_positive
from .._decoder import Decoder
from ..text._corpus import Corpus
from ..text._text import TextError

_TOKENS_PER_HELD_OUT = 10
_DTYPES = ("float32", "bfloat16")
_PRECISIONS = ("highest", "high", "medium")
_SEEDS_PER_RANK = 1 << 32
_LOGITS_AT_ONCE = 1 << 23  # when activations are recomputed


class TrainingError(RuntimeError):
    """Training cannot go on."""


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """One step takes `accumulate` micro-batches of `batch` windows. Weight decay applies to matrices alone.

    A window has `context` tokens, or as many as the model takes. With a `dtype` of "bfloat16" the steps run under
    `autocast`, and with a `precision` under that `set_float32_matmul_precision`, in place of the process's.
    `recompute` trades time for memory, by running each block again in the backward pass. The held-out
    loss is always measured in float32, on evenly spaced windows if the text is longer than `validation_tokens`.
    """

    steps: int = 2000
    batch: int = 12
    accumulate: int = 1
    context: int | None = None
    learning_rate: float = 1e-3
    final_rate_share: float = 0.1
    warmup_steps: int = 100
    betas: tuple[float, float] = (0.9, 0.99)
    weight_decay: float = 0.1
    max_gradient_norm: float = 1.0
    dtype: str = "float32"
    precision: str | None = None
    recompute: bool = False
    validate_every: int = 500
    validation_tokens: int = 131_072

    def __post_init__(self) -> None:
        require_positive(
            self, "steps", "batch", "accumulate", "context", "validate_every", "validation_tokens"
        )
        for name in ("learning_rate", "max_gradient_norm"):
            if not getattr(self, name) > 0:
                raise ValueError(f"{name} must be positive, not {getattr(self, name)}")
        for name in ("warmup_steps", "final_rate_share", "weight_decay"):
            if not getattr(self, name) >= 0:
                raise ValueError(f"{name} must not be negative, but is {getattr(self, name)}")
        if self.dtype not in _DTYPES:
            raise ValueError(f"dtype must be one of {_DTYPES}, not {self.dtype!r}")
        if self.precision not in (None, *_PRECISIONS):
            raise ValueError(f"precision must be one of {_PRECISIONS}, not {self.precision!r}")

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


class _Loss(nn.Module):
    """The mean loss of predicting each token of some windows (count, context + 1) from those before it."""

    def __init__(self, model: Decoder, recompute: bool) -> None:
        super().__init__()
        self.model, self.recompute = model, recompute

    def _of_features(self, features: Var, targets: Var) -> Var:
        return F.cross_entropy(self.model.logits(features), targets)

    def forward(self, windows: Var) -> Var:
        features = self.model.features(windows[:, :-1], recompute=self.recompute).flatten(0, 1)
        targets = windows[:, 1:].flatten()
        if not self.recompute:
            return self._of_features(features, targets)
        # With a large vocabulary the logits outweigh all that the blocks keep.
        rows = math.ceil(_LOGITS_AT_ONCE / self.model.config.vocabulary_size)
        parts = zip(features.split(rows), targets.split(rows), strict=True)
        return tg.stack(
            [checkpoint(self._of_features, x, y) * (len(y) / len(targets)) for x, y in parts]
        ).sum()


def _optimizer(parameters: Sequence[Var], recipe: Recipe) -> tg.optim.AdamW:
    matrices = {"params": [p for p in parameters if p.ndim > 1], "weight_decay": recipe.weight_decay}
    others = {"params": [p for p in parameters if p.ndim <= 1], "weight_decay": 0.0}
    return tg.optim.AdamW([group for group in (matrices, others) if group["params"]], betas=recipe.betas)


@contextlib.contextmanager
def _seeded(seed: int) -> Iterator[None]:
    state, gpu_state = tg.get_rng_state(), tg.cuda.get_rng_state()
    tg.manual_seed(seed)
    try:
        yield
    finally:
        tg.set_rng_state(state)
        tg.cuda.set_rng_state(gpu_state)


@contextlib.contextmanager
def _at_precision(precision: str | None) -> Iterator[None]:
    if precision is None:
        yield
        return
    outer = tg.get_float32_matmul_precision()
    tg.set_float32_matmul_precision(precision)
    try:
        yield
    finally:
        tg.set_float32_matmul_precision(outer)


class _Ranks:
    """The default process group, or this process alone."""

    def __init__(self) -> None:
        is_shared = distributed.is_initialized()
        self.own = distributed.get_rank() if is_shared else 0
        self.count = distributed.get_world_size() if is_shared else 1

    def batches(self, starts: Sequence[int], batch: int) -> list[Sequence[int]]:
        """This rank's part of the windows, in its part of a micro-batch at a time."""
        own = starts[len(starts) * self.own // self.count : len(starts) * (self.own + 1) // self.count]
        size = math.ceil(batch / self.count)
        return [own[first : first + size] for first in range(0, len(own), size)]

    def sum(self, value: float) -> float:
        if self.count == 1:
            return value
        total = tg.tensor(value, dtype=tg.float64, device="cpu")
        distributed.all_reduce(total)
        return float(total)


class _Gradients:
    """Fills and clips the `.grad`s of one step. It reads no value, so a replay can run it as one graph."""

    def __init__(self, loss: nn.Module, parameters: Sequence[Var], recipe: Recipe, ranks: int) -> None:
        self._loss, self._parameters, self._recipe, self._ranks = loss, parameters, recipe, ranks

    def _backward(self, windows: Var, is_last: bool) -> Var:
        share = len(windows) / (self._recipe.accumulate * self._recipe.batch)
        is_kept_local = isinstance(self._loss, DistributedDataParallel) and not is_last
        with self._loss.no_sync() if is_kept_local else contextlib.nullcontext():
            with tg.autocast(windows.device.type, tg.bfloat16, enabled=self._recipe.dtype == "bfloat16"):
                loss: Var = self._loss(windows)
            (loss * (share * self._ranks)).backward()  # the ranks' gradients are averaged, not added
        return loss.detach()

    def compute(self, batches: Sequence[Var]) -> Var:
        """Gives each micro-batch's mean loss, and then the gradients' norm from before the clipping."""
        for parameter in self._parameters:
            parameter.grad = None
        losses = [self._backward(windows, windows is batches[-1]) for windows in batches]
        return tg.stack([*losses, nn.utils.clip_grad_norm_(self._parameters, self._recipe.max_gradient_norm)])


class Training(Iterator[Progress]):
    """What `train` gives. Each item taken runs one step, and `step` counts those that are done."""

    def __init__(self, model: Decoder, corpus: Corpus, recipe: Recipe) -> None:
        self.model, self.corpus, self.recipe, self.step = model, corpus, recipe, 0
        self._device = model.device
        self._context = context = recipe.context or model.config.context
        if context > model.config.context:
            raise TrainingError(f"a context of {context} is more than the model's {model.config.context}")
        if context > self.longest_context(len(corpus)):
            needed = (context + 1) * _TOKENS_PER_HELD_OUT
            raise TextError(
                f"the text is too short: it has {len(corpus)} tokens, and a context of {context} needs {needed}"
            )
        self._first_held_out = len(corpus) - len(corpus) // _TOKENS_PER_HELD_OUT
        self._parameters = {name: p for name, p in model.named_parameters() if p.requires_grad}
        if narrow := [p.dtype for p in self._parameters.values() if p.element_size() < 4]:
            raise TrainingError(
                f"{narrow[0]} weights would round their updates away; train float32 ones, or adapters"
            )
        is_quantized = any(isinstance(module, nn.QuantizedLinear) for module in model.modules())
        if is_quantized and all(parameter.requires_grad for parameter in model.parameters()):
            raise TrainingError("quantized matrices cannot be trained; add adapters, or load the model whole")
        self._optimizer = _optimizer(list(self._parameters.values()), recipe)
        self._loss, self._ranks = _Loss(model, recipe.recompute), _Ranks()
        # A step's random numbers follow from this and its number, so they are the same after a resume.
        seed = tg.randint(1 << 62, (), device="cpu")
        shared_loss: nn.Module = self._loss
        if self._ranks.count > 1:
            if self._ranks.count > (windows := recipe.batch * recipe.accumulate):
                raise TrainingError(
                    f"{self._ranks.count} ranks need as many windows in a step, not {windows}; raise the batch"
                )
            distributed.broadcast(seed, 0)
            shared_loss = DistributedDataParallel(self._loss)
        self._seed = int(seed)
        compute = _Gradients(shared_loss, list(self._parameters.values()), recipe, self._ranks.count).compute
        # On the GPU a step is bound by its launches. Ranks wait for each other inside it, which no replay can.
        is_replayed = self._device.type == "cuda" and self._ranks.count == 1
        self._compute_gradients = tg.replay(compute) if is_replayed else compute

    @staticmethod
    def longest_context(tokens: int) -> int:
        """The longest context for which a text of that many tokens has a held-out window."""
        return tokens // _TOKENS_PER_HELD_OUT - 1

    def _windows(self, starts: Sequence[int]) -> Var:
        return self.corpus.windows(starts, self._context + 1).to(self._device)

    def _fill_gradients(self) -> tuple[float, float]:
        """Gives the mean loss on this step's windows and its gradients' norm. This is the step's one wait for a GPU."""
        count = self.recipe.accumulate * self.recipe.batch
        with _seeded(self._seed + self.step):
            starts = tg.randint(self._first_held_out - self._context, (count,), device="cpu").tolist()
        batches = [self._windows(batch) for batch in self._ranks.batches(starts, self.recipe.batch)]
        with _seeded(self._seed + self.step + (self._ranks.own + 1) * _SEEDS_PER_RANK), tg.enable_grad():
            *losses, norm = self._compute_gradients(batches).tolist()
        shares = (len(batch) / count * loss for batch, loss in zip(batches, losses, strict=True))
        return self._ranks.sum(sum(shares)), norm

    def __next__(self) -> Progress:
        recipe, step = self.recipe, self.step + 1
        if step > recipe.steps:
            raise StopIteration
        if not self.model.training:
            self.model.train()
        start, rate = time.perf_counter(), recipe.rate_at(step)
        with _at_precision(recipe.precision):
            loss, norm = self._fill_gradients()
        if not math.isfinite(loss + norm):
            raise TrainingError(
                f"step {step} gave a loss of {loss:g} and a gradient norm of {norm:g}; lower the learning rate"
            )
        for group in self._optimizer.param_groups:
            group["lr"] = rate
        self._optimizer.step()
        self.step = step
        speed = recipe.accumulate * recipe.batch * self._context / (time.perf_counter() - start)
        is_measured = step % recipe.validate_every == 0 or step == recipe.steps
        val_loss = self.validation_loss() if is_measured else None
        return Progress(
            step=step, train_loss=loss, val_loss=val_loss, learning_rate=rate, tokens_per_second=speed
        )

    def validation_loss(self, tokens: int | None = None) -> float:
        """The mean loss on about that many held-out tokens, or on the recipe's. One that is not finite is an error."""
        starts = range(self._first_held_out, len(self.corpus) - self._context, self._context)
        starts = starts[:: math.ceil(len(starts) * self._context / (tokens or self.recipe.validation_tokens))]
        self.model.eval()
        with tg.no_grad():
            batches = self._ranks.batches(starts, self.recipe.batch)
            losses = [self._loss(self._windows(batch)) for batch in batches]
        total = sum(float(loss) * len(batch) for loss, batch in zip(losses, batches, strict=True))
        loss = self._ranks.sum(total) / len(starts)
        if not math.isfinite(loss):
            raise TrainingError(
                f"after step {self.step} the held-out loss is {loss:g}; lower the learning rate"
            )
        return loss

    def check_weights(self) -> None:
        """Raises TrainingError if the last step left weights that are not worth saving."""
        for name, parameter in self._parameters.items():
            if not math.isfinite(float(parameter.detach().sum())):
                raise TrainingError(f"after step {self.step}, {name} is not finite; lower the learning rate")
        self.validation_loss(self._context)

    def state_dict(self) -> dict[str, Any]:
        """All that the remaining steps depend on, but for frozen weights. The tensors are not copied."""
        weights = {name: parameter.detach() for name, parameter in self._parameters.items()}
        return {
            "step": self.step,
            "seed": self._seed,
            "weights": weights,
            "optimizer": self._optimizer.state_dict(),
        }

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Goes on from where `state_dict` was taken, to the same bits."""
        if state["weights"].keys() != self._parameters.keys():
            raise ValueError("load_state_dict: the state is that of a run that trains other parameters")
        self.model.load_state_dict(state["weights"], strict=False)
        self._optimizer.load_state_dict(state["optimizer"])
        self.step, self._seed = state["step"], state["seed"]


def train(model: Decoder, ids: Var | Corpus, recipe: Recipe) -> Training:
    """Trains the parameters that require a gradient on a sequence of token ids, whose last tenth is held out.

    The steps run on the model's device, so move the model first. In a process group, every rank calls it
    with the same ids and recipe, and the ranks divide each step's windows.
    """
    corpus = ids if isinstance(ids, Corpus) else Corpus([ids.cpu().numpy()], model.config.vocabulary_size)
    return Training(model, corpus, recipe)
