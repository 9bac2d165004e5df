"""What the commands share in reading their flags."""

import argparse
import math
from collections.abc import Callable
from typing import Any, NoReturn


class CommandError(Exception):
    """The command cannot do what it was asked, for the reason in the message."""

    def __init__(self, reason: object, exit_code: int = 1) -> None:
        super().__init__(reason)
        self.exit_code = exit_code


class Parser(argparse.ArgumentParser):
    """Reports a bad flag in one line, and takes no abbreviations, which a later flag could make ambiguous."""

    def __init__(self, **options: Any) -> None:
        super().__init__(allow_abbrev=False, **options)

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message} (see {self.prog} --help)\n")


def _number(
    kind: Callable[[str], float], description: str, is_allowed: Callable[[float], bool]
) -> Callable[[str], float]:
    def parse(text: str) -> float:
        try:
            value = kind(text)
        except ValueError:
            value = math.nan
        if not is_allowed(value):
            raise argparse.ArgumentTypeError(f"expected {description}, not {text!r}")
        return value

    return parse


positive_integer = _number(int, "a whole number from 1 to 2^24", lambda value: 1 <= value <= 1 << 24)
count = _number(int, "a whole number of at least 0", lambda value: value >= 0)
seed = _number(int, "a whole number from 0 to 2^64 - 1", lambda value: 0 <= value < 1 << 64)
positive_number = _number(float, "a positive number", lambda value: 0 < value < math.inf)
amount = _number(float, "a number of at least 0", lambda value: 0 <= value < math.inf)
probability = _number(float, "a number from 0 up to 1", lambda value: 0 <= value < 1)
share = _number(float, "a number above 0 and at most 1", lambda value: 0 < value <= 1)


def add(parser: argparse.ArgumentParser, name: str, kind: Any, default: object, meaning: str) -> None:
    """Adds a flag whose help ends in its default, if that is a value."""
    ending = "" if default is None else " (default: %(default)s)"
    options = {"choices": kind} if isinstance(kind, list) else {"type": kind}
    parser.add_argument(*name.split(), default=default, help=meaning + ending, **options)


def add_switch(parser: argparse.ArgumentParser, name: str, meaning: str) -> None:
    parser.add_argument(*name.split(), action="store_true", help=meaning)


def add_model(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "model",
        metavar="MODEL",
        help="a name on the Hugging Face hub, or the folder of a model, adapter or run",
    )
