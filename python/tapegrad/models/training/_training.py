"""The training loop: AdamW with warm-up and a cosine decay, on random windows of a text or on examples."""

import contextlib
import itertools
import math
import operator
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import tapegrad as tg
from tapegrad import Var, distributed, nn
from tapegrad.nn.parallel import DistributedDataParallel

from .._config import require_positive
from .._decoder import Decoder
from ..text._corpus import Corpus, Examples
from ..text._text import TextError
from ._batches import Batch, Data, Loss, source_of, stored, summed_loss

_TOKENS_PER_HELD_OUT = 10
_DTYPES = ("float32", "bfloat16")
_PRECISIONS = ("highest", "high", "medium")
_SEEDS_PER_RANK = 1 << 32


class TrainingError(RuntimeError):
    """Training cannot go on."""


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """One step takes `accumulate` micro-batches of `batch` windows or examples. Weight decay applies to matrices alone.

    A window has `context` tokens, or as many as the model takes. With a `dtype` of "bfloat16" the steps run under
    `autocast`, and with a `precision` under that `set_float32_matmul_precision`, in place of the process's.
    `recompute` trades time for memory, by running each block again in the backward pass. The held-out
    loss is always measured in float32, on evenly spaced windows if the text is longer than `validation_tokens`.
    With `holds_out_tenth` off, only as much of a text is held out as is measured, as it always is of examples.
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
    holds_out_tenth: bool = True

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
        """This rank's part of the windows or examples, in its part of a micro-batch at a time."""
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

    def _backward(self, batch: Batch, share: float, is_last: bool) -> Var:
        is_kept_local = isinstance(self._loss, DistributedDataParallel) and not is_last
        with self._loss.no_sync() if is_kept_local else contextlib.nullcontext():
            with tg.autocast(batch.ids.device.type, tg.bfloat16, enabled=self._recipe.dtype == "bfloat16"):
                loss: Var = self._loss(batch)
            (loss * (share * self._ranks)).backward()  # the ranks' gradients are averaged, not added
        return loss.detach()

    def compute(self, batches: Sequence[Batch], shares: Sequence[float]) -> Var:
        """Gives each micro-batch's mean loss, and then the gradients' norm from before the clipping.

        A micro-batch's share is that of its targets among the step's, so every token weighs the same.
        """
        for parameter in self._parameters:
            parameter.grad = None
        losses = [self._backward(batch, shares[n], n == len(batches) - 1) for n, batch in enumerate(batches)]
        return tg.stack([*losses, nn.utils.clip_grad_norm_(self._parameters, self._recipe.max_gradient_norm)])


def _shuffled(items: Sequence[int], seed: int) -> list[int]:
    with _seeded(seed):
        return [items[place] for place in tg.randperm(len(items), device="cpu").tolist()]


