"""What a step or a measurement reads: windows of a long text, or whole examples, and the loss on them."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import tapegrad as tg
from tapegrad import Var, nn
from tapegrad.nn import functional as F
from tapegrad.utils.checkpoint import checkpoint

from .._decoder import Decoder
from .._files import ModelError
from ..text._corpus import Corpus, Examples
from ..text._text import TextError

_LOGITS_AT_ONCE = 1 << 23  # when activations are recomputed
_LOGITS_IN_A_MEASUREMENT = 1 << 25
_TOKENS_AT_ONCE = 512  # in `evaluate`


class Batch(NamedTuple):
    """`ids` (rows, length) are read, and `targets` follow the positions that `places` lists, or all of them.

    With `lengths` there is one row, of sequences end to end. So nothing is padded, and no work is wasted.
    """

    ids: Var
    targets: Var
    places: Var | None = None
    lengths: tuple[int, ...] | None = None


def _packed(sequences: Sequence[tuple[Var, Var]], device: tg.device) -> Batch:
    """Each sequence is its ids, and which of them to predict."""
    places = tg.cat([is_target[1:] for _, is_target in sequences]).nonzero()[:, 0]
    ids, following = (tg.cat([ids[part] for ids, _ in sequences]) for part in (slice(-1), slice(1, None)))
    lengths = tuple(len(ids) - 1 for ids, _ in sequences)
    return Batch(ids[None].to(device), following[places].to(device), places.to(device), lengths)


class Windows:
    """A text. An item is the start of a window, which the text's end may cut short."""

    def __init__(self, corpus: Corpus, context: int) -> None:
        self._corpus, self._context = corpus, context

    def items(self) -> Sequence[int]:
        """Those that predict every token but the first, once."""
        return range(0, len(self._corpus) - 1, self._context)

    def tokens(self, start: int) -> int:
        return min(self._context, len(self._corpus) - 1 - start)

    targets = tokens

    def batch(self, starts: Sequence[int], device: tg.device) -> Batch:
        if self.tokens(max(starts)) < self._context:
            rows = [self._corpus.windows([start], self.tokens(start) + 1)[0] for start in starts]
            return _packed([(row, tg.ones_like(row, dtype=tg.bool)) for row in rows], device)
        windows = self._corpus.windows(starts, self._context + 1).to(device)
        return Batch(windows[:, :-1], windows[:, 1:].flatten())


class Packs:
    """Examples. An item is the number of one."""

    def __init__(self, examples: Examples) -> None:
        self._examples = examples

    def items(self) -> Sequence[int]:
        return range(len(self._examples))

    def tokens(self, number: int) -> int:
        return self._examples.lengths[number] - 1

    def targets(self, number: int) -> int:
        return self._examples.answer_lengths[number]

    def batch(self, numbers: Sequence[int], device: tg.device) -> Batch:
        return _packed([self._examples[number] for number in numbers], device)


Source = Windows | Packs
Data = Var | Corpus | Examples


def stored(data: Data, model: Decoder) -> Corpus | Examples:
    return Corpus([data.cpu().numpy()], model.config.vocabulary_size) if isinstance(data, Var) else data


def source_of(data: Corpus | Examples, context: int) -> Source:
    if isinstance(data, Corpus):
        return Windows(data, context)
    if (longest := max(data.lengths, default=0)) > context:
        raise TextError(f"an example has {longest} tokens, which is more than the context of {context}")
    return Packs(data)


class Loss(nn.Module):
    """The mean loss on a batch's targets. Only they get logits."""

    def __init__(self, model: Decoder, recompute: bool) -> None:
        super().__init__()
        self.model, self.recompute = model, recompute

    def _of_features(self, features: Var, targets: Var) -> Var:
        return F.cross_entropy(self.model.logits(features), targets)

    def forward(self, batch: Batch) -> Var:
        features = self.model.features(batch.ids, recompute=self.recompute, lengths=batch.lengths).flatten(
            0, 1
        )
        features, targets = features if batch.places is None else features[batch.places], batch.targets
        if tg.is_grad_enabled() and not self.recompute:
            return self._of_features(features, targets)
        # With a large vocabulary the logits outweigh all that the blocks keep.
        logits = _LOGITS_AT_ONCE if self.recompute else _LOGITS_IN_A_MEASUREMENT
        rows = math.ceil(logits / self.model.config.vocabulary_size)
        parts = zip(features.split(rows), targets.split(rows), strict=True)
        return tg.stack(
            [checkpoint(self._of_features, x, y) * (len(y) / len(targets)) for x, y in parts]
        ).sum()


def summed_loss(loss: Loss, source: Source, groups: Sequence[Sequence[int]]) -> float:
    """Over all the targets of these groups of items, each of which is one batch."""
    device = loss.model.device
    loss.eval()
    with tg.no_grad():
        means = [loss(source.batch(group, device)) for group in groups]
    return sum(
        float(mean) * sum(map(source.targets, group)) for mean, group in zip(means, groups, strict=True)
    )


class Evaluation(NamedTuple):
    """The mean loss on so many predicted tokens."""

    loss: float
    tokens: int

    @property
    def perplexity(self) -> float:
        """e to the power of the loss."""
        return float(tg.tensor(self.loss, dtype=tg.float64, device="cpu").exp())


def _filled(source: Source, tokens: int) -> Iterator[list[int]]:
    """All the items, in groups of about that many tokens."""
    ends = itertools.accumulate(map(source.tokens, source.items()))
    for _, group in itertools.groupby(
        zip(source.items(), ends, strict=True), lambda pair: (pair[1] - 1) // tokens
    ):
        yield [item for item, _ in group]


def evaluate(model: Decoder, data: Data, context: int | None = None) -> Evaluation:
    """The loss on the answers of examples, or on all of a text's tokens but the first, with the model in eval mode.

    A text is read in consecutive windows of `context` tokens, or of as many as the model takes.
    """
    context = model.config.context if context is None else context
    if not 1 <= context <= model.config.context:
        raise ModelError(f"the context must be from 1 to the model's {model.config.context}, not {context}")
    source = source_of(stored(data, model), context)
    count = sum(map(source.targets, source.items()))
    if count == 0:
        raise TextError("the text is too short: it has no token to predict")
    total = summed_loss(Loss(model, False), source, list(_filled(source, _TOKENS_AT_ONCE)))
    return Evaluation(total / count, count)
