"""Running the steps of `train` or `finetune` so that none is lost."""

import argparse
import contextlib
import dataclasses
import signal
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path

import tapegrad as tg
from tapegrad import models

from . import _plot, _ranks
from ._flags import CommandError
from ._folder import Row, RunFolder
from ._progress import progress_bar, say
from ._replacing import PLOT_FILE

LEAST_SAVES = 10
_RESUMING = ", and --resume goes on from there"
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


@contextlib.contextmanager
def _noting_signals() -> Iterator[list[int]]:
    """Gives a list of the signals to stop that have come. A second Ctrl-C does not wait for the step to end."""
    noted: list[int] = []

    def note(number: int, _: object) -> None:
        noted.append(number)
        if noted.count(signal.SIGINT) > 1:
            raise KeyboardInterrupt

    is_main = threading.current_thread() is threading.main_thread()
    # Under nohup, a hang-up must not end the run.
    heeded = [
        n for n in _STOP_SIGNALS if is_main and (n, signal.getsignal(n)) != (signal.SIGHUP, signal.SIG_IGN)
    ]
    previous = {number: signal.signal(number, note) for number in heeded}
    try:
        yield noted
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler or signal.SIG_DFL)


@dataclasses.dataclass(kw_only=True)
class Course:
    """One run of a command. `write_model(folder, is_final)` writes the model as it is now, in the form that users take."""

    arguments: argparse.Namespace
    folder: RunFolder
    training: models.Training
    write_model: Callable[[Path, bool], None]
    title: str
    measures_start: bool = False

    def begin(self, command: str, flags: Iterable[str], checksums: Mapping[str, object]) -> bool:
        """Starts or resumes, and says whether steps remain. The flags and checksums must be those of the first start."""
        shared = ("steps", "seed", "batch", "accumulate", "dtype", "dropout", "context", "lr", "warmup")
        settings = {f"--{name}": getattr(self.arguments, name) for name in (*shared, "precision", *flags)}
        settings |= {"command": command, "text": self.training.corpus.checksum, **checksums}
        step = _ranks.first(lambda: self.folder.open(settings))
        if step == self.training.recipe.steps:
            say(f"The run in {self.folder.path} has already finished.")
            return False
        if step > 0:
            state = _ranks.load(self.folder.checkpoint)["training"]
            resumed = state or {"weights": _ranks.first(self._saved_weights)}
            try:
                self.training.load_state_dict(resumed | {"step": step})
            except (LookupError, TypeError, ValueError, AttributeError, RuntimeError) as error:
                raise CommandError(f"{self.folder.checkpoint} does not fit this run: {error!r}") from error
            if state is None:  # the next save replaces the model that these weights came from
                _ranks.first(lambda: self.folder.save(self.training))
            say(f"Resuming after step {step}.")
        return True

    def _saved_weights(self) -> dict[str, tg.Var]:
        """Those that a finished run has trained."""
        saved = models.from_pretrained(self.folder.path, dtype="auto", device="cpu")
        return {name: weight.detach() for name, weight in saved.named_parameters() if weight.requires_grad}

    def _draw(self) -> None:
        _plot.draw_losses(self.folder.rows(), self.title, self.folder.current / PLOT_FILE)

    def _save(self) -> None:
        is_final = self.training.step == self.training.recipe.steps
        self.write_model(self.folder.current, is_final)
        if is_final:
            self._draw()
        self.folder.save(self.training)

    def _record(self, row: Row, signals: list[int]) -> int:
        """Writes a row of metrics. Gives a signal that any rank has had, or 0, so that all stop at one step."""

        def record() -> int:
            if _ranks.is_first():
                self.folder.add_row(row)
            return signals[0] if signals else 0

        return max(_ranks.each(record))

    def _take_steps(self, signals: list[int]) -> int:
        """Gives the signal that stopped them, or 0."""
        training, total = self.training, self.training.recipe.steps
        interval = min(self.arguments.save_every or total, max(total // LEAST_SAVES, 1))
        if self.measures_start and training.step == 0:
            row = {"step": 0, "val_loss": training.validation_loss()}
            if stop := self._record(row, signals):
                return stop
        val_loss = next(reversed(_ranks.first(self.held_out_losses)), None)
        with progress_bar(total=total, initial=training.step, unit="step") as bar:
            for progress in training:
                row = {name: value for name, value in vars(progress).items() if value is not None}
                stop, val_loss = self._record(row, signals), row.get("val_loss", val_loss)
                held_out = "" if val_loss is None else f" val {val_loss:.3f}"
                speed = f"{progress.tokens_per_second:,.0f} tokens/s"
                bar.set_postfix_str(f"loss {progress.train_loss:.3f}{held_out}, {speed}", False)
                bar.update()
                if stop or progress.step % interval == 0 or progress.step == total:
                    training.check_weights()
                    _ranks.first(self._save)
                if stop:
                    break
        return stop if training.step < total else 0

    def run(self) -> None:
        """Takes the remaining steps. Whatever ends them early is a CommandError that says what was kept."""

        def kept(advice: str = "") -> str:
            step = self.folder.saved_step
            if self.folder.is_replacing:
                return f"no step was saved, and {self.folder.path} keeps the run that it had"
            return (
                f"{self.folder.path} keeps the checkpoint of step {step}" if step else "no step was saved"
            ) + advice

        with _noting_signals() as signals:
            try:
                stop = self._take_steps(signals)
            except models.TrainingError as error:
                raise CommandError(f"{error} ({kept()})") from error
            except OSError as error:
                reason = f"cannot write {error.filename or 'its output'}: {error.strerror}"
                raise CommandError(f"{reason}; {kept(_RESUMING)}") from error
            finally:
                is_unfinished = self.folder.saved_step < self.training.recipe.steps
                if is_unfinished and _ranks.is_first() and signals.count(signal.SIGINT) < 2:
                    with contextlib.suppress(OSError):
                        self._draw()
        if stop:
            reason = f"interrupted by {signal.Signals(stop).name}"
            raise CommandError(f"{reason}; {kept(_RESUMING)}", 128 + stop)

    def held_out_losses(self) -> list[float]:
        return [row["val_loss"] for row in self.folder.rows() if "val_loss" in row]
