"""Qwen3: Llama, with a norm on each head's queries and keys."""

from .._config import DecoderConfig
from . import _llama, _qwen2
from ._common import Place, Published


def _read(published: Published) -> DecoderConfig:
    complete = {**_qwen2.USUAL, "head_dim": 128, **published}
    return _llama.read(complete, query_key_norm=True, feed_forward_bias=False, **_qwen2.windows(published))


def _block_places(config: DecoderConfig) -> list[Place]:
    return [
        *_llama.FAMILY.block_places(config),
        Place("self_attn.q_norm", "attention.query_norm"),
        Place("self_attn.k_norm", "attention.key_norm"),
    ]


FAMILY = _qwen2.FAMILY._replace(
    architectures=["Qwen3ForCausalLM", "Qwen3Model"], read=_read, block_places=_block_places
)
