"""The folder that a run writes: its checkpoint, its metrics and its loss curve, beside the model."""

import argparse
import contextlib
import json
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import tapegrad as tg
from tapegrad import models

from ._flags import CommandError

CHECKPOINT_FILE = "checkpoint.safetensors"
METRICS_FILE = "metrics.jsonl"
PLOT_FILE = "loss.png"
MERGED_FOLDER = "merged"
FORMAT = "tapegrad-checkpoint"
FORMAT_VERSION = 1
METRICS_VERSION = 1
# Each config goes before its weights, so that what is left at any moment is a whole model or none.
_MODEL_FILES = ("config.json", "model.safetensors", *models.TOKENIZER_FILES)
_RUN_FILES = (
    *_MODEL_FILES,
    *(f"{MERGED_FOLDER}/{name}" for name in _MODEL_FILES),
    "adapter_config.json",
    "adapter_model.safetensors",
    METRICS_FILE,
    PLOT_FILE,
)

Row = dict[str, Any]


def _check_version(path: Path, version: object, known: int) -> None:
    if version != known:
        raise CommandError(f"{path} has format version {version}; upgrade tapegrad to read it")


def _on_host(state: Any) -> Any:
    """A folder does not say which device its run used, so that any can resume it."""
    if isinstance(state, dict):
        return {key: _on_host(value) for key, value in state.items()}
    return state.cpu() if isinstance(state, tg.Var) else state


class RunFolder:
    """A checkpoint holds the run's settings, its step and, between the first step and the last, the training state.

    It is the first file of a run and, at each save, the last to be replaced. Whatever is newer is written again.
    """

    def __init__(self, arguments: argparse.Namespace) -> None:
        self.path = Path(arguments.out)
        self.saved_step = 0
        self._resumes, self._overwrites = arguments.resume, arguments.overwrite
        self.checkpoint = self.path / CHECKPOINT_FILE
        self._settings: Mapping[str, Any] = {}

    def check(self) -> None:
        """Refuses at once what would be refused after the text has been read."""
        if self.path.exists() and not self.path.is_dir():
            raise CommandError(f"--out {self.path} is a file, not a folder")
        if self._overwrites or (self._resumes and self.checkpoint.exists()):
            return
        if self.checkpoint.exists():
            raise CommandError(
                f"{self.path} already holds a run; pass --resume or --overwrite, or choose another --out"
            )
        for name in filter(lambda name: (self.path / name).exists(), _RUN_FILES):
            raise CommandError(
                f"{self.path} already holds {name}, and no checkpoint to resume; choose another --out, or pass --overwrite"
            )

    def _read_checkpoint(self) -> dict[str, Any]:
        try:
            stored = tg.load(self.checkpoint)
        except (ValueError, RuntimeError, EOFError) as error:
            raise CommandError(error) from error
        if not isinstance(stored, dict) or stored.get("format") != FORMAT:
            raise CommandError(f"{self.checkpoint} is not the checkpoint of a run")
        _check_version(self.checkpoint, stored["format_version"], FORMAT_VERSION)
        return stored

    def _differences(self, stored: Mapping[str, Any]) -> list[str]:
        """Flags are named with their values. The other settings are checksums."""
        if stored["command"] != self._settings["command"]:
            return [f"tapegrad {stored['command']}"]
        return [
            f"{name} {stored.get(name)} (not {value})" if name.startswith("--") else f"another {name}"
            for name, value in self._settings.items()
            if stored.get(name) != value
        ]

    def open(self, settings: Mapping[str, Any]) -> int:
        """Resumes or starts the run with these settings, and gives the step to go on from."""
        self._settings = settings
        if self._resumes and self.checkpoint.exists():
            stored = self._read_checkpoint()
            differences = self._differences(stored["settings"])
            if differences and not self._overwrites:
                raise CommandError(
                    f"cannot resume {self.path}: it was started with {' and '.join(differences)}; "
                    "repeat its command, or pass --overwrite to start again"
                )
            if not differences and stored["step"] > 0:
                self.saved_step = int(stored["step"])
                self._write_rows([row for row in self.rows() if row["step"] <= self.saved_step])
                return self.saved_step
        self.path.mkdir(parents=True, exist_ok=True)
        self._write_checkpoint(0, None)
        for name in _RUN_FILES:
            (self.path / name).unlink(missing_ok=True)
        self._write_rows([])
        return 0

    def _write_checkpoint(self, step: int, training: Mapping[str, Any] | None) -> None:
        stored = {"format": FORMAT, "format_version": FORMAT_VERSION, "settings": dict(self._settings)}
        tg.save(stored | {"step": step, "training": training}, self.checkpoint)
        self.saved_step = step

    def save(self, training: models.Training) -> None:
        """A finished run drops its training state, which is three times the size of what it trained."""
        with self._appending() as metrics:
            os.fsync(metrics)
        is_finished = training.step == training.recipe.steps
        self._write_checkpoint(training.step, None if is_finished else _on_host(training.state_dict()))

    @contextlib.contextmanager
    def _appending(self) -> Iterator[Any]:
        try:
            with (self.path / METRICS_FILE).open("a") as file:
                yield file
        except OSError as error:
            raise OSError(error.errno, error.strerror, str(self.path / METRICS_FILE)) from error

    def add_row(self, row: Row) -> None:
        with self._appending() as metrics:
            version = {"format_version": METRICS_VERSION} if metrics.tell() == 0 else {}
            print(json.dumps(row | version), file=metrics)

    def rows(self) -> list[Row]:
        """The metrics, up to any row that was cut short."""
        rows: list[Row] = []
        with (
            contextlib.suppress(FileNotFoundError, ValueError),
            (self.path / METRICS_FILE).open("rb") as lines,
        ):
            for row in map(json.loads, lines):
                if isinstance(row, dict) and isinstance(row.get("step"), int):
                    rows.append(row)
        if rows:
            _check_version(
                self.path / METRICS_FILE, rows[0].get("format_version", METRICS_VERSION), METRICS_VERSION
            )
        return rows

    def _write_rows(self, rows: list[Row]) -> None:
        with models.write_atomically(self.path / METRICS_FILE) as file:
            file.writelines(f"{json.dumps(row)}\n".encode() for row in rows)
