"""GPT-2."""

from typing import Any

from .._config import DecoderConfig
from ._common import Family, Place, Published, activation


def _read(published: Published) -> DecoderConfig:
    def size(name: str, alias: str, default: int) -> Any:
        return published.get(alias, published.get(name, default))

    return DecoderConfig(
        block="gpt",
        vocabulary_size=published.get("vocab_size", 50257),
        context=size("n_positions", "max_position_embeddings", 1024),
        width=size("n_embd", "hidden_size", 768),
        layers=size("n_layer", "num_hidden_layers", 12),
        heads=size("n_head", "num_attention_heads", 12),
        feed_forward_width=published.get("n_inner"),
        activation=activation(published, "activation_function", "gelu_new"),
        norm_epsilon=published.get("layer_norm_epsilon", 1e-5),
        tied_head=bool(published.get("tie_word_embeddings", True)),
    )


def _block_places(config: DecoderConfig) -> list[Place]:
    return [
        Place("ln_1", "attention_norm"),
        Place("attn.c_attn", "attention.qkv", is_transposed=True),
        Place("attn.c_proj", "attention.out", is_transposed=True),
        Place("ln_2", "feed_forward_norm"),
        Place("mlp.c_fc", "feed_forward.up", is_transposed=True),
        Place("mlp.c_proj", "feed_forward.down", is_transposed=True),
    ]


FAMILY = Family(
    block="gpt",
    architectures=["GPT2LMHeadModel", "GPT2Model"],
    read=_read,
    prefix="transformer.",
    modules={"tokens": "wte", "positions": "wpe", "blocks": "h", "norm": "ln_f"},
    block_places=_block_places,
    usual_targets=["c_attn"],
)
