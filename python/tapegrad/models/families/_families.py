"""The families by `model_type`, and what each says of a decoder's config and the names of its weights."""

import dataclasses
from collections.abc import Iterator

from .._config import DecoderConfig, choices
from . import _gpt2, _llama, _mistral, _qwen2, _qwen3
from ._common import FIXED_OPTIONS, Family, Place, Published, check_fixed, not_implemented

FAMILIES = {
    "gpt2": _gpt2.FAMILY,
    "llama": _llama.FAMILY,
    "mistral": _mistral.FAMILY,
    "qwen2": _qwen2.FAMILY,
    "qwen3": _qwen3.FAMILY,
}

HEAD = "lm_head"
# Masks and frequencies, which older files store and the config decides.
DERIVED_TENSORS = (".attn.bias", ".attn.masked_bias", "rotary_emb.inv_freq")


def decoder_config(published: Published) -> DecoderConfig:
    """What a published config.json describes. Its dropout rates are settings of training, and are left out."""
    family, named = published.get("model_type"), published.get("architectures") or []
    if family is None:
        raise ValueError("it names no model_type, and was not written by tapegrad train")
    if family not in FAMILIES:
        raise not_implemented(f"{named[0]}, with model_type" if named else "model_type", family, FAMILIES)
    for architecture in named:
        if architecture not in FAMILIES[family].architectures:
            raise not_implemented("architectures", architecture, FAMILIES[family].architectures[:2])
    check_fixed(published, FIXED_OPTIONS)
    if not FAMILIES[family].has_windows:
        check_fixed(published, {"sliding_window": (None,)})
    config = dataclasses.replace(FAMILIES[family].read(published), family=family)
    kinds = ["full_attention", *(["sliding_attention"] if config.sliding_window else [])]
    for kind in published.get("layer_types") or ():
        if kind not in kinds:
            raise not_implemented("layer_types", kind)
    return config


def family_of(config: DecoderConfig) -> Family:
    """Its own, or else the first that names the weights of its block."""
    if config.family is not None:
        return FAMILIES[config.family]
    return next(family for family in FAMILIES.values() if family.block == config.block)


def places(config: DecoderConfig) -> Iterator[Place]:
    """Every module that has weights and a name in the family, starting with the token embedding."""
    family = family_of(config)
    names = {path: family.prefix + name for path, name in family.modules.items()}
    yield Place(names["tokens"], "tokens")
    if "positions" in names and choices(config).positions == "learned":
        yield Place(names["positions"], "positions")
    for layer in range(config.layers):
        for place in family.block_places(config):
            yield place._replace(
                name=f"{names['blocks']}.{layer}.{place.name}", path=f"blocks.{layer}.{place.path}"
            )
    yield Place(names["norm"], "norm")
    if not config.tied_head:
        yield Place(HEAD, "head")
