"""Qwen2 and Qwen2.5: Llama, with biases on the queries, keys and values."""

from typing import Any

from .._config import DecoderConfig
from . import _llama
from ._common import Published, window_options

USUAL = {
    "vocab_size": 151936,
    "intermediate_size": 22016,
    "num_key_value_heads": 32,
    "max_position_embeddings": 32768,
}


def windows(published: Published) -> dict[str, Any]:
    """The window is off unless a switch says otherwise, and then the first layers still see everything."""
    window = published.get("sliding_window", 4096) if published.get("use_sliding_window") else None
    return window_options(published, window, published.get("max_window_layers", 28))


def _read(published: Published) -> DecoderConfig:
    biases = {"attention_bias": True, "attention_output_bias": False, "feed_forward_bias": False}
    return _llama.read({**USUAL, **published}, **biases, **windows(published))


FAMILY = _llama.FAMILY._replace(
    architectures=["Qwen2ForCausalLM", "Qwen2Model"], read=_read, has_windows=True
)
