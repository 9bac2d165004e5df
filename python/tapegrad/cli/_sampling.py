"""How `generate` and `chat` sample: by the flags, or else by the model's generation_config.json, or else by default."""

import argparse
import functools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import tapegrad as tg

from . import _flags
from ._progress import say

TEMPERATURE, TOKENS = 0.8, 500
_FILE = "generation_config.json"
_OF_DRAWING = ("temperature", "top_k", "top_p", "min_p")
# The settings that are followed, each with what reads it from its text.
_NUMBERS: dict[str, Callable[[str], Any]] = {
    "max_new_tokens": _flags.count,
    "temperature": _flags.amount,
    "top_k": _flags.count,
    "top_p": _flags.share,
    "min_p": _flags.probability,
    "repetition_penalty": _flags.positive_number,
    "no_repeat_ngram_size": _flags.count,
}
_LISTS = {"suppress_tokens": int, "stop_strings": str}
# These are followed elsewhere, or cannot change a sample. `max_length` is a default of transformers' own, or the context.
_OTHERS = (
    *("do_sample", "bos_token_id", "eos_token_id", "pad_token_id", "max_length"),
    *("use_cache", "cache_implementation", "transformers_version", "_from_model_config", "_commit_hash"),
)
_OFF_AT_ONE = (
    *("num_beams", "num_beam_groups", "num_return_sequences", "length_penalty"),
    *("typical_p", "guidance_scale", "encoder_repetition_penalty"),
)


def add_flags(parser: argparse.ArgumentParser, *, temperature: float = TEMPERATURE) -> None:
    flag = functools.partial(_flags.add, parser)
    for name, kind, default, meaning in (
        ("--tokens --max-new-tokens", _flags.count, TOKENS, "the most tokens to add"),
        ("--temperature", _flags.amount, temperature, "0 takes the likeliest"),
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
    parser.add_argument(
        "--stop",
        action="append",
        metavar="TEXT",
        help="end after this text; may be repeated (default: the model's)",
    )


def _published(settings: Mapping[str, Any]) -> dict[str, Any]:
    options: dict[str, Any] = {}
    for name, value in settings.items():
        try:
            if name in _NUMBERS and value is not None:
                options[name] = _NUMBERS[name](str(value))
        except argparse.ArgumentTypeError as error:
            raise _flags.CommandError(f"{name} in the model's {_FILE}: {error}") from error
        if name in _LISTS and value:
            options[name] = value if isinstance(value, list) else [value]
            if not all(type(item) is _LISTS[name] for item in options[name]):
                raise _flags.CommandError(
                    f"{name} in the model's {_FILE} must be a list of {_LISTS[name].__name__}"
                )
    known = (*_NUMBERS, *_LISTS, *_OTHERS)
    unknown = [name for name, value in settings.items() if value and name not in known]
    if unfollowed := [name for name in unknown if not (name in _OFF_AT_ONE and settings[name] == 1)]:
        say(f"Not following {', '.join(unfollowed)} of the model's {_FILE}, which tapegrad lacks.")
    return options


def options(arguments: argparse.Namespace, settings: Mapping[str, Any]) -> dict[str, Any]:
    """Those of `print_sample`. It also follows --seed."""
    if arguments.seed is not None:
        tg.manual_seed(arguments.seed)
    flags = {name: value for name in _NUMBERS if (value := getattr(arguments, name, None)) is not None}
    if arguments.tokens is not None:
        flags["max_new_tokens"] = arguments.tokens
    if arguments.stop:
        flags["stop_strings"] = arguments.stop
    chosen = {"max_new_tokens": TOKENS, "temperature": 1.0 if settings.get("do_sample") else TEMPERATURE}
    chosen |= _published(settings) | flags
    if settings.get("do_sample") is False and not flags.keys() & _OF_DRAWING:
        chosen["temperature"] = 0
    return chosen | {"top_k": chosen.get("top_k") or None}


def until(pieces: Iterable[str], stops: Sequence[str]) -> Iterator[str]:
    """The text up to the end of the first of these strings."""
    recent, longest = "", max(map(len, stops), default=0)
    for piece in pieces:
        recent = recent[len(recent) - min(longest, len(recent)) :]
        text = recent + piece
        if ends := [text.index(stop) + len(stop) for stop in stops if stop and stop in text]:
            yield text[len(recent) : min(ends)]
            return
        recent = text
        yield piece
