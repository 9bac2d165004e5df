"""Holds tapegrad to the names that its first docs show, and fails if one is broken without a word in CHANGELOG.md.

Each line of the list is one promise. A line with a signature is kept as long as every call that it allows still
means the same, and any other line as long as it stays true. Names that are not in the list change freely.
"""

import argparse
import ast
import importlib.util
import re
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import public_api

from tapegrad.compat import _names

ROOT = Path(__file__).resolve().parent.parent
LIST = ROOT / "tests" / "python" / "promised-names.txt"
HEADING = "### Changed names"  # of the parts of the changelog that may break a promise


def _library() -> Iterator[str]:
    for entry in public_api.walk():
        name = f"{entry.kind} {entry.path}"
        yield from (name + signature for signature in ("", *entry.signatures))
        yield from (f"{name} < {base}" for base in entry.bases)
        if entry.kind == "class" and entry.first:
            yield f"{name} = {entry.first}"


def _command() -> Iterator[str]:
    for command, parser in public_api.commands():
        yield f"command {command}"
        for action in parser._actions:
            if isinstance(action, argparse._SubParsersAction | argparse._HelpAction):
                continue
            takes_value = action.option_strings and action.nargs != 0
            for flag in action.option_strings or [f"{action.metavar}{action.nargs or ''}"]:
                name = f"argument {command} {flag}"
                ending = " is required" if action.required else f" = {action.default!r}"
                yield name + (ending if takes_value else "")
                yield from (f"{name} takes {choice}" for choice in action.choices or ())


def _is_bound(path: str) -> bool:
    """Whether the binding gives this name, from its own files or from the library."""
    if path.startswith("torch.utils.tensorboard.") and importlib.util.find_spec("tensorboardX") is None:
        return True  # it cannot be imported without its extra
    prefix, sources = "torch", _names.ROOT_SOURCES
    for name in path.split(".")[1:]:
        prefix, value = f"{prefix}.{name}", _names.value_of(sources, name)
        sources = _names.sources_of(prefix) if value is _names.MISSING else [value]
    return bool(sources)


def facts() -> set[str]:
    """All that is true of the library and the command today."""
    return {*_library(), *_command()}


class _Parameter(NamedTuple):
    position: int | None
    name: str | None  # None if it cannot be given by name
    default: str | None


def _parameters(arguments: ast.arguments) -> list[_Parameter]:
    positional = [*arguments.posonlyargs, *arguments.args]
    defaults = (
        [None] * (len(positional) - len(arguments.defaults)) + arguments.defaults + arguments.kw_defaults
    )
    return [
        _Parameter(
            index if node in positional else None,
            None if node in arguments.posonlyargs else node.arg,
            default and ast.unparse(default),
        )
        for index, (node, default) in enumerate(zip(positional + arguments.kwonlyargs, defaults, strict=True))
    ]


def accepts(new: str, old: str) -> bool:
    """Whether every call that the old signature allows means the same under the new one."""
    before, after = public_api.parameters(old), public_api.parameters(new)
    if (before.vararg and not after.vararg) or (before.kwarg and not after.kwarg):
        return False
    unmatched = _parameters(after)
    for promised in _parameters(before):
        matches = [
            found
            for found in unmatched
            if (promised.position in (None, found.position) and promised.name in (None, found.name))
            and promised.default in (None, found.default)
        ]
        if not matches:
            return False
        unmatched.remove(matches[0])
    # A new parameter in front of *args would take one of those.
    return all(added.default and not (before.vararg and added.position is not None) for added in unmatched)


def _split(line: str) -> tuple[str, str]:
    name, parenthesis, rest = line.partition("(")
    return name, parenthesis + rest


def broken(promises: Iterable[str], today: set[str]) -> list[str]:
    """The promises that no longer hold."""
    signatures = defaultdict(list)
    for name, signature in map(_split, today):
        signatures[name] += [signature] if signature else []

    def holds(name: str, signature: str) -> bool:
        if name.startswith("name torch."):
            return _is_bound(name.removeprefix("name "))
        return bool(signature) and any(accepts(new, signature) for new in signatures[name])

    return [line for line in promises if line not in today and not holds(*_split(line))]


def unannounced(promises: Iterable[str], changelog: str) -> list[str]:
    """Those whose name, or whose class's, the changelog does not give under HEADING."""
    parts = re.findall(rf"^{HEADING}$(.*?)(?=^#|\Z)", changelog, re.MULTILINE | re.DOTALL)
    names = [re.escape(name) for part in parts for name in re.findall("`(.+?)`", part)]
    return [
        line
        for line in promises
        if not any(re.match(rf"\w+ {name}($|[.(]| [<=]| takes| is)", line) for name in names)
    ]


def main() -> None:
    promises = [line for line in LIST.read_text(encoding="utf-8").splitlines() if not line.startswith("#")]
    if lost := unannounced(broken(promises, facts()), (ROOT / "CHANGELOG.md").read_text(encoding="utf-8")):
        advice = (
            f"Keep these, or if users gain by the change, name each with its upgrade step under {HEADING!r}:"
        )
        sys.exit("\n  ".join([advice, *lost]))


if __name__ == "__main__":
    main()
