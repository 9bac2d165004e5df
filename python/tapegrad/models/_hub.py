"""Finding a model's files: in a folder, or on the Hugging Face hub."""

import glob
import importlib
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from types import ModuleType
from typing import Any

from ._files import (
    CHAT_TEMPLATE_FILE,
    CONFIG_FILE,
    GENERATION_FILE,
    SMALL_FILES,
    Files,
    ModelError,
    SmallFile,
    read_small,
    settings,
)

_HUB_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?", re.ASCII)
_COMMIT = re.compile("[0-9a-f]{40}")
_QUIET_SECONDS = 2


@dataclass(frozen=True)
class Origin:
    """Where a model was loaded from: the name that finds it again, and the folder that holds its files.

    `commit` is the hub's, and `checksum` that of the weights. `files` are the configs and the tokenizer as they were at
    the time, and `adapter_files` those among them that an adapter brought.
    """

    name: str
    folder: Path
    commit: str | None = None
    checksum: str | None = None
    files: Files = field(default_factory=dict, repr=False, compare=False)
    adapter_files: tuple[str, ...] = ()

    def generation_settings(self) -> dict[str, Any]:
        """What its generation_config.json says, if it has one."""
        return settings(self.files, GENERATION_FILE)

    def with_chat_template(self, source: str) -> "Origin":
        """The same, with this template for `load_tokenizer` to find and for the saves to write."""
        file = SmallFile(self.folder / CHAT_TEMPLATE_FILE, source.encode())
        return replace(self, files={**self.files, CHAT_TEMPLATE_FILE: file})


def config_of(origin: Origin) -> SmallFile:
    return origin.files.get(CONFIG_FILE) or SmallFile.read(origin.folder / CONFIG_FILE)


def import_extra(name: str, purpose: str) -> ModuleType:
    try:
        return importlib.import_module(name)
    except ImportError as error:
        raise ImportError(
            f"{purpose} needs the package {name}: pip install huggingface_hub 'tokenizers<1' jinja2",
            name=name,
        ) from error


def _is_hub_name(source: str | os.PathLike[str]) -> bool:
    return isinstance(source, str) and bool(_HUB_NAME.fullmatch(source)) and not os.path.lexists(source)


def _download(name: str, revision: str | None, patterns: Sequence[str]) -> Path:
    hub = import_extra("huggingface_hub", f"{name} is not a folder, and looking for it on the hub")

    class LateBar(importlib.import_module("huggingface_hub.utils").tqdm):  # type: ignore[misc]
        """Shows nothing for files that are in the cache."""

        def __init__(self, *args: object, **options: object) -> None:
            super().__init__(*args, **options | {"delay": _QUIET_SECONDS})

    try:
        return Path(
            hub.snapshot_download(name, revision=revision, allow_patterns=list(patterns), tqdm_class=LateBar)
        )
    except Exception as error:  # each version of the client raises those of another HTTP library
        # Without a network the cache may lack only files that can be done without.
        if cached := getattr(error, "snapshot_path", None):
            return Path(cached)
        reason = " ".join(str(error).split()) or type(error).__name__
        wanted = f"its revision {revision}" if revision else "it"
        raise ModelError(
            f"cannot read {name}/{CONFIG_FILE}: there is no such folder, and the hub did not give {wanted}: {reason}"
        ) from error


def locate(source: str | os.PathLike[str], revision: str | None = None) -> Origin:
    """The folder of that name, or else the hub's cache once it has the model's small files."""
    if _is_hub_name(source):
        folder = _download(str(source), revision, SMALL_FILES)
        commit = folder.name if _COMMIT.fullmatch(folder.name) else revision
        return Origin(str(source), folder, commit, files=read_small(folder))
    folder = Path(source).expanduser()
    if folder.is_file():
        raise ModelError(f"{folder} is a file; name the folder that holds the model")
    return Origin(str(folder.resolve()), folder, files=read_small(folder))


def fetch(origin: Origin, names: Sequence[str]) -> list[Path]:
    """Those of these files that the model has. They come from the same commit, whatever was uploaded since."""
    if not os.path.isabs(origin.name):
        _download(origin.name, origin.commit, [glob.escape(name) for name in names])
    return [origin.folder / name for name in names if (origin.folder / name).exists()]
