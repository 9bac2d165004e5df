"""A run's loss curve as a picture."""

import importlib.util
import textwrap
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from tapegrad import models

from ._folder import Row

_TRAINING_COLOR, _HELD_OUT_COLOR = "#2a6fb0", "#d1600a"
_STEPS_PER_SMOOTHED = 25
_TITLE_WIDTH = 55


def _legible(title: str) -> str:
    """Up to three lines, with an escape for each character that the font lacks."""
    from matplotlib import font_manager

    known = font_manager.get_font(font_manager.findfont(font_manager.FontProperties())).get_charmap()
    escaped = "".join(c if ord(c) in known else ascii(c)[1:-1] for c in title)
    return textwrap.fill(escaped, _TITLE_WIDTH, max_lines=3, placeholder="...")


def draw_losses(rows: Sequence[Row], title: str, path: Path) -> None:
    """Does nothing without matplotlib, which the `plot` extra brings."""
    if not rows or importlib.util.find_spec("matplotlib") is None:
        return
    from matplotlib.figure import Figure
    from matplotlib.ticker import MaxNLocator

    def series(name: str) -> list[list[float]]:
        return [[row[key] for row in rows if name in row] for key in ("step", name)]

    figure = Figure(figsize=(7, 4), dpi=130, layout="constrained")
    axes = figure.subplots()
    steps, losses = series("train_loss")
    span = len(steps) // _STEPS_PER_SMOOTHED
    is_smoothed = span > 2
    if steps:
        style, alpha = "-" if len(steps) > 1 else ".", 0.3 if is_smoothed else 1
        axes.plot(steps, losses, style, color=_TRAINING_COLOR, lw=1, alpha=alpha, label="training")
    if is_smoothed:
        means = [np.convolve(values, np.full(span, 1 / span), "valid") for values in (steps, losses)]
        axes.plot(*means, color=_TRAINING_COLOR, lw=1.5, label=f"training, mean of {span} steps")
    steps, losses = series("val_loss")
    if steps:
        label = f"held out, last {losses[-1]:.3f}"
        axes.plot(steps, losses, "o-", color=_HELD_OUT_COLOR, lw=1.5, markersize=4, label=label)
    axes.set_title(_legible(title), parse_math=False)
    axes.set(xlabel="step", ylabel="loss (nats per token)")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    axes.legend(frameon=False)
    with models.write_atomically(path) as file:
        figure.savefig(file, format="png")
