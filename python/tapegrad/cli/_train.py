"""tapegrad train"""

import argparse
import dataclasses
import functools
import time

import tapegrad as tg
from tapegrad import models

from . import _course, _flags, _progress, _ranks, _sampling, _setup
from ._folder import RunFolder
from ._generate import print_sample

SAMPLE_TOKENS = 300
_SIZES = ("width", "layers", "heads", "block")


def add_flags(parser: argparse.ArgumentParser) -> None:
    flag = functools.partial(_flags.add, parser)
    sizes, recipe = models.DecoderConfig(vocabulary_size=1), models.Recipe()
    parser.add_argument(
        "text", nargs="*", metavar="TEXT", help=f"{_setup.TEXT_HELP} (default: Python's language reference)"
    )
    _setup.add_flags(parser, steps=recipe.steps, batch=recipe.batch)
    flag("--block", ["gpt", "llama"], sizes.block, "llama has RMS norm, RoPE and a SiLU gate")
    flag("--layers", _flags.positive_integer, sizes.layers, "transformer blocks")
    flag("--heads", _flags.positive_integer, sizes.heads, "attention heads")
    flag("--width", _flags.positive_integer, sizes.width, "the size of each character's vector")
    flag("--context", _flags.positive_integer, sizes.context, "characters in one window")
    flag(
        "--lr",
        _flags.positive_number,
        recipe.learning_rate,
        "the peak learning rate, which decays to a tenth",
    )
    flag("--warmup", _flags.count, recipe.warmup_steps, "steps until the peak")
    flag(
        "--validate-every",
        _flags.positive_integer,
        None,
        f"steps between held-out losses (default: an eighth of the run, and at most {recipe.validate_every})",
    )


def _documents(arguments: argparse.Namespace) -> _setup.Documents:
    if arguments.text:
        return _setup.open_text(arguments.text, arguments)
    if arguments.encoding is not None:
        raise _flags.CommandError("--encoding needs a TEXT file")
    from pydoc_data.topics import topics  # large, and only this needs it

    # Some topics share one page.
    return [["\n".join(dict.fromkeys(topics[name] for name in sorted(topics)))]]


def _config(arguments: argparse.Namespace, vocabulary_size: int) -> models.DecoderConfig:
    sizes = {name: getattr(arguments, name) for name in (*_SIZES, "context", "dropout")}
    try:
        config = models.DecoderConfig(vocabulary_size=vocabulary_size, **sizes)
    except ValueError as error:
        raise _flags.CommandError(error) from error
    _setup.check_memory(config.matrix_elements, arguments.device)
    return config


def run(arguments: argparse.Namespace) -> None:
    with _setup.prepared(arguments) as folder:
        _run(arguments, folder)


def _run(arguments: argparse.Namespace, folder: RunFolder) -> None:
    _config(arguments, 1)  # bad sizes are refused before a long text is read
    documents = _setup.read(lambda: _documents(arguments))
    tokenizer = _ranks.first(lambda: models.CharacterTokenizer(documents))
    corpus = _setup.encode(documents, tokenizer, len(tokenizer))

    tg.manual_seed(arguments.seed)
    # Drawn on the CPU, so that a seed gives the same starting weights on every device.
    model = models.Decoder(_config(arguments, len(tokenizer))).to(arguments.device)
    recipe = _setup.recipe(arguments)
    notes = {"seed": arguments.seed, "recipe": dataclasses.asdict(recipe)}
    size = sum(parameter.numel() for parameter in model.parameters())
    course = _course.Course(
        arguments=arguments,
        folder=folder,
        training=models.train(model, corpus, recipe),
        write_model=lambda path, _: models.save_run(path, model, tokenizer, notes=notes),
        title=f"Training {size:,} parameters",
    )
    if not course.begin("train", _SIZES, {"alphabet": tokenizer.characters}):
        return
    _progress.say(f"{course.title} on {len(corpus):,} characters ({len(tokenizer)} distinct).")
    start = time.perf_counter()
    course.run()
    if not _ranks.is_first():
        return
    loss, seconds = course.held_out_losses()[-1], time.perf_counter() - start
    print(f"Validation loss {loss:.3f} after {seconds:.0f} s. Saved to {folder.path}. A sample:\n")
    print_sample(model, tokenizer, "", SAMPLE_TOKENS, temperature=_sampling.TEMPERATURE)
