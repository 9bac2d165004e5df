"""tapegrad generate"""

import argparse
import functools
import sys
from collections.abc import Sequence
from typing import Any

import tapegrad as tg
from tapegrad import models

from . import _device, _flags, _sampling


def add_model_flags(parser: argparse.ArgumentParser) -> None:
    """Those of `load_model`, which `chat` and `evaluate` have too."""
    flag = functools.partial(_flags.add, parser)
    _flags.add_model(parser)
    flag(
        "--dtype",
        ["auto", "float32", "bfloat16", "float16"],
        "auto",
        "how to hold the weights: auto is as they are stored; activations are always float32",
    )
    flag(
        "--precision",
        ["highest", "high", "medium"],
        None,
        "of float32 products; high reads a long prompt sooner (default: highest)",
    )
    _device.add_quantize_flag(parser)
    _device.add_flag(parser)


def add_flags(parser: argparse.ArgumentParser) -> None:
    add_model_flags(parser)
    _flags.add(parser, "--prompt", str, None, "the text to continue (default: the start of a text)")
    _sampling.add_flags(parser)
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


def load_model(arguments: argparse.Namespace) -> models.Decoder:
    dtype: Any = "auto" if arguments.dtype == "auto" else getattr(tg, arguments.dtype)
    quantize = _device.quantization(arguments)
    _device.start(arguments.device)
    if arguments.precision:
        tg.set_float32_matmul_precision(arguments.precision)
    return models.from_pretrained(arguments.model, dtype=dtype, device=arguments.device, quantize=quantize)


def check_vocabulary(model: models.Decoder, tokenizer: models.Tokenizer, ids: Sequence[int]) -> None:
    """A tokenizer may have more tokens than its model."""
    if beyond := [number for number in ids if number >= model.config.vocabulary_size]:
        raise _flags.CommandError(
            f"the token {tokenizer.decode(beyond[:1])!r} is not in the model's vocabulary"
        )


def run(arguments: argparse.Namespace) -> None:
    model = load_model(arguments)
    tokenizer = models.load_tokenizer(model)
    check_vocabulary(model, tokenizer, tokenizer.encode_prompt(arguments.prompt or ""))
    options = _sampling.options(arguments, model.origin.generation_settings() if model.origin else {})
    options |= {"stop_strings": ()} if arguments.ignore_end else {"end_tokens": tokenizer.end_tokens}
    print_sample(model, tokenizer, arguments.prompt or "", **options)
