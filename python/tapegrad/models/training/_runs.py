"""A character-level model as a folder: config.json and model.safetensors."""

import dataclasses
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .. import _files, _quantized, _saved
from .._config import DecoderConfig, RopeScaling
from .._decoder import Decoder
from .._files import CONFIG_FILE
from ..text._tokenizers import CharacterTokenizer
from . import _lora

FORMAT = "tapegrad-run"
# The other options are written only where they are not the default.
_ALWAYS_WRITTEN = ("vocabulary_size", "context", "width", "layers", "heads", "block", "dropout")


def write(folder: Path, model: Decoder, files: Mapping[str, bytes]) -> None:
    tensors = {
        name: tensor for name, tensor in _quantized.float_tensors(model).items() if ".update." not in name
    }
    changes = {f"{path}.weight": update.matrix for path, update in _lora.updates(model).items()}
    _saved.write(folder, FORMAT, files, tensors, _quantized.with_matrices(model, changes))


def save_run(
    folder: str | os.PathLike[str],
    model: Decoder,
    tokenizer: CharacterTokenizer,
    *,
    notes: dict[str, Any] | None = None,
) -> None:
    """Writes the model and its vocabulary into a folder, replacing any that is there. `notes` go into the config."""
    options = {
        name: value
        for name, value in dataclasses.asdict(model.config).items()
        if name in _ALWAYS_WRITTEN or value != getattr(DecoderConfig, name)
    }
    config = {
        "format": FORMAT,
        "format_version": _files.VERSIONS[FORMAT],
        "model": options,
        "characters": tokenizer.characters,
        "notes": notes or {},
    }
    write(Path(folder), model, {CONFIG_FILE: _files.encoded(config)})


def is_run(stored: Mapping[str, Any]) -> bool:
    return stored.get("format") == FORMAT


def parse_config(stored: Mapping[str, Any]) -> tuple[DecoderConfig, CharacterTokenizer]:
    if not is_run(stored):
        raise ValueError("it was not written by tapegrad train")
    _files.check_version(FORMAT, stored["format_version"])
    options = dict(stored["model"])
    if options.get("rope_scaling") is not None:
        options["rope_scaling"] = RopeScaling(**options["rope_scaling"])
    config, tokenizer = DecoderConfig(**options), CharacterTokenizer(stored["characters"])
    if tokenizer.characters != stored["characters"] or len(tokenizer) != config.vocabulary_size:
        raise ValueError(f"its characters are not {config.vocabulary_size} distinct ones in order")
    return config, tokenizer
