"""Drawing tokens from a decoder."""

from collections.abc import Iterator, Sequence

import tapegrad as tg

from ._decoder import Decoder


@tg.no_grad()
def generate(
    model: Decoder, prompt: Sequence[int], count: int, *, temperature: float = 1.0, top_k: int | None = None
) -> Iterator[int]:
    """Continues the prompt by `count` tokens, with the model in eval mode.

    A temperature of 0 always takes the likeliest token. `top_k` draws among that many likeliest alone.
    """
    if not prompt or not temperature >= 0 or (top_k is not None and top_k < 1):
        raise ValueError("generate: needs a prompt, a temperature of at least 0, and a top_k of at least 1")
    model.eval()
    ids = list(prompt)
    for _ in range(count):
        logits = model(tg.tensor([ids[-model.config.context :]]))[0, -1].double()
        scores, tokens = logits.topk(min(top_k or len(logits), len(logits)))
        rank = 0 if temperature == 0 else ((scores - scores[0]) / temperature).exp().multinomial(1)
        ids.append(int(tokens[rank]))
        yield ids[-1]