class Training(Iterator[Progress]):
    """What `train` gives. Each item taken runs one step, and `step` counts those that are done.

    `held_out` is how many of the corpus's tokens or examples are never trained on.
    """

    def __init__(
        self,
        model: Decoder,
        corpus: Corpus | Examples,
        recipe: Recipe,
        validation: Corpus | Examples | None = None,
    ) -> None:
        self.model, self.corpus, self.recipe, self.step = model, corpus, recipe, 0
        self._device = model.device
        self._restarted = 0  # the step after which AdamW's means were begun again, if they were
        self._context = context = recipe.context or model.config.context
        if context > model.config.context:
            raise TrainingError(f"a context of {context} is more than the model's {model.config.context}")
        self._source = self._measured_source = source_of(corpus, context)
        self._measured: Sequence[int] = ()
        self._measured_tokens: float = math.inf
        if isinstance(corpus, Corpus):
            self._split_text(validation is not None)
        else:
            self._split_examples(corpus, validation is not None)
        if validation is not None:
            self._measured_source = source_of(validation, context)
            self._measured = self._measured_source.items()
            if not self._measured:
                raise TextError("the text to validate on is too short: it has no token to predict")
        self._parameters = {name: p for name, p in model.named_parameters() if p.requires_grad}
        if narrow := [p.dtype for p in self._parameters.values() if p.element_size() < 4]:
            raise TrainingError(
                f"{narrow[0]} weights would round their updates away; train float32 ones, or adapters"
            )
        is_quantized = any(isinstance(module, nn.QuantizedLinear) for module in model.modules())
        if is_quantized and all(parameter.requires_grad for parameter in model.parameters()):
            raise TrainingError("quantized matrices cannot be trained; add adapters, or load the model whole")
        self._optimizer = _optimizer(list(self._parameters.values()), recipe)
        self._loss, self._ranks = Loss(model, recipe.recompute), _Ranks()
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
        # Examples have other shapes at every step.
        is_replayed = self._device.type == "cuda" and self._ranks.count == 1 and isinstance(corpus, Corpus)
        self._compute_gradients = tg.replay(compute) if is_replayed else compute

    @staticmethod
    def longest_context(tokens: int) -> int:
        """The longest context for which a text of that many tokens has a held-out window."""
        return tokens // _TOKENS_PER_HELD_OUT - 1

    def _split_text(self, has_validation: bool) -> None:
        """Holds out its end. `_trained` and `_measured` are where the windows may start."""
        length, context, recipe = len(self.corpus), self._context, self.recipe
        needed = (context + 1) * (1 if has_validation else _TOKENS_PER_HELD_OUT)
        if length < needed:
            raise TextError(
                f"the text is too short: it has {length} tokens, and a context of {context} needs {needed}"
            )
        self.held_out = length // _TOKENS_PER_HELD_OUT
        if has_validation:
            self.held_out = 0
        elif recipe.holds_out_tenth:
            self._measured_tokens = recipe.validation_tokens
        else:
            self.held_out = max(min(self.held_out - 1, recipe.validation_tokens) // context, 1) * context + 1
        self._trained: Sequence[int] = range(length - self.held_out - context)
        self._measured = range(length - self.held_out, length - context, context)

    def _split_examples(self, examples: Examples, has_validation: bool) -> None:
        """Holds out the same ones whatever the seed, from all over the file. Of fewer than ten it can spare none."""
        if not examples:
            raise TextError("there is no example to learn from")
        order = _shuffled(range(len(examples)), 0)
        tenth = order[: 0 if has_validation else len(order) // _TOKENS_PER_HELD_OUT]
        totals = itertools.accumulate(examples.lengths[number] for number in tenth)
        self.held_out = max(
            sum(total <= self.recipe.validation_tokens for total in totals), min(len(tenth), 1)
        )
        self._trained, self._measured = order[self.held_out :], order[: self.held_out] or order
        self._pass: tuple[int, list[int]] = -1, []  # the seed of the current pass over them, and its order

    def _drawn(self) -> list[int]:
        """This step's windows or examples. Each example comes once in a pass, and each pass has a new order."""
        count, choices = self.recipe.accumulate * self.recipe.batch, len(self._trained)
        if isinstance(self.corpus, Corpus):
            with _seeded(self._seed + self.step):
                return list(tg.randint(choices, (count,), device="cpu").tolist())
        drawn = []
        for taken in range(self.step * count, (self.step + 1) * count):
            if self._pass[0] != (seed := self._seed + taken // choices):
                self._pass = seed, _shuffled(self._trained, seed)
            drawn.append(self._pass[1][taken % choices])
        return drawn

    def _fill_gradients(self, items: Sequence[int]) -> tuple[float, float]:
        """Gives the mean loss on these and its gradients' norm. This is the step's one wait for a GPU."""
        source, groups = self._source, self._ranks.batches(items, self.recipe.batch)
        batches, targets = (
            [source.batch(group, self._device) for group in groups],
            sum(map(source.targets, items)),
        )
        shares = [len(batch.targets) / targets for batch in batches]
        with _seeded(self._seed + self.step + (self._ranks.own + 1) * _SEEDS_PER_RANK), tg.enable_grad():
            *losses, norm = self._compute_gradients(batches, shares).tolist()
        return self._ranks.sum(sum(share * loss for share, loss in zip(shares, losses, strict=True))), norm

    def __next__(self) -> Progress:
        recipe, step = self.recipe, self.step + 1
        if step > recipe.steps:
            raise StopIteration
        if not self.model.training:
            self.model.train()
        start, rate = time.perf_counter(), recipe.rate_at(step)
        if self._restarted:  # new means make large steps, so the rate warms up again
            rate *= min((step - self._restarted) / max(recipe.warmup_steps, 1), 1)
        items = self._drawn()
        with _at_precision(recipe.precision):
            loss, norm = self._fill_gradients(items)
        if not math.isfinite(loss + norm):
            raise TrainingError(
                f"step {step} gave a loss of {loss:g} and a gradient norm of {norm:g}; lower the learning rate"
            )
        for group in self._optimizer.param_groups:
            group["lr"] = rate
        self._optimizer.step()
        self.step = step
        speed = sum(map(self._source.tokens, items)) / (time.perf_counter() - start)
        is_measured = step % recipe.validate_every == 0 or step == recipe.steps
        val_loss = self.validation_loss() if is_measured else None
        return Progress(
            step=step, train_loss=loss, val_loss=val_loss, learning_rate=rate, tokens_per_second=speed
        )

    def validation_loss(self, tokens: int | None = None) -> float:
        """The mean loss on about that many held-out tokens, or on the recipe's. One that is not finite is an error."""
        source, items = self._measured_source, self._measured
        items = items[
            :: max(math.ceil(sum(map(source.tokens, items)) / (tokens or self._measured_tokens)), 1)
        ]
        total = summed_loss(self._loss, source, self._ranks.batches(items, self.recipe.batch))
        loss = self._ranks.sum(total) / sum(map(source.targets, items))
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
            **({"restarted": self._restarted} if self._restarted else {}),
        }

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Goes on from where `state_dict` was taken, to the same bits.

        Given only the "step" and the "weights", it begins AdamW's means again, with a new warm-up.
        """
        if state["weights"].keys() != self._parameters.keys():
            raise ValueError("load_state_dict: the state is that of a run that trains other parameters")
        for name in state.keys() & {"step", "seed", "restarted"}:
            if not 0 <= operator.index(state[name]) <= (1 << 62 if name == "seed" else state["step"]):
                raise ValueError(f"load_state_dict: the state's {name} cannot be {state[name]}")
        self.model.load_state_dict(state["weights"], strict=False)
        if "optimizer" in state:
            self._optimizer.load_state_dict(state["optimizer"])
        self.step, self._seed = state["step"], state.get("seed", self._seed)
        self._restarted = state.get("restarted", 0) if "optimizer" in state else self.step


def train(model: Decoder, ids: Data, recipe: Recipe, *, validation: Data | None = None) -> Training:
    """Trains the parameters that require a gradient on a sequence of token ids, or on the answers of `Examples`.

    The last tenth of a sequence is held out, or up to a tenth of the examples. With `validation` nothing is, and
    all of that is measured instead. The steps run on the model's device, so move the model first. In a process group,
    every rank calls it with the same ids and recipe, and the ranks divide each step's windows or examples.
    """
    return Training(
        model, stored(ids, model), recipe, None if validation is None else stored(validation, model)
    )
