"""Adapters as a folder in peft's format."""

import math
import os
from pathlib import Path

from tapegrad import Var

from .. import _files, _hub, _saved, _weights
from .._decoder import QUANTIZATIONS, Decoder
from .._files import ADAPTER_CONFIG_FILE, ADAPTER_WEIGHTS_FILE, CONFIG_FILE, WEIGHTS_FILE, ModelError
from .._hub import Origin
from ..families import _families
from ..families._common import check_fixed
from . import _lora

_PREFIX = "base_model.model."
# These are in the weights' metadata, since peft warns of a key in the config that it does not know.
_BASE_KEY, _QUANTIZE_KEY = "tapegrad-base", "tapegrad-quantize"
# Options with the only values that are implemented. The other starts change the base model's weights too.
_FIXED_OPTIONS = {
    "peft_type": ("LORA",),
    "bias": ("none",),
    "task_type": ("CAUSAL_LM", None),
    "init_lora_weights": (True, False, "gaussian", "eva", "orthogonal"),
}
# These are followed, or are told by the tensors' names, or matter only in training. Any other option must be off.
_KNOWN_OPTIONS = {
    *_FIXED_OPTIONS,
    *("base_model_name_or_path", "revision", "r", "lora_alpha", "use_rslora"),
    *("target_modules", "exclude_modules", "layers_to_transform", "layers_pattern", "fan_in_fan_out"),
    *("auto_mapping", "inference_mode", "peft_version", "lora_dropout", "eva_config", "runtime_config"),
    *("megatron_core", "qalora_group_size", "ensure_weight_tying", "merge_weights"),
}


def _tensors(model: Decoder) -> dict[str, Var]:
    return {
        f"{_PREFIX}{adapter.place.name}.lora_{letter}.weight": factor
        for adapter in _lora.adapters(model)
        for letter, factor in (("A", adapter.a), ("B", adapter.b))
    }


def _tokenizer_files(origin: Origin, target: Path) -> dict[str, bytes]:
    """All of them, unless the folder is the base's or has a tokenizer that someone else put there."""
    written = {path.name for path in _saved.saved_files(target)}
    others = [name for name in _files.small_names(target) if Path(name).name not in written]
    has_own = any(map(_files.is_of_tokenizer, others)) or (target / CONFIG_FILE).exists()
    names = origin.adapter_files if has_own else filter(_files.is_of_tokenizer, origin.files)
    return {name: origin.files[name].data for name in names}


def save_adapter(model: Decoder, folder: str | os.PathLike[str]) -> None:
    """Writes the model's LoRA adapters and its tokenizer, for `from_pretrained` or peft to put on the same base model.

    It records the base's commit, the checksum of its weights, and how it was quantized. A folder that holds another
    model is refused.
    """
    adapters, origin, target = _lora.adapters(model), model.origin, Path(folder)
    if not adapters:
        raise ValueError("save_adapter: the model has no adapters; add_lora adds them")
    if (target / CONFIG_FILE).exists() and not (
        origin and origin.folder.exists() and target.samefile(origin.folder)
    ):
        for path in sorted(target.glob("*model*")):
            if path.name.startswith((WEIGHTS_FILE, "pytorch_model.bin")):
                raise _saved.occupied(
                    target, f"a model ({path.name}), which would be taken for the adapter's base"
                )
    names = [adapter.place.name for adapter in adapters]
    endings = sorted({name.rpartition(".")[2] for name in names})
    config = {
        "peft_type": "LORA",
        "task_type": "CAUSAL_LM",
        "base_model_name_or_path": origin and origin.name,
        **({"revision": origin.commit} if origin and origin.commit else {}),
        "r": adapters[0].rank,
        "lora_alpha": adapters[0].alpha,
        "lora_dropout": 0.0,
        "target_modules": endings if len(_lora.matching(model, endings)) == len(names) else names,
        "fan_in_fan_out": adapters[0].place.is_transposed,
        "bias": "none",
        "inference_mode": True,
    }
    files = _tokenizer_files(origin, target) if origin else {}
    files[ADAPTER_CONFIG_FILE] = _files.encoded(config)
    metadata = {_BASE_KEY: origin.checksum} if origin and origin.checksum else {}
    # A reader of version 1 would put the adapter on weights that are not rounded.
    metadata |= (
        {"tapegrad-adapter": "2", _QUANTIZE_KEY: model.quantize}
        if model.quantize
        else {"tapegrad-adapter": "1"}
    )
    _saved.write(target, "tapegrad-adapter", files, _tensors(model), metadata=metadata)


