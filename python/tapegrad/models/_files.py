"""The names of the files in a model's folder, and reading the small ones."""

import contextlib
import json
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import tapegrad as tg

CONFIG_FILE, WEIGHTS_FILE = "config.json", "model.safetensors"
ADAPTER_CONFIG_FILE, ADAPTER_WEIGHTS_FILE = "adapter_config.json", "adapter_model.safetensors"
GENERATION_FILE, CHAT_TEMPLATE_FILE = "generation_config.json", "chat_template.jinja"
TOKENIZER_FILES = (
    "tokenizer.json",
    "tokenizer_config.json",
    "tokenizer.model",
    "vocab.json",
    "merges.txt",
    "added_tokens.json",
    "special_tokens_map.json",
    CHAT_TEMPLATE_FILE,
    GENERATION_FILE,
)
SMALL_FILES = (CONFIG_FILE, ADAPTER_CONFIG_FILE, *TOKENIZER_FILES, "additional_chat_templates/*.jinja")
# What tapegrad wrote says so in its metadata, under one of these keys, with its version. These are the newest.
VERSIONS = {"tapegrad-run": 1, "tapegrad-model": 1, "tapegrad-adapter": 2}


class ModelError(ValueError):
    """A model cannot be loaded or used."""


@contextlib.contextmanager
def loading(path: Path) -> Iterator[None]:
    """Whatever goes wrong inside is this file's fault, and becomes a ModelError that names it."""
    try:
        yield
    except (ModelError, tg.OutOfMemoryError):
        raise
    except OSError as error:
        raise ModelError(f"cannot read {path}: {error.strerror or error}") from error
    except KeyError as error:
        raise ModelError(f"cannot load {path}: it lacks {error}") from error
    except (ValueError, TypeError, AttributeError, RuntimeError, EOFError, OverflowError) as error:
        raise ModelError(f"cannot load {path}: {error}") from error


@dataclass(frozen=True)
class SmallFile:
    """A file as it was when it was read."""

    path: Path
    data: bytes = field(repr=False)

    @staticmethod
    def read(path: Path) -> "SmallFile":
        with loading(path):
            return SmallFile(path, path.read_bytes())

    def text(self) -> str:
        with loading(self.path):
            return self.data.decode(json.detect_encoding(self.data))

    def json(self) -> dict[str, Any]:
        with loading(self.path):
            stored = json.loads(self.data)
            if not isinstance(stored, dict):
                raise ValueError("it does not hold a JSON object")
            return stored


Files = Mapping[str, SmallFile]  # by their names within a folder


def small_names(folder: Path) -> list[str]:
    """Those of the configs and tokenizer files that the folder holds."""
    names = [name for name in SMALL_FILES if "*" not in name and os.path.lexists(folder / name)]
    return names + sorted(path.relative_to(folder).as_posix() for path in folder.glob(SMALL_FILES[-1]))


def read_small(folder: Path) -> dict[str, SmallFile]:
    return {name: SmallFile.read(folder / name) for name in small_names(folder)}


def is_of_tokenizer(name: str) -> bool:
    return name not in (CONFIG_FILE, ADAPTER_CONFIG_FILE)


def settings(files: Files, name: str) -> dict[str, Any]:
    """What a JSON file says, if it is there."""
    return files[name].json() if name in files else {}


def encoded(value: Mapping[str, Any]) -> bytes:
    return (json.dumps(value, indent=2) + "\n").encode()


def check_version(kind: str, version: object) -> None:
    if str(version) not in map(str, range(1, VERSIONS[kind] + 1)):
        raise ValueError(f"it has format version {version}; upgrade tapegrad to read it")
