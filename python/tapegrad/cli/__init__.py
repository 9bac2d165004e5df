"""The `tapegrad` command."""

import argparse
import io
import os
import sys
from collections.abc import Sequence

import tapegrad as tg

from . import _chat, _device, _evaluate, _finetune, _generate, _ranks, _train
from ._flags import CommandError, Parser
from ._progress import LOG, say

__all__ = ["main"]

_INTERRUPTED = 130
_PIPE_CLOSED = 141


def _print_info(_: argparse.Namespace) -> None:
    for name, value in tg.runtime_info().items():
        print(f"{name}: {value}")
    print(f"GPU: {_device.describe_gpu()}")


def _run_script(argv: Sequence[str]) -> int:
    from . import _run

    return _run.main(argv)


def _parser() -> Parser:
    parser = Parser(prog="tapegrad", description="Train or fine-tune a language model, and sample from it.")
    parser.add_argument("--version", action="version", version=tg.__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, summary, add_flags, run in (
        ("train", "train a character-level model on a text", _train.add_flags, _train.run),
        (
            "finetune",
            "fine-tune a published model on conversations or text",
            _finetune.add_flags,
            _finetune.run,
        ),
        ("generate", "continue a text with a model", _generate.add_flags, _generate.run),
        ("chat", "talk with a model", _chat.add_flags, _chat.run),
        ("evaluate", "print a model's loss and perplexity on some data", _evaluate.add_flags, _evaluate.run),
        ("info", "print the instruction set, the BLAS, the threads and the GPU", lambda _: None, _print_info),
    ):
        command = commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
        add_flags(command)
        command.set_defaults(run=run)
    commands.add_parser("run", help="run a PyTorch script on tapegrad")
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Runs one command, and returns its exit code. A failure is one line on standard error."""
    argv = sys.argv[1:] if argv is None else argv
    if list(argv[:1]) == ["run"]:  # the script owns its flags, its errors and its exit code
        return _run_script(argv[1:])
    arguments = _parser().parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a sample may hold what the terminal cannot show
    try:
        arguments.run(arguments)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _PIPE_CLOSED
    except KeyboardInterrupt:
        say("tapegrad: interrupted")
        return _INTERRUPTED
    except _ranks.FAILURES as error:
        if start := _ranks.speaker(error):
            print(start + " ".join(str(error).splitlines()), file=LOG)
        return error.exit_code if isinstance(error, CommandError) else 1
    return 0
