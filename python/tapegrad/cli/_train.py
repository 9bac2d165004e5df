"""tapegrad train"""

import argparse
import dataclasses
import json
import os
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from tqdm import tqdm

import tapegrad as tg
from tapegrad import models

from . import _flags
from ._generate import print_sample

METRICS_FILE = "metrics.jsonl"
RUN_FILES = ("config.json", "model.safetensors", METRICS_FILE)
SAMPLE_TOKENS = 300
BYTES_PER_PARAMETER = 16  # the weight, its gradient and AdamW's two means
LOG_SECONDS = 10  # between lines of progress, when standard error is not a terminal


def add_flags(parser: argparse.ArgumentParser) -> None:
    def flag(name: str, kind: object, default: object, meaning: str) -> None:
        parser.add_argument(name, type=kind, default=default, help=f"{meaning} (default: %(default)s)")  # type: ignore[arg-type]

    sizes, recipe = models.DecoderConfig(vocabulary_size=1), models.Recipe()
    parser.add_argument(
        "text", nargs="?", metavar="TEXT", help="a text file (default: Python's language reference)"
    )
    parser.add_argument(
        "--out", required=True, metavar="DIR", help="the folder to write the model and its metrics to"
    )
    parser.add_argument(
        "--overwrite", action="store_true", help="replace a run that is already in that folder"
    )
    parser.add_argument(
        "--encoding", help="the text's encoding (default: UTF-8, or what its byte-order mark says)"
    )
    flag("--steps", _flags.positive_integer, recipe.steps, "optimizer steps")
    flag("--seed", _flags.seed, 0, "the same seed gives the same model")
    parser.add_argument(
        "--block",
        choices=["gpt", "llama"],
        default=sizes.block,
        help="llama has RMS norm, RoPE and a SiLU gate (default: %(default)s)",
    )
    flag("--layers", _flags.positive_integer, sizes.layers, "transformer blocks")
    flag("--heads", _flags.positive_integer, sizes.heads, "attention heads")
    flag("--width", _flags.positive_integer, sizes.width, "the size of each character's vector")
    flag("--context", _flags.positive_integer, sizes.context, "characters in one window")
    flag("--dropout", _flags.probability, sizes.dropout, "the dropout probability")
    flag("--batch", _flags.positive_integer, recipe.batch, "windows in one micro-batch")
    flag("--accumulate", _flags.positive_integer, recipe.accumulate, "micro-batches in one step")
    flag(
        "--lr",
        _flags.positive_number,
        recipe.learning_rate,
        "the peak learning rate, which decays to a tenth",
    )
    flag("--warmup", _flags.count, recipe.warmup_steps, "steps until the peak")


def _text(arguments: argparse.Namespace) -> str:
    if arguments.text is not None:
        text = models.read_text(arguments.text, arguments.encoding)
        if not text.strip():
            raise _flags.CommandError(f"{arguments.text} is empty")
        return text
    if arguments.encoding is not None:
        raise _flags.CommandError("--encoding needs a TEXT file")
    from pydoc_data.topics import topics  # large, and only this needs it

    # Some topics share one page.
    return "\n".join(dict.fromkeys(topics[name] for name in sorted(topics)))


def _config(arguments: argparse.Namespace, vocabulary_size: int) -> models.DecoderConfig:
    sizes = {
        name: getattr(arguments, name) for name in ("context", "width", "layers", "heads", "block", "dropout")
    }
    try:
        return models.DecoderConfig(vocabulary_size=vocabulary_size, **sizes)
    except ValueError as error:
        raise _flags.CommandError(error) from error


def _check_memory(config: models.DecoderConfig) -> None:
    """The system would grant the memory, and then kill the process for using it."""
    parameters = config.width * (12 * config.layers * config.width + config.vocabulary_size)
    needed, present = (
        BYTES_PER_PARAMETER * parameters,
        os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"),
    )
    if needed > present:
        raise _flags.CommandError(
            f"this model needs {needed / 1e9:,.0f} GB of memory to train, and there are {present / 1e9:.0f}"
        )


def _follow(steps: Iterator[models.Progress], total: int, metrics: Path) -> float | None:
    """Runs the steps under a progress bar, with a row of metrics for each. Returns the last validation loss."""
    val_loss, interval = None, 0.1 if sys.stderr.isatty() else LOG_SECONDS
    with (
        metrics.open("w", buffering=1) as rows,
        tqdm(total=total, unit="step", mininterval=interval, dynamic_ncols=True) as bar,
    ):
        for progress in steps:
            row = {name: value for name, value in dataclasses.asdict(progress).items() if value is not None}
            print(json.dumps(row), file=rows)
            val_loss = val_loss if progress.val_loss is None else progress.val_loss
            held_out = "" if val_loss is None else f" val {val_loss:.3f}"
            bar.set_postfix_str(
                f"loss {progress.train_loss:.3f}{held_out}, {progress.tokens_per_second:,.0f} tokens/s", False
            )
            bar.update()
    return val_loss


def run(arguments: argparse.Namespace) -> None:
    folder = Path(arguments.out)
    if folder.exists() and not folder.is_dir():
        raise _flags.CommandError(f"--out {folder} is a file, not a folder")
    if not arguments.overwrite and any((folder / name).exists() for name in RUN_FILES):
        raise _flags.CommandError(f"{folder} already holds a run; choose another --out, or pass --overwrite")
    text = _text(arguments)
    tokenizer = models.CharacterTokenizer(text)
    recipe = models.Recipe(
        steps=arguments.steps,
        batch=arguments.batch,
        accumulate=arguments.accumulate,
        learning_rate=arguments.lr,
        warmup_steps=arguments.warmup,
    )
    tg.manual_seed(arguments.seed)
    config = _config(arguments, len(tokenizer))
    _check_memory(config)
    model = models.Decoder(config)
    steps = models.train(model, tokenizer.encode(text), recipe)

    folder.mkdir(parents=True, exist_ok=True)
    size = sum(parameter.numel() for parameter in model.parameters())
    print(
        f"Training {size:,} parameters on {len(text):,} characters ({len(tokenizer)} distinct).",
        file=sys.stderr,
    )
    start = time.perf_counter()
    val_loss = _follow(steps, recipe.steps, folder / METRICS_FILE)
    models.save_run(
        folder, model, tokenizer, notes={"seed": arguments.seed, "recipe": dataclasses.asdict(recipe)}
    )
    print(
        f"Validation loss {val_loss:.3f} after {time.perf_counter() - start:.0f} s. Saved to {folder}. A sample:\n"
    )
    print_sample(model, tokenizer, "", SAMPLE_TOKENS)
