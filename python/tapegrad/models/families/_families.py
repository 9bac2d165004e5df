"""How the published GPT-2 and Llama models spell a decoder's config and the names of its weights."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from .._config import DecoderConfig, RopeScaling

Published = Mapping[str, Any]

HEAD = "lm_head"
# Masks and frequencies, which older files store and the config decides.
DERIVED_TENSORS = (".attn.bias", ".attn.masked_bias", "rotary_emb.inv_freq")

_ACTIVATIONS = {
    **dict.fromkeys(["gelu_new", "gelu_fast", "gelu_pytorch_tanh", "gelu_python_tanh"], "gelu_tanh"),
    **dict.fromkeys(["gelu", "gelu_python"], "gelu"),
    **dict.fromkeys(["silu", "swish"], "silu"),
    "relu": "relu",
}
# Options that would change the logits, with the only values that are implemented.
_FIXED_OPTIONS: dict[str, tuple[Any, ...]] = {
    "add_cross_attention": (False, None),
    "is_causal": (True, None),
    "is_encoder_decoder": (False, None),
    "partial_rotary_factor": (1, None),
    "pruned_heads": ({}, None),
    "quantization_config": (None,),
    "rope_interleaved": (False, None),
    "scale_attn_by_inverse_layer_idx": (False, None),
    "scale_attn_weights": (True,),
    "sliding_window": (None,),
    "attention_chunk_size": (None,),
    "per_layer_config": ({}, None),
}
_ROPE_OPTIONS = {
    "default": (),
    "linear": ("factor",),
    "llama3": ("factor", "original_max_position_embeddings", "low_freq_factor", "high_freq_factor"),
}


def not_implemented(option: str, value: object, choices: object = ()) -> ValueError:
    offer = f"; tapegrad has {', '.join(choices)}" if isinstance(choices, dict | list) else ""
    return ValueError(f"{option} = {value!r} is not implemented{offer}")


def check_fixed(published: Published, options: Mapping[str, tuple[Any, ...]]) -> None:
    for option, allowed in options.items():
        if option in published and published[option] not in allowed:
            raise not_implemented(option, published[option])


def _activation(published: Published, option: str, default: str) -> str:
    name = published.get(option, default)
    if name not in _ACTIVATIONS:
        raise not_implemented(option, name, _ACTIVATIONS)
    return _ACTIVATIONS[name]


def _llama_positions(published: Published) -> Any:
    return published.get("max_position_embeddings", 2048)


def _rope(published: Published) -> dict[str, Any]:
    """Older configs have rope_theta beside rope_scaling, and newer ones have both in rope_parameters."""
    option = "rope_scaling" if published.get("rope_scaling") else "rope_parameters"
    settings = dict(published.get(option) or {})
    kind = settings.pop("rope_type", settings.pop("type", "default"))
    if kind not in _ROPE_OPTIONS:
        raise not_implemented(f"{option}: rope_type", kind, _ROPE_OPTIONS)
    check_fixed(settings, _FIXED_OPTIONS)
    for name in sorted(settings.keys() - {"rope_theta", *_FIXED_OPTIONS, *_ROPE_OPTIONS["llama3"]}):
        raise not_implemented(f"{option}: {name}", settings[name])
    original = "original_max_position_embeddings"  # beside the settings, it comes before the one among them
    settings[original] = published.get(original) or settings.get(original) or _llama_positions(published)
    fields = ("factor", "original_context", "low_turns", "high_turns")
    scaling = {field: settings[name] for field, name in zip(fields, _ROPE_OPTIONS[kind], strict=False)}
    return {
        "rope_base": settings.get("rope_theta", published.get("rope_theta", 10000.0)),
        "rope_scaling": RopeScaling(**scaling) if scaling else None,
    }


def _gpt2_config(published: Published) -> DecoderConfig:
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
        activation=_activation(published, "activation_function", "gelu_new"),
        norm_epsilon=published.get("layer_norm_epsilon", 1e-5),
        tied_head=bool(published.get("tie_word_embeddings", True)),
    )


def _llama_config(published: Published) -> DecoderConfig:
    context, rope = _llama_positions(published), _rope(published)
    if (scaling := rope["rope_scaling"]) and scaling.original_context is None and type(context) is int:
        context = max(
            context, int(context * scaling.factor)
        )  # with linear scaling, it is the length before it
    return DecoderConfig(
        block="llama",
        vocabulary_size=published.get("vocab_size", 32000),
        context=context,
        width=published.get("hidden_size", 4096),
        layers=published.get("num_hidden_layers", 32),
        heads=published.get("num_attention_heads", 32),
        key_value_heads=published.get("num_key_value_heads"),
        head_width=published.get("head_dim"),
        feed_forward_width=published.get("intermediate_size", 11008),
        activation=_activation(published, "hidden_act", "silu"),
        attention_bias=bool(published.get("attention_bias")),
        feed_forward_bias=bool(published.get("mlp_bias")),
        norm_epsilon=published.get("rms_norm_eps", 1e-6),
        tied_head=bool(published.get("tie_word_embeddings", False)),
        **rope,
    )


_READERS = {"gpt2": _gpt2_config, "llama": _llama_config}
# The first of each has a head.
ARCHITECTURES = {
    "gpt2": ["GPT2LMHeadModel", "GPT2Model"],
    "llama": ["LlamaForCausalLM", "LlamaModel", "LLaMAForCausalLM"],
}


def decoder_config(published: Published) -> DecoderConfig:
    """What a published config.json describes. Its dropout rates are settings of training, and are left out."""
    family, named = published.get("model_type"), published.get("architectures") or []
    if family is None:
        raise ValueError("it names no model_type, and was not written by tapegrad train")
    if family not in _READERS:
        raise not_implemented(f"{named[0]}, with model_type" if named else "model_type", family, _READERS)
    for architecture in named:
        if architecture not in ARCHITECTURES[family]:
            raise not_implemented("architectures", architecture, ARCHITECTURES[family][:2])
    check_fixed(published, _FIXED_OPTIONS)
    for kind in published.get("layer_types") or ():
        if kind != "full_attention":
            raise not_implemented("layer_types", kind)
    return _READERS[family](published)


class Place(NamedTuple):
    """A published module, and the rows of the decoder's module that stand for it."""

    name: str
    path: str
    rows: slice = slice(None)
    is_transposed: bool = False  # GPT-2 stores its matrices as (inputs, outputs)


