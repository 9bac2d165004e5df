"""Llama, which the later families differ from in a few fields."""

import dataclasses
from typing import Any

from .._config import DecoderConfig, choices
from ._common import Family, Place, Published, activation, rope_context, rope_options


def read(published: Published, **fields: Any) -> DecoderConfig:
    """`fields` are those in which another family differs."""
    context, rope = rope_context(published), rope_options(published)
    if (scaling := rope["rope_scaling"]) and scaling.original_context is None and type(context) is int:
        # With linear scaling, the config gives the length before it.
        context = max(context, int(context * scaling.factor))
    config = DecoderConfig(
        block="llama",
        vocabulary_size=published.get("vocab_size", 32000),
        context=context,
        width=published.get("hidden_size", 4096),
        layers=published.get("num_hidden_layers", 32),
        heads=published.get("num_attention_heads", 32),
        key_value_heads=published.get("num_key_value_heads"),
        head_width=published.get("head_dim"),
        feed_forward_width=published.get("intermediate_size", 11008),
        activation=activation(published, "hidden_act", "silu"),
        attention_bias=bool(published.get("attention_bias")),
        feed_forward_bias=bool(published.get("mlp_bias")),
        norm_epsilon=published.get("rms_norm_eps", 1e-6),
        tied_head=bool(published.get("tie_word_embeddings", False)),
        **rope,
    )
    return dataclasses.replace(config, **fields)


def _block_places(config: DecoderConfig) -> list[Place]:
    first_key = config.heads * config.head_size
    first_value = first_key + config.head_groups * config.head_size
    return [
        Place("input_layernorm", "attention_norm"),
        Place("self_attn.q_proj", "attention.qkv", slice(first_key)),
        Place("self_attn.k_proj", "attention.qkv", slice(first_key, first_value)),
        Place("self_attn.v_proj", "attention.qkv", slice(first_value, None)),
        Place("self_attn.o_proj", "attention.out"),
        Place("post_attention_layernorm", "feed_forward_norm"),
        *([Place("mlp.gate_proj", "feed_forward.gate")] if choices(config).gated else []),
        Place("mlp.up_proj", "feed_forward.up"),
        Place("mlp.down_proj", "feed_forward.down"),
    ]


FAMILY = Family(
    block="llama",
    architectures=["LlamaForCausalLM", "LlamaModel", "LLaMAForCausalLM"],
    read=read,
    prefix="model.",
    modules={"tokens": "embed_tokens", "blocks": "layers", "norm": "norm"},
    block_places=_block_places,
    usual_targets=["q_proj", "v_proj"],
)
