"""tapegrad generate"""

import argparse
import functools
import sys
from typing import Any

import tapegrad as tg
from tapegrad import models

from . import _device, _flags

DEFAULT_TEMPERATURE = 0.8


def add_flags(parser: argparse.ArgumentParser) -> None:
    flag = functools.partial(_flags.add, parser)
    parser.add_argument(
        "model",
        metavar="MODEL",
        help="a name on the Hugging Face hub, or the folder of a model, adapter or run",
    )
    flag("--prompt", str, None, "the text to continue (default: the start of a text)")
    flag("--tokens --max-new-tokens", _flags.count, 500, "the most tokens to add")
    flag("--temperature", _flags.amount, DEFAULT_TEMPERATURE, "0 takes the likeliest")
    flag("--top-k", _flags.positive_integer, None, "draw among this many likeliest tokens (default: all)")
    flag(
        "--top-p",
        _flags.share,
        1.0,
        "draw among the likeliest tokens that hold this share of the probability",
    )
    flag("--seed", _flags.seed, None, "makes the sample repeatable (default: a new one each time)")
    flag(
        "--dtype",
        ["auto", "float32", "bfloat16", "float16"],
        "auto",
        "how to hold the weights: auto is as they are stored; the arithmetic is always float32",
    )
    _device.add_flag(parser)
    _flags.add_switch(parser, "--ignore-end", "go on past the model's end token")


def print_sample(
    model: models.Decoder, tokenizer: models.Tokenizer, prompt: str, tokens: int, **options: Any
) -> None:
    """Prints the prompt, and then each token as it is drawn. The options are those of `models.generate`."""
    ids = tokenizer.encode_prompt(prompt)
    if len(ids) > model.config.context:
        print(
            f"The prompt has {len(ids)} tokens, and the model sees the last {model.config.context}.",
            file=sys.stderr,
        )
    print(prompt, end="", flush=True)
    for text in tokenizer.decode_stream(models.generate(model, ids, tokens, **options), ids):
        print(text, end="", flush=True)
    print(flush=True)


def run(arguments: argparse.Namespace) -> None:
    dtype: Any = "auto" if arguments.dtype == "auto" else getattr(tg, arguments.dtype)
    _device.start(arguments.device)
    model = models.from_pretrained(arguments.model, dtype=dtype, device=arguments.device)
    tokenizer = models.load_tokenizer(arguments.model)
    if beyond := [
        n for n in tokenizer.encode_prompt(arguments.prompt or "") if n >= model.config.vocabulary_size
    ]:
        raise _flags.CommandError(
            f"the token {tokenizer.decode(beyond[:1])!r} is not in the model's vocabulary"
        )
    if arguments.seed is not None:
        tg.manual_seed(arguments.seed)
    print_sample(
        model,
        tokenizer,
        arguments.prompt or "",
        arguments.tokens,
        temperature=arguments.temperature,
        top_k=arguments.top_k,
        top_p=arguments.top_p,
        end_tokens=() if arguments.ignore_end else tokenizer.end_tokens,
    )