def prefix(config: DecoderConfig) -> str:
    """What the names of all weights but the head's start with, unless the model was saved without its head."""
    return "model." if config.is_llama else "transformer."


def _block_places(config: DecoderConfig) -> list[Place]:
    if not config.is_llama:
        return [
            Place("ln_1", "attention_norm"),
            Place("attn.c_attn", "attention.qkv", is_transposed=True),
            Place("attn.c_proj", "attention.out", is_transposed=True),
            Place("ln_2", "feed_forward_norm"),
            Place("mlp.c_fc", "feed_forward.up", is_transposed=True),
            Place("mlp.c_proj", "feed_forward.down", is_transposed=True),
        ]
    first_key = config.heads * config.head_size
    first_value = first_key + config.head_groups * config.head_size
    return [
        Place("input_layernorm", "attention_norm"),
        Place("self_attn.q_proj", "attention.qkv", slice(first_key)),
        Place("self_attn.k_proj", "attention.qkv", slice(first_key, first_value)),
        Place("self_attn.v_proj", "attention.qkv", slice(first_value, None)),
        Place("self_attn.o_proj", "attention.out"),
        Place("post_attention_layernorm", "feed_forward_norm"),
        Place("mlp.gate_proj", "feed_forward.gate"),
        Place("mlp.up_proj", "feed_forward.up"),
        Place("mlp.down_proj", "feed_forward.down"),
    ]


def places(config: DecoderConfig) -> Iterator[Place]:
    """Every module that has weights, starting with the token embedding."""
    start = prefix(config)
    tokens, layers, norm = ("embed_tokens", "layers", "norm") if config.is_llama else ("wte", "h", "ln_f")
    yield Place(start + tokens, "tokens")
    if not config.is_llama:
        yield Place(start + "wpe", "positions")
    for layer in range(config.layers):
        for place in _block_places(config):
            yield place._replace(
                name=f"{start}{layers}.{layer}.{place.name}", path=f"blocks.{layer}.{place.path}"
            )
    yield Place(start + norm, "norm")
    if not config.tied_head:
        yield Place(HEAD, "head")
