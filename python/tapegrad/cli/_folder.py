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

from . import _lock, _replacing
from ._flags import CommandError
from ._replacing import CHECKPOINT_FILE, MERGED_FOLDER, METRICS_FILE, NEXT_FOLDER, PLOT_FILE

FORMAT = "tapegrad-checkpoint"
FORMAT_VERSION = 1
METRICS_VERSION = 1

Row = dict[str, Any]


def _check_version(path: Path, version: object, known: int) -> None:
    if version != known:
        raise CommandError(f"{path} has format version {version}; upgrade tapegrad to read it")


def _is_whole(checkpoint: Mapping[str, Any]) -> bool:
    settings, step = checkpoint.get("settings"), checkpoint.get("step")
    return (
        isinstance(settings, dict)
        and isinstance(checkpoint.get("training", ...), dict | None)
        and type(step) is type(settings.get("--steps")) is int
        and 0 <= step <= settings["--steps"]
        and "command" in settings
        and settings.get("--precision", "highest") in ("highest", "high", "medium")
    )


def _has_numbers(row: Row) -> bool:
    return all(isinstance(row.get(name, 0.0), float) for name in ("train_loss", "val_loss"))


def _on_host(state: Any) -> Any:
    """A folder does not say which device its run used, so that any can resume it."""
    if isinstance(state, dict):
        return {key: _on_host(value) for key, value in state.items()}
    return state.cpu() if isinstance(state, tg.Var) else state


