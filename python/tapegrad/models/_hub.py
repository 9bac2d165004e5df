"""Finding a model's files: in a folder, or on the Hugging Face hub."""

import importlib
import os
import re
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType

from ._decoder import Origin
from ._files import CONFIG_FILE, ModelError

_HUB_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?", re.ASCII)
_QUIET_SECONDS = 2


def import_extra(name: str, purpose: str) -> ModuleType:
    try:
        return importlib.import_module(name)
    except ImportError as error:
        raise ImportError(
            f"{purpose} needs the package {name}: pip install huggingface_hub 'tokenizers<1'", name=name
        ) from error


def _is_hub_name(source: str | os.PathLike[str]) -> bool:
    return (
        isinstance(source, str)
        and bool(_HUB_NAME.fullmatch(source))
        and not os.path.exists(source.split("/")[0])
    )


def _download(name: str, patterns: Sequence[str]) -> Path:
    hub = import_extra("huggingface_hub", f"{name} is not a folder, and looking for it on the hub")

    class LateBar(importlib.import_module("huggingface_hub.utils").tqdm):  # type: ignore[misc]
        """Shows nothing for files that are in the cache."""

        def __init__(self, *args: object, **options: object) -> None:
            super().__init__(*args, **options | {"delay": _QUIET_SECONDS})

    try:
        return Path(hub.snapshot_download(name, allow_patterns=list(patterns), tqdm_class=LateBar))
    except Exception as error:  # each version of the client raises those of another HTTP library
        # Without a network the cache may lack only files that can be done without.
        if cached := getattr(error, "snapshot_path", None):
            return Path(cached)
        reason = " ".join(str(error).split()) or type(error).__name__
        raise ModelError(
            f"cannot read {name}/{CONFIG_FILE}: there is no such folder, and the hub did not give it: {reason}"
        ) from error


def locate(source: str | os.PathLike[str], patterns: Sequence[str]) -> Origin:
    """The folder of that name, or else the hub's cache, once it has the model's files that match the patterns."""
    if _is_hub_name(source):
        return Origin(str(source), _download(str(source), patterns))
    folder = Path(source).expanduser()
    if folder.is_file():
        raise ModelError(f"{folder} is a file; name the folder that holds the model")
    return Origin(str(folder.resolve()), folder)
