"""tapegrad generate"""

import argparse
import functools
import sys
from collections.abc import Sequence
from typing import Any

import tapegrad as tg
from tapegrad import models

from . import _device, _flags, _sampling


def add_flags(parser: argparse.ArgumentParser) -> None:
    flag = functools.partial(_flags.add, parser)
    parser.add_argument(
        "model",
        metavar="MODEL",
        help="a name on the Hugging Face hub, or the folder of a model, adapter or run",
    )
    flag("--prompt", str, None, "the text to continue (default: the start of a text)")
    for name, kind, default, meaning in (
        ("--tokens --max-new-tokens", _flags.count, _sampling.TOKENS, "the most tokens to add"),
        ("--temperature", _flags.amount, _sampling.TEMPERATURE, "0 takes the likeliest"),
        ("--top-k", _flags.count, "0, for all", "draw among this many likeliest tokens"),
        (
            "--top-p",
            _flags.share,
            1,
            "draw among the likeliest tokens that hold this share of the probability",
        ),
        (
            "--min-p",
            _flags.probability,
            0,
            "leave out tokens below this share of the likeliest's probability",
        ),
        (
            "--repetition-penalty",
            _flags.positive_number,
            1,
            "above 1, tokens that came before are less likely",
        ),
        ("--no-repeat-ngram-size", _flags.count, "0, for none", "no run of this many tokens comes twice"),
    ):
        flag(name, kind, None, f"{meaning} (default: the model's, or {default})")
    flag("--seed", _flags.seed, None, "makes the sample repeatable (default: a new one each time)")
    flag(
        "--dtype",
        ["auto", "float32", "bfloat16", "float16"],
        "auto",
        "how to hold the weights: auto is as they are stored; the arithmetic is always float32",
    )
    _device.add_flag(parser)
    _flags.add_switch(parser, "--ignore-end", "go on past the model's end token and stop strings")


def print_sample(
    model: models.Decoder,
    tokenizer: models.Tokenizer,
    prompt: str,
    max_new_tokens: int,
    stop_strings: Sequence[str] = (),
    **options: Any,
) -> None:
    """Prints the prompt, and then each token as it is drawn. The options are those of `models.generate`."""
    ids = tokenizer.encode_prompt(prompt)
    if len(ids) > model.config.context:
        print(
            f"The prompt has {len(ids)} tokens, and the model sees the last {model.config.context}.",
            file=sys.stderr,
        )
    print(prompt, end="", flush=True)
    pieces = tokenizer.decode_stream(models.generate(model, ids, max_new_tokens, **options), ids)
    for text in _sampling.until(pieces, stop_strings):
        print(text, end="", flush=True)
    print(flush=True)


def run(arguments: argparse.Namespace) -> None:
    dtype: Any = "auto" if arguments.dtype == "auto" else getattr(tg, arguments.dtype)
    _device.start(arguments.device)
    model = models.from_pretrained(arguments.model, dtype=dtype, device=arguments.device)
    tokenizer = models.load_tokenizer(model)
    if beyond := [
        n for n in tokenizer.encode_prompt(arguments.prompt or "") if n >= model.config.vocabulary_size
    ]:
        raise _flags.CommandError(
            f"the token {tokenizer.decode(beyond[:1])!r} is not in the model's vocabulary"
        )
    if arguments.seed is not None:
        tg.manual_seed(arguments.seed)
    options = _sampling.options(arguments, model.origin.generation_settings() if model.origin else {})
    options |= {"stop_strings": ()} if arguments.ignore_end else {"end_tokens": tokenizer.end_tokens}
    print_sample(model, tokenizer, arguments.prompt or "", **options)
