"""Writing a model or an adapter into a folder, so that what was saved last is what loads."""

import contextlib
import errno
import json
import os
from collections.abc import Mapping
from pathlib import Path

from tapegrad import Var
from tapegrad.serialization import write_atomically

from . import _files, _weights
from ._files import (
    ADAPTER_CONFIG_FILE,
    ADAPTER_WEIGHTS_FILE,
    CONFIG_FILE,
    WEIGHTS_FILE,
    ModelError,
    SmallFile,
)

_FILES_KEY = "tapegrad-files"  # a JSON list of the files that were written with these weights
_CONFIGS = {WEIGHTS_FILE: CONFIG_FILE, ADAPTER_WEIGHTS_FILE: ADAPTER_CONFIG_FILE}


def _companions(weights: Path) -> list[str]:
    """The files that tapegrad wrote with these weights; none if it did not write them."""
    with contextlib.suppress(ModelError), _files.loading(weights):
        metadata = _weights.read_metadata(weights)
        if _FILES_KEY in metadata:
            return [str(name) for name in json.loads(metadata[_FILES_KEY])]
        if metadata.keys() & _files.VERSIONS.keys():  # without the list, as in the first release
            present = _files.small_names(weights.parent) if "tapegrad-model" in metadata else []
            return [_CONFIGS[weights.name], *filter(_files.TOKENIZER_FILES.__contains__, present)]
    return []


def saved_files(folder: str | os.PathLike[str]) -> list[Path]:
    """The files there that `save_run`, `save_pretrained` or `save_adapter` wrote, with weights after their configs."""
    path, found = Path(folder), []
    present = _files.small_names(path)
    for weights in _CONFIGS:
        if companions := _companions(path / weights):
            found += [*(path / name for name in present if name in companions), path / weights]
    return found


def check_saved(folder: str | os.PathLike[str]) -> None:
    """Raises ModelError unless the folder holds a saved model or adapter, whole and undamaged. It builds no model."""
    paths = [Path(folder, name) for name in _CONFIGS]
    weights = next(filter(Path.exists, paths), None)
    if weights is None:
        raise ModelError(f"{folder} has no {' or '.join(_CONFIGS)}")
    for tensor in _weights.open_file(weights).values():
        tensor.read()
    for name in _companions(weights):
        SmallFile.read(weights.parent / name)


def occupied(folder: Path, by: str) -> FileExistsError:
    return FileExistsError(
        errno.EEXIST, f"the folder already holds {by}; remove that, or choose another", str(folder)
    )


def _is_of_same_model(old: SmallFile, new: bytes) -> bool:
    if old.path.name == CONFIG_FILE:
        return old.data == new
    return bool(old.json().get("base_model_name_or_path") == json.loads(new)["base_model_name_or_path"])


def write(
    folder: Path,
    kind: str,
    files: Mapping[str, bytes],
    tensors: Mapping[str, Var],
    changes: _weights.Changes | None = None,
    metadata: Mapping[str, str] | None = None,
) -> None:
    """Writes weights of this kind and the files that go with them, and removes those of the weights that it replaces."""
    weights = folder / (ADAPTER_WEIGHTS_FILE if kind == "tapegrad-adapter" else WEIGHTS_FILE)
    config, present, replaced = _CONFIGS[weights.name], _files.small_names(folder), _companions(weights)
    if config == CONFIG_FILE and ADAPTER_CONFIG_FILE in present:
        raise occupied(folder, f"an adapter ({ADAPTER_CONFIG_FILE}), which would be added to this model")
    left = [name for name in present if name not in files and _files.is_of_tokenizer(name)]
    foreign = [name for name in left if name not in replaced]
    is_risky = foreign and kind != "tapegrad-run" and config in present  # a run's vocabulary is in its config
    if is_risky and not _is_of_same_model(SmallFile.read(folder / config), files[config]):
        raise occupied(folder, f"another model's {foreign[0]}, which would be taken for this one's")
    notes = {kind: str(_files.VERSIONS[kind]), _FILES_KEY: json.dumps(sorted(files)), **(metadata or {})}
    # The small files wait on the disk for the weights, so a disk that fills leaves the old model whole.
    with contextlib.ExitStack() as waiting:
        for name in sorted(files, key=lambda name: name != config):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            file = waiting.enter_context(write_atomically(folder / name))
            file.write(files[name])
            file.flush()
        _weights.write(waiting.enter_context(write_atomically(weights)), tensors, changes or {}, notes)
    for name in set(left) - set(foreign):
        (folder / name).unlink()
