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


def _draw(logits: Var, temperature: float, top_k: int | None, top_p: float) -> int:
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
) -> Iterator[int]:
    """Continues the prompt by `count` tokens, with the model in eval mode. It stops before any of `end_tokens`.

    A temperature of 0 always takes the likeliest token. `top_k` draws among that many likeliest alone, and `top_p`
    among the fewest of those that hold that share of their probability. The model sees the latest tokens that fit
    its context.
    """
    if len(prompt) == 0 or not temperature >= 0 or (top_k is not None and top_k < 1) or not 0 < top_p <= 1:
        raise ValueError(
            "generate: needs a prompt, a temperature of at least 0, a top_k of at least 1, and a top_p in (0, 1]"
        )
    model.eval()
    context = model.config.context
    kept = context if context <= _SLIDING_CONTEXT else context * 3 // 4
    ids, cache = [int(token) for token in prompt[-context:]], KVCache()
    for _ in range(count):
        if len(ids) > context:
            ids, cache = ids[-kept:], KVCache()
        features = model.features(model.tokens.weight.new_tensor([ids[len(cache) :]], dtype=tg.int64), cache)
        # Drawn on the host: one wait for each token, and the same random numbers on every device.
        token = _draw(model.logits(features[:, -1])[0].cpu(), temperature, top_k, top_p)
        if token in end_tokens:
            return
        ids.append(token)
        yield token
