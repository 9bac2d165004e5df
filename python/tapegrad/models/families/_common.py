"""What a family is, and the parts of a published config that families spell alike."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from .._config import DecoderConfig, RopeScaling

Published = Mapping[str, Any]

_ACTIVATIONS = {
    **dict.fromkeys(["gelu_new", "gelu_fast", "gelu_pytorch_tanh", "gelu_python_tanh"], "gelu_tanh"),
    **dict.fromkeys(["gelu", "gelu_python"], "gelu"),
    **dict.fromkeys(["silu", "swish"], "silu"),
    "relu": "relu",
}
# Options that would change the logits, with the only values that are implemented.
FIXED_OPTIONS: dict[str, tuple[Any, ...]] = {
    "add_cross_attention": (False, None),
    "is_causal": (True, None),
    "is_encoder_decoder": (False, None),
    "partial_rotary_factor": (1, None),
    "pruned_heads": ({}, None),
    "quantization_config": (None,),
    "rope_interleaved": (False, None),
    "scale_attn_by_inverse_layer_idx": (False, None),
    "scale_attn_weights": (True,),
    "attention_chunk_size": (None,),
    "per_layer_config": ({}, None),
}
_MOST_LAYERS = 100_000  # they are listed before any weights can show that the number is wrong
_ROPE_OPTIONS = {
    "default": (),
    "linear": ("factor",),
    "llama3": ("factor", "original_max_position_embeddings", "low_freq_factor", "high_freq_factor"),
}


class Place(NamedTuple):
    """A published module, and the rows of the decoder's module that stand for it."""

    name: str
    path: str
    rows: slice = slice(None)
    is_transposed: bool = False  # GPT-2 stores its matrices as (inputs, outputs)


class Family(NamedTuple):
    """How published models of one `model_type` spell a decoder."""

    block: str  # the decoders whose weights it names
    architectures: list[str]  # the first has a head
    read: Callable[[Published], DecoderConfig]
    prefix: str  # of all weights but the head's, unless the model was saved without its head
    modules: dict[str, str]  # the published names of the decoder's own children
    block_places: Callable[[DecoderConfig], list[Place]]
    usual_targets: list[str]  # for adapters
    has_windows: bool = False  # whether it reads `sliding_window`


def not_implemented(option: str, value: object, choices: object = ()) -> ValueError:
    offer = f"; tapegrad has {', '.join(choices)}" if isinstance(choices, dict | list) else ""
    return ValueError(f"{option} = {value!r} is not implemented{offer}")


def check_fixed(published: Published, options: Mapping[str, tuple[Any, ...]]) -> None:
    for option, allowed in options.items():
        if option in published and published[option] not in allowed:
            raise not_implemented(option, published[option])


def activation(published: Published, option: str, default: str) -> str:
    name = published.get(option, default)
    if name not in _ACTIVATIONS:
        raise not_implemented(option, name, _ACTIVATIONS)
    return _ACTIVATIONS[name]


def window_options(published: Published, window: Any, first_sliding: int = 0) -> dict[str, Any]:
    """The layers from `first_sliding` on have the window, unless `layer_types` says which."""
    kinds, layers = published.get("layer_types"), published.get("num_hidden_layers", 32)
    if kinds and len(kinds) != layers:
        raise ValueError(f"layer_types has {len(kinds)} entries for {layers} layers")
    if window is None:
        return {}
    if layers > _MOST_LAYERS:
        raise ValueError(f"num_hidden_layers = {layers} is beyond the limit of {_MOST_LAYERS}")
    full = [n for n, kind in enumerate(kinds) if kind == "full_attention"] if kinds else range(first_sliding)
    return {"sliding_window": window, "full_attention_layers": tuple(full[:layers])}


def rope_context(published: Published) -> Any:
    return published.get("max_position_embeddings", 2048)


def rope_options(published: Published) -> dict[str, Any]:
    """Older configs have rope_theta beside rope_scaling, and newer ones have both in rope_parameters."""
    option = "rope_scaling" if published.get("rope_scaling") else "rope_parameters"
    settings = dict(published.get(option) or {})
    kind = settings.pop("rope_type", settings.pop("type", "default"))
    if kind not in _ROPE_OPTIONS:
        raise not_implemented(f"{option}: rope_type", kind, _ROPE_OPTIONS)
    check_fixed(settings, FIXED_OPTIONS)
    for name in sorted(settings.keys() - {"rope_theta", *FIXED_OPTIONS, *_ROPE_OPTIONS["llama3"]}):
        raise not_implemented(f"{option}: {name}", settings[name])
    original = "original_max_position_embeddings"  # beside the settings, it comes before the one among them
    settings[original] = published.get(original) or settings.get(original) or rope_context(published)
    fields = ("factor", "original_context", "low_turns", "high_turns")
    scaling = {field: settings[name] for field, name in zip(fields, _ROPE_OPTIONS[kind], strict=False)}
    return {
        "rope_base": settings.get("rope_theta", published.get("rope_theta", 10000.0)),
        "rope_scaling": RopeScaling(**scaling) if scaling else None,
    }
