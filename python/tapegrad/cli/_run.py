"""`tapegrad run`: Python's own command line, with `import torch` bound to tapegrad."""

import builtins
import functools
import importlib
import os
import pkgutil
import runpy
import sys
from collections.abc import Callable, Sequence
from importlib.machinery import BuiltinImporter, SourceFileLoader, SourcelessFileLoader
from types import ModuleType
from typing import Any

from tapegrad import compat

from . import _launch
from ._flags import CommandError

_USAGE = """usage: tapegrad run [--nproc-per-node N] (SCRIPT | -m MODULE | -c COMMAND | -) [ARGS ...]

Run a PyTorch program as python does, with `import torch` bound to tapegrad.

  SCRIPT      a file, or a folder or zip file that has a __main__.py
  -m MODULE   a module on sys.path
  -c COMMAND  a program given as text
  -           a program on standard input

  --nproc-per-node N  start N processes on MPI, as torchrun does; its flags for one machine are taken too

The interpreter's own flags go before: python -u -m tapegrad run SCRIPT"""

_BAD_USAGE = 2
# What the interpreter itself calls for -m. Unlike `run_module`, it leaves the program in place as `__main__`.
_run_module_as_main: Callable[..., object] = vars(runpy)["_run_module_as_main"]


def _new_main(argv: Sequence[str], folder: str) -> dict[str, Any]:
    """Sets the process up as for a fresh program, and returns that program's globals."""
    sys.argv = list(argv)
    if not (getattr(sys.flags, "safe_path", False) or sys.flags.isolated):
        sys.path[0] = folder
    module = sys.modules["__main__"] = ModuleType("__main__")
    vars(module).update(__builtins__=builtins, __loader__=BuiltinImporter)
    if sys.version_info < (3, 14):
        module.__annotations__ = {}
    return vars(module)


def _execute(source: str | bytes, filename: str, names: dict[str, Any]) -> None:
    exec(compile(source, filename, "exec", dont_inherit=True), names)


def _script(argv: Sequence[str]) -> Callable[[], object]:
    path = os.path.join(os.getcwd(), argv[0])
    if pkgutil.get_importer(path) is not None:  # a folder or a zip file
        _new_main(argv, path)
        if sys.path[0] != path:
            sys.path.insert(0, path)
        return functools.partial(_run_module_as_main, "__main__", alter_argv=False)
    try:
        with open(path, "rb") as file:
            source = file.read()
    except OSError as error:
        raise CommandError(f"can't open file {path!r}: [Errno {error.errno}] {error.strerror}") from None
    names = _new_main(argv, os.path.dirname(os.path.realpath(path)))
    names.update(__file__=path, __cached__=None, __loader__=SourceFileLoader("__main__", path))
    if not path.endswith(".pyc"):
        return functools.partial(_execute, source, path, names)
    loader = names["__loader__"] = SourcelessFileLoader("__main__", path)
    return lambda: exec(loader.get_code("__main__") or "", names)


def _program(argv: Sequence[str]) -> Callable[[], object]:
    if argv[:1] == ["--"] and argv[1:]:
        return _script(argv[1:])
    if not argv or argv[0] == "--":
        raise CommandError("expected a script, or -m and a module (see tapegrad run --help)")
    first, *rest = argv
    if first == "-":
        names = _new_main(argv, "")
        names.update(__file__="<stdin>", __cached__=None)
        return functools.partial(_execute, sys.stdin.buffer.read(), "<stdin>", names)
    if not first.startswith("-"):
        return _script(argv)
    flag, values = first[:2], [first[2:], *rest] if first[2:] else rest
    if flag not in ("-m", "-c"):
        raise CommandError(
            f"unknown flag {first}; give the interpreter's as in: python -u -m tapegrad run SCRIPT"
        )
    if not values:
        raise CommandError(f"{flag} needs an argument (see tapegrad run --help)")
    names = _new_main([flag, *values[1:]], os.getcwd() if flag == "-m" else "")
    if flag == "-m":
        return functools.partial(_run_module_as_main, values[0])
    return functools.partial(_execute, values[0], "<string>", names)


def _report(error: BaseException) -> None:
    """Prints an uncaught exception as the interpreter would, without this file's frames."""
    frames = error.__traceback__
    while frames is not None and frames.tb_frame.f_globals is globals():
        frames = frames.tb_next
    sys.last_type, sys.last_value, sys.last_traceback = type(error), error, frames
    sys.excepthook(type(error), error.with_traceback(frames), frames)
    if (advice := compat.explain(error)) is not None:
        print(advice, file=sys.stderr)


def main(argv: Sequence[str]) -> int:
    """Runs the program that `argv` names in this process, and returns its exit code. `SystemExit` passes through."""
    if list(argv[:1]) in (["-h"], ["--help"]):
        print(_USAGE)
        return 0
    own_words = None if argv else _launch.program_of_rank()
    try:
        flags, words = _launch.split(argv) if own_words is None else ({}, own_words)
        if flags and words:
            _launch.start(flags, words)
        compat.install()
        program = _program(words)
    except CommandError as error:
        print(f"tapegrad run: {error}", file=sys.stderr)
        return _BAD_USAGE
    if own_words is not None:
        importlib.import_module("tapegrad.distributed")  # from now on, `_report` ends every rank
    try:
        program()
    except SystemExit as ending:
        if own_words is not None and ending.code not in (None, 0):
            _report(ending)
        raise
    except BaseException as error:
        _report(error)
        if not isinstance(error, KeyboardInterrupt):
            return 1
        # The interpreter dies of SIGINT once it has shut down, which tells a shell to stop its loop too.
        sys.excepthook = lambda *_: None
        raise
    return 0
