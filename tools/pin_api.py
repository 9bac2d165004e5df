"""Compares the public API with the list of what has been promised, and adds to that list.

    python tools/pin_api.py            records additions; refuses if a promise is broken
    python tools/pin_api.py --check    fails if a promise is broken, or an addition is not recorded

Each line of the list is one promise. A line with a signature is kept as long as every call that it allows still
means the same, and any other line as long as it stays true.
"""

import argparse
import ast
import importlib
import multiprocessing
import pkgutil
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple

import public_api

from tapegrad.compat import _names, _torch

LIST = Path(__file__).resolve().parent.parent / "tests" / "python" / "stored" / "public-api.txt"
HEADER = "# What tapegrad promises to keep. `python tools/pin_api.py` adds to it; nothing may leave it.\n"
_NEEDING_EXTRAS = {"torch.utils.tensorboard": ["FileWriter", "SummaryWriter"]}

# A line, and whether the list needs it. It does not need what follows from other lines, as an inherited method does.
Fact = tuple[str, bool]


def _library() -> Iterator[Fact]:
    entries = list(public_api.walk())
    by_path = {entry.path: entry for entry in entries}
    for entry in entries:
        name, owner = f"{entry.kind} {entry.path}", by_path.get(entry.path.rpartition(".")[0])
        if owner is not None and owner.kind == "class":
            member = entry.path.removeprefix(owner.path)
            inherited = (by_path.get(base + member) for base in owner.bases)
            is_override = any(base and base.signatures == entry.signatures for base in inherited)
            is_needed = entry.first is None and not is_override
        else:
            is_needed = entry.kind != "class" or entry.first is None
        yield from ((name + signature, is_needed) for signature in entry.signatures)
        yield name, is_needed and not entry.signatures
        yield from ((f"{name} < {base}", is_needed and base == entry.bases[0]) for base in entry.bases)
        if entry.kind == "class" and entry.first:
            yield f"{name} = {entry.first}", True


def _command() -> Iterator[Fact]:
    for command, parser in public_api.commands():
        yield f"command {command}", True
        for action in parser._actions:
            if isinstance(action, argparse._SubParsersAction | argparse._HelpAction):
                continue
            takes_value = action.option_strings and action.nargs != 0
            for flag in action.option_strings or [f"{action.metavar}{action.nargs or ''}"]:
                name = f"argument {command} {flag}"
                ending = " is required" if action.required else f" = {action.default!r}"
                yield name + (ending if takes_value else ""), True
                yield from ((f"{name} takes {choice}", True) for choice in action.choices or ())


def _under_torch(path: str, source: Any) -> Iterator[str]:
    """What the binding adds to the library's names, in a file or a namespace of `compat._torch`."""
    is_namespace = isinstance(source, SimpleNamespace)
    names = set(vars(source) if is_namespace else getattr(source, "__all__", ()))
    if path == "torch.multiprocessing":
        names -= set(multiprocessing.__all__)  # Python's own, which differ by version
    yield from (f"{path}.{name}" for name in names)
    for name, value in vars(source).items():
        if isinstance(value, SimpleNamespace):
            yield from _under_torch(f"{path}.{name}", value)
    for child in pkgutil.iter_modules(getattr(source, "__path__", [])):
        inner = f"{path}.{child.name}"
        if inner == "torch.utils._event_file":
            continue
        if inner in _NEEDING_EXTRAS:
            yield from (f"{inner}.{name}" for name in _NEEDING_EXTRAS[inner])
        else:
            yield from _under_torch(inner, importlib.import_module(f"{source.__name__}.{child.name}"))


def _is_bound(path: str) -> bool:
    """Whether the binding gives this name, from its own files or from the library."""
    prefix, sources = "torch", _names.ROOT_SOURCES
    for name in path.split(".")[1:]:
        prefix, value = f"{prefix}.{name}", _names.value_of(sources, name)
        sources = _names.sources_of(prefix) if value is _names.MISSING else [value]
    return bool(sources)


def facts() -> list[Fact]:
    """All that is true of the API today."""
    return [
        *_library(),
        *_command(),
        *((f"name {path}", True) for path in sorted(set(_under_torch("torch", _torch)))),
    ]


def _with_moved_names(today: list[Fact], promises: list[str]) -> list[Fact]:
    """A name that the binding once added stays promised after it moves into the library."""
    unlisted = sorted(set(promises) - {line for line, _ in today})
    moved = [
        line for line in unlisted if line.startswith("name torch.") and _is_bound(line.removeprefix("name "))
    ]
    return today + [(line, True) for line in moved]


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


def broken(promises: Iterable[str], today: list[Fact]) -> list[str]:
    """The promises that no longer hold."""
    lines, signatures = {line for line, _ in today}, defaultdict(list)
    for name, signature in map(_split, lines):
        signatures[name] += [signature] if signature else []

    def holds(name: str, signature: str) -> bool:
        return bool(signature) and any(accepts(new, signature) for new in signatures[name])

    return [line for line in promises if line not in lines and not holds(*_split(line))]


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description="Pins the public API.")
    parser.add_argument("--check", action="store_true", help="change nothing")
    parser.add_argument("--list", type=Path, default=LIST, help="the file of promises")
    arguments = parser.parse_args(argv)
    promises = arguments.list.read_text(encoding="utf-8").removeprefix(HEADER).splitlines()
    today = _with_moved_names(facts(), promises)
    needed = list(dict.fromkeys(line for line, is_needed in today if is_needed))
    if lost := broken(promises, today):
        sys.exit("\n  ".join(["These were promised, and are gone or have changed:", *lost]))
    if not arguments.check:
        arguments.list.write_text(HEADER + "".join(f"{line}\n" for line in needed), encoding="utf-8")
    elif added := sorted(set(needed) - set(promises)):
        advice = "These are new. Hide them, or promise them for ever with `python tools/pin_api.py`:"
        sys.exit("\n  ".join([advice, *added]))


if __name__ == "__main__":
    main()
