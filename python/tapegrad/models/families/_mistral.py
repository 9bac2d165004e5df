"""Mistral: Llama, with attention over a sliding window."""

from .._config import DecoderConfig
from . import _llama
from ._common import Published, window_options

_USUAL = {"intermediate_size": 14336, "num_key_value_heads": 8, "max_position_embeddings": 131072}


def _read(published: Published) -> DecoderConfig:
    windows = window_options(published, published.get("sliding_window", 4096))
    return _llama.read({**_USUAL, **published}, attention_bias=False, feed_forward_bias=False, **windows)


FAMILY = _llama.FAMILY._replace(
    architectures=["MistralForCausalLM", "MistralModel"], read=_read, has_windows=True
)
