"""A trained model as a folder: config.json and model.safetensors."""

import dataclasses
import json
import os
from pathlib import Path
from typing import Any

import safetensors.numpy

import tapegrad as tg

from ._decoder import Decoder, DecoderConfig
from ._text import CharacterTokenizer

FORMAT = "tapegrad-run"
FORMAT_VERSION = 1
CONFIG_FILE = "config.json"
WEIGHTS_FILE = "model.safetensors"


class RunError(ValueError):
    """A folder does not hold a run that can be loaded."""


def _write_whole(path: Path, data: bytes) -> None:
    """Readers see the old file or the new one, never a part."""
    partial = path.with_name(f".{path.name}.partial")
    try:
        with partial.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def save_run(
    folder: str | os.PathLike[str],
    model: Decoder,
    tokenizer: CharacterTokenizer,
    *,
    notes: dict[str, Any] | None = None,
) -> None:
    """Writes the model and its vocabulary into a folder, replacing any that is there. `notes` go into the config."""
    arrays = {name: tensor.contiguous().numpy() for name, tensor in model.state_dict().items()}
    config = {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "model": dataclasses.asdict(model.config),
        "characters": tokenizer.characters,
        "notes": notes or {},
    }
    Path(folder).mkdir(parents=True, exist_ok=True)
    # One key, since safetensors writes several in an order that changes from run to run.
    _write_whole(Path(folder, WEIGHTS_FILE), safetensors.numpy.save(arrays, {FORMAT: str(FORMAT_VERSION)}))
    _write_whole(Path(folder, CONFIG_FILE), (json.dumps(config, indent=2) + "\n").encode())


def _read_config(path: Path) -> tuple[DecoderConfig, CharacterTokenizer]:
    stored = json.loads(path.read_bytes())
    if not isinstance(stored, dict) or stored.get("format") != FORMAT:
        raise ValueError("it was not written by tapegrad train")
    if stored["format_version"] != FORMAT_VERSION:
        raise ValueError(f"it has format version {stored['format_version']!r}; upgrade tapegrad to read it")
    config, tokenizer = DecoderConfig(**stored["model"]), CharacterTokenizer(stored["characters"])
    if tokenizer.characters != stored["characters"] or len(tokenizer) != config.vocabulary_size:
        raise ValueError(f"its characters are not {config.vocabulary_size} distinct ones in order")
    return config, tokenizer


def load_run(folder: str | os.PathLike[str]) -> tuple[Decoder, CharacterTokenizer]:
    """What `save_run` wrote, with the model in eval mode."""
    path = Path(folder, CONFIG_FILE)
    try:
        config, tokenizer = _read_config(path)
        path = Path(folder, WEIGHTS_FILE)
        state = {
            name: tg.from_numpy(array) for name, array in safetensors.numpy.load(path.read_bytes()).items()
        }
        random_state = tg.get_rng_state()
        model = Decoder(config)
        tg.set_rng_state(random_state)
        model.load_state_dict(state)
    except OSError as error:
        raise RunError(f"cannot read {path}: {error.strerror}") from error
    except KeyError as error:
        raise RunError(f"cannot load {path}: it lacks {error}") from error
    except (ValueError, TypeError, RuntimeError, safetensors.SafetensorError) as error:
        raise RunError(f"cannot load {path}: {error}") from error
    return model.eval(), tokenizer
