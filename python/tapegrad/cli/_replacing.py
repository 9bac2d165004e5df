"""Which files in a folder are a run's, and putting another run in their place."""

import contextlib
import shutil
from collections.abc import Iterator
from pathlib import Path

from tapegrad import models

CHECKPOINT_FILE = "checkpoint.safetensors"
METRICS_FILE = "metrics.jsonl"
PLOT_FILE = "loss.png"
MERGED_FOLDER = "merged"
NEXT_FOLDER = ".tapegrad-next"  # where a run starts that is to replace another
_MODEL_FILES = ("config.json", "model.safetensors", "adapter_config.json", "adapter_model.safetensors")


def _has_mark(path: Path, mark: bytes) -> bool:
    """Whether the mark is near the file's start."""
    with contextlib.suppress(OSError), path.open("rb") as file:
        return mark in file.read(512)
    return False


def _left_of_model(folder: Path) -> list[Path]:
    """The files of a run's model whose weights are gone, or too damaged to list them."""
    weights = [folder / name for name in _MODEL_FILES if name.endswith(".safetensors")]
    if any(_has_mark(path, b'"data_offsets"') and not _has_mark(path, b'"tapegrad-') for path in weights):
        return []  # someone has put other weights there
    config = folder / "config.json"
    is_published = config.exists() and not _has_mark(config, b'"tapegrad-run"')
    has_tokenizer = is_published or (folder / "adapter_config.json").exists()
    return [folder / name for name in (*_MODEL_FILES, *(models.TOKENIZER_FILES if has_tokenizer else ()))]


def files_of_run(folder: Path) -> list[Path]:
    """Each config comes before its weights, so that what is left while they are removed is a whole model or none."""
    has_metrics = _has_mark(folder / METRICS_FILE, b'"format_version"')
    has_checkpoint = _has_mark(folder / CHECKPOINT_FILE, b'"tapegrad.version"')
    found = []
    for place in (folder, folder / MERGED_FOLDER):
        found += models.saved_files(place) or (
            _left_of_model(place) if has_metrics and has_checkpoint else []
        )
    if has_metrics or has_checkpoint:
        found += [folder / name for name in (PLOT_FILE, METRICS_FILE, CHECKPOINT_FILE)]
    return list(filter(Path.exists, found))


def files_in_the_way(folder: Path, *, has_tokenizer: bool, merges: bool) -> Iterator[Path]:
    """Those that a run would replace, or that would change what its model is when it is loaded."""
    names = [*_MODEL_FILES, *(models.TOKENIZER_FILES if has_tokenizer else ())]
    names += [f"{MERGED_FOLDER}/{name}" for name in names if merges]
    return filter(Path.exists, (folder / name for name in (*names, METRICS_FILE, PLOT_FILE, CHECKPOINT_FILE)))


def promote(folder: Path) -> None:
    """Replaces the folder's run by the one in NEXT_FOLDER, if that has saved, and otherwise discards that one.

    If this is cut short, the next call finishes it. The metrics move first, so while they wait, all that the folder
    holds is the old run's. The checkpoint moves last.
    """
    source = folder / NEXT_FOLDER
    if (source / CHECKPOINT_FILE).exists():
        files = [path for path in source.rglob("*") if path.is_file() and not path.name.startswith(".")]
        targets = {path: folder / path.relative_to(source) for path in files}
        if (source / METRICS_FILE).exists():
            for path, target in targets.items():
                with contextlib.suppress(OSError):
                    shutil.copymode(target, path)
            for path in files_of_run(folder):
                path.unlink()
            with contextlib.suppress(OSError):
                (folder / MERGED_FOLDER).rmdir()
        turns = {METRICS_FILE: -1, "config.json": 1, "adapter_config.json": 1, CHECKPOINT_FILE: 2}
        for path in sorted(files, key=lambda path: turns.get(path.name, 0)):
            targets[path].parent.mkdir(parents=True, exist_ok=True)
            shutil.move(path, targets[path])
    if source.exists():
        shutil.rmtree(source)
