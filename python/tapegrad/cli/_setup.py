"""What `train` and `finetune` share before their first step: the flags, the folder and the text."""

import argparse
import contextlib
import functools
import math
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import tapegrad as tg
from tapegrad import models

from . import _device, _flags, _ranks
from ._flags import CommandError
from ._folder import RunFolder
from ._progress import progress_bar, say

BYTES_PER_PARAMETER = 16  # the weight, its gradient and AdamW's two means
TEXT_HELP = "files of text, JSON or CSV, folders of them, or - for standard input"

Documents = Iterable[Iterable[str]]


def add_encoding_flag(parser: argparse.ArgumentParser) -> None:
    _flags.add(
        parser, "--encoding", str, None, "the encoding of a text without a byte-order mark (default: UTF-8)"
    )


VALIDATIONS = 8  # in a short run: enough for a curve


def add_flags(parser: argparse.ArgumentParser, *, steps: int, batch: int) -> None:
    flag, switch = functools.partial(_flags.add, parser), functools.partial(_flags.add_switch, parser)
    parser.add_argument(
        "--out", required=True, metavar="DIR", help="the folder to write the model and its metrics to"
    )
    switch("--resume", "go on from the checkpoint in that folder, if it has one; more --steps extend a run")
    switch("--overwrite", "replace a run that is already in that folder")
    add_encoding_flag(parser)
    flag("--steps", _flags.positive_integer, steps, "optimizer steps")
    flag("--seed", _flags.seed, 0, "the same seed gives the same model")
    flag("--batch", _flags.positive_integer, batch, "windows or examples in one micro-batch, over all ranks")
    flag("--accumulate", _flags.positive_integer, 1, "micro-batches in one step")
    _device.add_flag(parser)
    flag("--dtype", ["float32", "bfloat16"], "float32", "of the products; trained weights stay float32")
    flag(
        "--precision",
        ["highest", "high", "medium"],
        None,
        "of float32 products in a step (default: what a resumed run began with, or high, or on a GPU highest)",
    )
    flag("--dropout", _flags.probability, 0.0, "the dropout probability")
    switch(
        "--gradient-checkpointing --checkpointing",
        "save memory by running each block again in the backward pass",
    )
    flag(
        "--save-every",
        _flags.positive_integer,
        None,
        "steps between checkpoints (default and most: a tenth of the run)",
    )


def recipe(arguments: argparse.Namespace, **others: Any) -> models.Recipe:
    return models.Recipe(
        steps=arguments.steps,
        batch=arguments.batch,
        accumulate=arguments.accumulate,
        context=arguments.context,
        learning_rate=arguments.lr,
        warmup_steps=arguments.warmup,
        dtype=arguments.dtype,
        precision=arguments.precision,
        recompute=arguments.gradient_checkpointing,
        validate_every=arguments.validate_every
        or min(math.ceil(arguments.steps / VALIDATIONS), models.Recipe().validate_every),
        **others,
    )


@contextlib.contextmanager
def prepared(
    arguments: argparse.Namespace, *, has_tokenizer: bool = False, merges: bool = False
) -> Iterator[RunFolder]:
    """Joins the other ranks, if there are any, starts the device, and owns the run's folder."""
    _ranks.join()
    _ranks.each(lambda: _device.start(arguments.device))
    folder = RunFolder(arguments, has_tokenizer=has_tokenizer, merges=merges)
    with contextlib.ExitStack() as scope:
        _ranks.first(lambda: folder.take(scope))
        default = "high" if arguments.device.type == "cpu" else "highest"
        arguments.precision = arguments.precision or _ranks.first(folder.earlier_settings).get(
            "--precision", default
        )
        yield folder


def spelled(names: Sequence[str]) -> str:
    return ", ".join("standard input" if name == "-" else name for name in names)


def open_text(names: Sequence[str], arguments: argparse.Namespace) -> models.Text:
    if "out" in arguments and os.path.realpath(arguments.out) in map(os.path.realpath, names):
        raise CommandError(
            f"--out {arguments.out} is the text's folder; choose another, which may lie inside it"
        )
    text = models.Text(*names, encoding=arguments.encoding)
    if text.skipped:
        others = f" and {len(text.skipped) - 1} more" if len(text.skipped) > 1 else ""
        say(f"Leaving out what is not text: {text.skipped[0]}{others}.")
    if not any(piece.strip() for document in text for piece in document):
        raise CommandError(f"{spelled(names)} {'is' if len(names) == 1 else 'are'} empty")
    return text


def read(open_documents: Callable[[], Documents]) -> Documents:
    """The documents on rank 0, and none on the others."""
    return _ranks.keep(open_documents if _ranks.is_first() else list)


def encode(documents: Documents, tokenizer: models.Tokenizer, vocabulary_size: int) -> models.Corpus:
    """Rank 0 reads the documents, and every rank keeps their tokens."""

    def pieces() -> Iterator[Any]:
        with progress_bar(desc="Reading", unit=" tokens", unit_scale=True, delay=2) as bar:
            for piece in tokenizer.encode_documents(documents):
                bar.update(len(piece))
                yield piece

    return models.Corpus(_ranks.streamed(pieces), vocabulary_size)


def check_memory(parameters: int, device: tg.device, advice: str = "") -> None:
    """The system would grant the memory, and then kill the process for using it."""

    def check() -> None:
        needed = BYTES_PER_PARAMETER * parameters * _ranks.on_this_host()
        present = tg.available_memory()
        if device.type == "cuda":
            needed, present = BYTES_PER_PARAMETER * parameters, tg.cuda.get_device_properties().total_memory
        if needed > present:
            raise CommandError(
                f"this model needs {needed / 1e9:,.0f} GB of memory to train, and there are {present / 1e9:.0f}{advice}"
            )

    _ranks.each(check)
