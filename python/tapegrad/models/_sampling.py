"""Drawing tokens from a decoder."""

import math
from collections.abc import Collection, Iterator, Sequence

import tapegrad as tg
from tapegrad import Var

from ._cache import KVCache
from ._decoder import Decoder
from ._files import ModelError

# Dropping a token from a full context moves all the others, which then have to be read again. A context
# longer than this drops a quarter at once, so that it happens seldom.
_SLIDING_CONTEXT = 256
_FIRST_NUCLEUS = 64


def _nucleus(weights: Var, top_p: float) -> tuple[Var, Var]:
    """The fewest largest weights that hold `top_p` of the total, and their places. It sorts no more than it must."""
    needed, size = top_p * float(weights.sum()), _FIRST_NUCLEUS
    while True:
        largest, places = weights.topk(min(size, len(weights)))
        count = int((largest.cumsum(0) < needed).sum()) + 1
        if count <= size or size >= len(weights):
            return largest[:count], places[:count]
        size *= 8


def _repeats(ids: list[int], size: int) -> list[int]:
    """The tokens that would complete a run of `size` that has come before."""
    ending = ids[len(ids) - size + 1 :]
    return [ids[end] for end in range(size - 1, len(ids)) if ids[end - size + 1 : end] == ending]


def _penalized(logits: Var, ids: list[int], penalty: float, banned: Collection[int]) -> Var:
    if penalty != 1:
        seen = tg.tensor(sorted(set(ids)), device="cpu")
        logits[seen] = tg.where(logits[seen] < 0, logits[seen] * penalty, logits[seen] / penalty)
    if known := {token for token in banned if 0 <= token < len(logits)}:
        if len(known) == len(logits):
            raise ModelError("every token is suppressed, or would repeat what came before")
        logits[tg.tensor(sorted(known), device="cpu")] = -math.inf
    return logits


def _draw(logits: Var, temperature: float, top_k: int | None, top_p: float, min_p: float) -> int:
    best = float(logits.amax())
    if not math.isfinite(best):
        raise ModelError(
            f"the model gave a logit of {best}, so its weights are damaged or overflow their dtype"
        )
    if temperature == 0:
        return int(logits.argmax())
    tokens = None
    if top_k is not None and top_k < len(logits):
        logits, tokens = logits.topk(top_k)
    weights = ((logits.double() - best) / temperature).exp()
    if top_p < 1:
        weights, places = _nucleus(weights, top_p)
        tokens = places if tokens is None else tokens[places]
    if min_p > 0:
        weights = weights * (weights >= min_p)  # the likeliest has a weight of 1
    # The first place whose running total passes a uniform share of the whole.
    totals = weights.cumsum(0)
    choice = int((totals[:-1] <= totals[-1] * tg.rand((), dtype=tg.float64, device="cpu")).sum())
    return choice if tokens is None else int(tokens[choice])


@tg.no_grad()
def generate(
    model: Decoder,
    prompt: Sequence[int],
    count: int,
    *,
    temperature: float = 1.0,
    top_k: int | None = None,
    top_p: float = 1.0,
    end_tokens: Collection[int] = (),
    min_p: float = 0.0,
    repetition_penalty: float = 1.0,
    no_repeat_ngram_size: int = 0,
    suppress_tokens: Collection[int] = (),
    cache: KVCache | None = None,
) -> Iterator[int]:
    """Continues the prompt by `count` tokens, with the model in eval mode. It stops before any of `end_tokens`.

    A temperature of 0 always takes the likeliest token. `top_k` draws among that many likeliest alone, and `top_p`
    among the fewest of those that hold that share of their probability. `min_p` leaves out those below that share of
    the likeliest's. `repetition_penalty` divides the logit of each token that has come before, or multiplies a negative
    one. No run of `no_repeat_ngram_size` tokens comes twice, and none of `suppress_tokens` comes at all. The model sees
    the latest tokens that fit its context. Give several calls on one model the same `cache`, and each reads only the
    part of its prompt that differs from the text of the call before.
    """
    if len(prompt) == 0 or not temperature >= 0 or (top_k is not None and top_k < 1) or not 0 < top_p <= 1:
        raise ValueError(
            "generate: needs a prompt, a temperature of at least 0, a top_k of at least 1, and a top_p in (0, 1]"
        )
    if not (0 <= min_p <= 1 and 0 < repetition_penalty < math.inf and no_repeat_ngram_size >= 0):
        raise ValueError(
            "generate: needs a min_p in [0, 1], a positive repetition_penalty, and a no_repeat_ngram_size of at least 0"
        )
    model.eval()
    context = model.config.context
    kept = context if context <= _SLIDING_CONTEXT else context * 3 // 4
    history = [int(token) for token in prompt]
    ids, cache = history[-context:], KVCache() if cache is None else cache
    cache._rewind(ids[:-1])
    for _ in range(count):
        if len(ids) > context:
            ids = ids[-kept:]
            cache._rewind([])
        unread = ids[len(cache) :]
        features = model.features(tg.tensor([unread], device=model.device), cache, only_last=len(unread) > 1)
        cache._ids += unread
        # Drawn on the host: one wait for each token, and the same random numbers on every device.
        logits = model.logits(features[:, -1])[0].cpu()
        banned = [
            *suppress_tokens,
            *(_repeats(history, no_repeat_ngram_size) if no_repeat_ngram_size else ()),
        ]
        token = _draw(
            _penalized(logits, history, repetition_penalty, banned), temperature, top_k, top_p, min_p
        )
        if token in end_tokens:
            return
        ids.append(token)
        history.append(token)
        yield token
