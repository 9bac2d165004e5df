"""Adapters as a folder in peft's format."""

import math
import os
from pathlib import Path
from typing import Any

from tapegrad import Var

from . import _families, _files, _lora
from ._decoder import Decoder

CONFIG_FILE = "adapter_config.json"
WEIGHTS_FILES = ("adapter_model.safetensors", "adapter_model.bin")
_PREFIX = "base_model.model."
_OFF: tuple[Any, ...] = (None, False, {}, [])
# Options that would change the logits, with the only values that are implemented. The last of these starts
# change the base model's weights too.
_FIXED_OPTIONS = {
    "peft_type": ("LORA",),
    "bias": ("none",),
    "init_lora_weights": (True, False, "gaussian", "eva", "orthogonal"),
    **dict.fromkeys(["use_dora", "use_qalora", "lora_bias", "rank_pattern", "alpha_pattern"], _OFF),
    **dict.fromkeys(["modules_to_save", "layer_replication", "trainable_token_indices"], _OFF),
    **dict.fromkeys(["target_parameters", "alora_invocation_tokens", "arrow_config", "use_bdlora"], _OFF),
}


def _tensors(model: Decoder) -> dict[str, Var]:
    return {
        f"{_PREFIX}{adapter.place.name}.lora_{letter}.weight": factor
        for adapter in _lora.adapters(model)
        for letter, factor in (("A", adapter.a), ("B", adapter.b))
    }


def save_adapter(model: Decoder, folder: str | os.PathLike[str]) -> None:
    """Writes the model's LoRA adapters alone, for `from_pretrained` or peft to put on the same base model."""
    adapters = _lora.adapters(model)
    if not adapters:
        raise ValueError("save_adapter: the model has no adapters; add_lora adds them")
    names = [adapter.place.name for adapter in adapters]
    endings = sorted({name.rpartition(".")[2] for name in names})
    config = {
        "peft_type": "LORA",
        "task_type": "CAUSAL_LM",
        "base_model_name_or_path": model.origin and model.origin.name,
        "r": adapters[0].rank,
        "lora_alpha": adapters[0].alpha,
        "lora_dropout": 0.0,
        "target_modules": endings if len(_lora.matching(model, endings)) == len(names) else names,
        "fan_in_fan_out": adapters[0].place.is_transposed,
        "bias": "none",
        "inference_mode": True,
    }
    Path(folder).mkdir(parents=True, exist_ok=True)
    _files.write_weights(Path(folder, WEIGHTS_FILES[0]), "tapegrad-adapter", _tensors(model))
    _files.write_json(Path(folder, CONFIG_FILE), config)


def base_name(folder: Path) -> str:
    """The model that an adapter belongs on. An adapter that cannot be used is refused before that is fetched."""
    config = _files.read_json(folder / CONFIG_FILE)
    with _files.loading(folder / CONFIG_FILE):
        _families.check_fixed(config, _FIXED_OPTIONS)
        if not config.get("base_model_name_or_path"):
            raise ValueError("its base_model_name_or_path names no model")
        return str(config["base_model_name_or_path"])


def load_adapter(model: Decoder, folder: Path) -> None:
    config = _files.read_json(folder / CONFIG_FILE)
    paths = [folder / name for name in WEIGHTS_FILES]
    stored = _files.open_weights(next(filter(Path.exists, paths), paths[0]))
    # The file says which matrices have adapters, however the config spelled them.
    start = _families.prefix(model.config)
    stored = {
        _PREFIX + start + name.removeprefix(_PREFIX).removeprefix(start): tensor
        for name, tensor in stored.items()
    }
    places = [place for place in _lora.adaptable(model) if f"{_PREFIX}{place.name}.lora_A.weight" in stored]
    with _files.loading(folder / CONFIG_FILE):
        rank, alpha = config["r"], config["lora_alpha"] * 1.0
        _lora.attach(model, places, rank, alpha * math.sqrt(rank) if config.get("use_rslora") else alpha)
    _files.fill(folder, stored, _tensors(model))
