"""tapegrad generate"""

import argparse

import tapegrad as tg
from tapegrad import models

from . import _flags

DEFAULT_TEMPERATURE = 0.8


def add_flags(parser: argparse.ArgumentParser) -> None:
    flag = parser.add_argument
    flag("folder", metavar="DIR", help="a folder that tapegrad train wrote")
    flag("--prompt", default="", help="the text to continue (default: the start of a line)")
    flag("--tokens", type=_flags.count, default=500, help="how many characters to add (default: %(default)s)")
    flag(
        "--temperature",
        type=_flags.amount,
        default=DEFAULT_TEMPERATURE,
        help="0 takes the likeliest (default: %(default)s)",
    )
    flag(
        "--top-k",
        type=_flags.positive_integer,
        help="draw among this many likeliest characters (default: all)",
    )
    flag("--seed", type=_flags.seed, help="makes the sample repeatable (default: a new one each time)")


def print_sample(
    model: models.Decoder,
    tokenizer: models.CharacterTokenizer,
    prompt: str,
    tokens: int,
    temperature: float = DEFAULT_TEMPERATURE,
    top_k: int | None = None,
) -> None:
    start = prompt or ("\n" if "\n" in tokenizer.characters else tokenizer.characters[0])
    ids = tokenizer.encode(start).tolist()
    print(prompt, end="")
    for token in models.generate(model, ids, tokens, temperature=temperature, top_k=top_k):
        print(tokenizer.decode([token]), end="", flush=True)
    print(flush=True)


def run(arguments: argparse.Namespace) -> None:
    model, tokenizer = models.load_run(arguments.folder)
    if arguments.seed is not None:
        tg.manual_seed(arguments.seed)
    print_sample(model, tokenizer, arguments.prompt, arguments.tokens, arguments.temperature, arguments.top_k)