def base_of(adapter: Origin) -> tuple[str, str | None]:
    """The name and the revision of the model that it belongs on. What cannot be used is refused before that is fetched."""
    file = adapter.files[ADAPTER_CONFIG_FILE]
    config = file.json()
    with _files.loading(file.path):
        check_fixed(config, _FIXED_OPTIONS)
        for name, value in config.items():
            if value and name not in _KNOWN_OPTIONS:
                raise ValueError(
                    f"{name} = {value!r} is not implemented; remove it if it cannot change the logits"
                )
        for name, kind in (("r", int), ("lora_alpha", int | float)):
            if not (isinstance(config[name], kind) and 0 < config[name] < math.inf):
                raise ValueError(
                    f"{name} must be a positive {'integer' if name == 'r' else 'number'}, not {config[name]!r}"
                )
        if not config.get("base_model_name_or_path"):
            raise ValueError("its base_model_name_or_path names no model")
        return str(config["base_model_name_or_path"]), config.get("revision")


def _check_base(adapter: Origin, weights: Path, base: Origin) -> None:
    recorded = _weights.read_metadata(weights).get(_BASE_KEY)
    is_beside = base.folder == adapter.folder
    if recorded is not None and recorded != base.checksum:
        advice = (
            "move the adapter to a folder of its own"
            if is_beside
            else "name those in base_model_name_or_path"
        )
        raise ModelError(
            f"the adapter in {adapter.folder} was trained on other weights than those now in {base.name}; {advice}"
        )
    is_of_another = is_beside and Path(base_of(adapter)[0]) != adapter.folder.resolve()
    if recorded is None and is_of_another and base.folder / WEIGHTS_FILE in _saved.saved_files(base.folder):
        raise ModelError(
            f"{adapter.folder} holds both an adapter and a model that may have it merged in; move one to another folder"
        )


def _weights_of(adapter: Origin) -> Path:
    found = _hub.fetch(adapter, [ADAPTER_WEIGHTS_FILE]) or _hub.fetch(adapter, ["adapter_model.bin"])
    return found[0] if found else adapter.folder / ADAPTER_WEIGHTS_FILE


def quantization_of(adapter: Origin) -> str | None:
    """That of the base on which it was trained."""
    path = _weights_of(adapter)
    recorded = _weights.read_metadata(path).get(_QUANTIZE_KEY)
    if recorded not in (None, *QUANTIZATIONS):
        raise ModelError(
            f"cannot load {path}: its base was quantized to {recorded}; upgrade tapegrad to read it"
        )
    return recorded


def load_adapter(model: Decoder, adapter: Origin, base: Origin) -> None:
    path = _weights_of(adapter)
    # The file says which matrices have adapters, however the config spelled them.
    start = _families.family_of(model.config).prefix
    stored = _weights.renamed(
        _weights.open_file(path),
        lambda name: _PREFIX + start + name.removeprefix(_PREFIX).removeprefix(start),
    )
    _check_base(adapter, path, base)
    places = [place for place in _lora.adaptable(model) if f"{_PREFIX}{place.name}.lora_A.weight" in stored]
    if not stored:
        raise ModelError(f"cannot load {path}: it holds no tensors")
    file = adapter.files[ADAPTER_CONFIG_FILE]
    config = file.json()
    with _files.loading(file.path):
        rank, alpha = config["r"], config["lora_alpha"] * 1.0
        for name, tensor in stored.items():  # before memory is taken for a rank that may be wrong
            if name.endswith(".lora_A.weight") and tensor.shape[:1] != (rank,):
                raise ValueError(f"size mismatch for {name}: {tensor.shape} stored, and r = {rank}")
        _lora.attach(model, places, rank, alpha * math.sqrt(rank) if config.get("use_rslora") else alpha)
    _weights.fill(adapter.folder, stored, _tensors(model))