class RunFolder:
    """A checkpoint holds the run's settings, its step and, after the first step, the training state.

    It is the first file of a run and, at each save, the last to be replaced. Whatever is newer is written again.
    A run that replaces another writes to `current`, a hidden folder inside, until its first save.
    """

    def __init__(self, arguments: argparse.Namespace, *, has_tokenizer: bool, merges: bool) -> None:
        self.path = self.current = Path(arguments.out)
        self.saved_step = 0
        self._resumes, self._overwrites = arguments.resume, arguments.overwrite
        self._has_tokenizer, self._merges = has_tokenizer, merges
        self.checkpoint = self.path / CHECKPOINT_FILE
        self._settings: Mapping[str, Any] = {}

    @property
    def is_replacing(self) -> bool:
        """Whether the folder still holds the run that this one is to replace."""
        return self.current != self.path

    def take(self, until: contextlib.ExitStack) -> None:
        """Owns the folder until that scope ends, and refuses at once what would be refused after the text is read."""
        if self.path.exists() and not self.path.is_dir():
            raise CommandError(f"--out {self.path} is a file, not a folder")
        until.enter_context(_lock.owning(self.path))
        _replacing.promote(self.path)  # a run may have been killed while it replaced another
        until.callback(self._tidy)
        self._check()

    def _tidy(self) -> None:
        with contextlib.suppress(OSError):
            _replacing.promote(self.path)

    def _check(self) -> None:
        if self.checkpoint.exists() and not (self._resumes or self._overwrites):
            raise CommandError(
                f"{self.path} already holds a run; pass --resume or --overwrite, or choose another --out"
            )
        if not (self._resumes and self.checkpoint.exists()):
            self._check_room()

    def _check_room(self) -> None:
        own = _replacing.files_of_run(self.path)
        found = list(
            _replacing.files_in_the_way(self.path, has_tokenizer=self._has_tokenizer, merges=self._merges)
        )
        for path in filter(lambda path: path not in own, found):
            raise CommandError(
                f"{self.path} already holds {path.relative_to(self.path)}, which no run wrote; "
                "move it away, or choose another --out"
            )
        if own and not (self._overwrites or self.checkpoint.exists()):
            raise CommandError(
                f"{self.path} already holds {own[0].relative_to(self.path)}, and no checkpoint to resume; "
                "choose another --out, or pass --overwrite"
            )

    def _fault_of_model(self) -> str | None:
        """Why a finished run's model cannot be used, if it cannot."""
        try:
            models.check_saved(self.path)
            if self._merges:
                models.check_saved(self.path / MERGED_FOLDER)
        except models.ModelError as error:
            return str(error)
        return None

    def _read_checkpoint(self) -> dict[str, Any]:
        try:
            stored = tg.load(self.checkpoint)
        except (ValueError, RuntimeError, EOFError) as error:
            raise CommandError(error) from error
        if not isinstance(stored, dict) or stored.get("format") != FORMAT:
            raise CommandError(f"{self.checkpoint} is not the checkpoint of a run")
        _check_version(self.checkpoint, stored.get("format_version"), FORMAT_VERSION)
        if not _is_whole(stored):
            raise CommandError(
                f"{self.checkpoint} is damaged: its settings, step or state are not those of a run"
            )
        stored["settings"].setdefault("--precision", "highest")  # for a run from before that flag
        return stored

    def earlier_settings(self) -> Mapping[str, Any]:
        """Those of the run that is to be resumed, if there is one."""
        return dict(self._read_checkpoint()["settings"]) if self._resumes and self.checkpoint.exists() else {}

    def _differences(self, stored: Mapping[str, Any]) -> list[str]:
        """Flags are named with their values. The other settings are checksums. More steps only extend a run."""
        if stored["command"] != self._settings["command"]:
            return [f"tapegrad {stored['command']}"]
        return [
            f"{name} {stored.get(name)} (not {value})" if name.startswith("--") else f"another {name}"
            for name, value in self._settings.items()
            if stored.get(name) != value and not (name == "--steps" and stored[name] < value)
        ]

    def open(self, settings: Mapping[str, Any]) -> int:
        """Resumes or starts the run with these settings, and gives the step to go on from."""
        self._settings = settings
        self._check()  # again, for a file system that has no locks
        if self._resumes and self.checkpoint.exists():
            stored = self._read_checkpoint()
            differences = self._differences(stored["settings"])
            if differences and not self._overwrites:
                raise CommandError(
                    f"cannot resume {self.path}: it was started with {' and '.join(differences)}; "
                    "repeat its command, or pass --overwrite to start again"
                )
            is_finished = not differences and stored["step"] == settings["--steps"]
            needs_model = is_finished or (
                not differences and stored["step"] > 0 and stored["training"] is None
            )
            fault = self._fault_of_model() if needs_model else None
            if fault and not self._overwrites:
                raise CommandError(
                    f"the run in {self.path} has finished, but {fault}; pass --overwrite to run it again"
                )
            if not differences and not fault and stored["step"] > 0:
                self.saved_step = int(stored["step"])
                self._write_rows([row for row in self.rows() if row["step"] <= self.saved_step])
                return self.saved_step
            self._check_room()
        logs = (CHECKPOINT_FILE, METRICS_FILE, PLOT_FILE)
        if any(path.name not in logs for path in _replacing.files_of_run(self.path)) or self._has_steps():
            self.current = self.path / NEXT_FOLDER
            self.current.mkdir()
        else:
            self._write_checkpoint(0, None)
            (self.path / PLOT_FILE).unlink(missing_ok=True)
        self._write_rows([])
        return 0

    def _has_steps(self) -> bool:
        """Whether the folder's checkpoint is, or may be, worth keeping."""
        try:
            return self.checkpoint.exists() and bool(self._read_checkpoint()["step"])
        except CommandError:
            return True

    def _write_checkpoint(self, step: int, training: Mapping[str, Any] | None) -> None:
        stored = {"format": FORMAT, "format_version": FORMAT_VERSION, "settings": dict(self._settings)}
        tg.save(stored | {"step": step, "training": training}, self.current / CHECKPOINT_FILE)
        self.saved_step = step

    def save(self, training: models.Training) -> None:
        """A finished run of a whole model drops its training state, which is three times that model's size."""
        with self._appending() as metrics:
            os.fsync(metrics)
        is_whole = all(parameter.requires_grad for parameter in training.model.parameters())
        is_dropped = is_whole and training.step == training.recipe.steps
        self._write_checkpoint(training.step, None if is_dropped else _on_host(training.state_dict()))
        if self.is_replacing:
            self.current = self.path
            _replacing.promote(self.path)

    @contextlib.contextmanager
    def _appending(self) -> Iterator[Any]:
        try:
            with (self.current / METRICS_FILE).open("a") as file:
                yield file
        except OSError as error:
            raise OSError(error.errno, error.strerror, str(self.current / METRICS_FILE)) from error

    def add_row(self, row: Row) -> None:
        with self._appending() as metrics:
            version = {"format_version": METRICS_VERSION} if metrics.tell() == 0 else {}
            print(json.dumps(row | version), file=metrics)

    def rows(self) -> list[Row]:
        """The metrics, up to any row that was cut short."""
        rows: list[Row] = []
        with (
            contextlib.suppress(FileNotFoundError, ValueError, RecursionError),
            (self.current / METRICS_FILE).open("rb") as lines,
        ):
            for row in map(json.loads, lines):
                if isinstance(row, dict) and isinstance(row.get("step"), int) and _has_numbers(row):
                    rows.append(row)
        if rows:
            _check_version(
                self.current / METRICS_FILE, rows[0].get("format_version", METRICS_VERSION), METRICS_VERSION
            )
        return rows

    def _write_rows(self, rows: list[Row]) -> None:
        with models.write_atomically(self.current / METRICS_FILE) as file:
            file.writelines(f"{json.dumps(row)}\n".encode() for row in rows)
