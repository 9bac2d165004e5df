"""Writes the generated parts of python/tapegrad/_C.pyi from the binding table. With --check, only compares."""

import re
import subprocess
import sys
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tapegrad import _C

STUB = Path(__file__).parent.parent / "python" / "tapegrad" / "_C.pyi"
# Var has methods with these names, which hide the types inside the class.
HIDDEN_TYPES = re.compile(r"(?<![\w.'])(int|float|bool)\b(?!')")


def _typed(signature: str) -> str:
    return re.sub(r"(: |-> )(dtype|layout)\b", r"\1_types.\2", HIDDEN_TYPES.sub(r"builtins.\1", signature))


def _definitions(name: str, function: Any) -> Iterator[str]:
    signatures = function._signatures
    for position, signature in enumerate(signatures):
        if len(signatures) > 1:
            yield "@overload"
        yield f"def {name}{_typed(signature)}:"
        has_doc = position == 0 and function._summary
        body = textwrap.fill(f'"""{function._summary}"""', 100, break_on_hyphens=False) if has_doc else "..."
        yield from (f"    {line}" for line in body.splitlines())


def _properties(kind: type) -> Iterator[str]:
    """A property's docstring starts with its type."""
    for name, member in vars(kind).items():
        if type(member).__name__ == "getset_descriptor" and member.__doc__:
            annotation, _, doc = member.__doc__.partition(": ")
            annotation = _typed(f": {annotation}")[2:]
            yield from ("@property", f"def {name}(self) -> {annotation}:", f'    """{doc}"""')
            if "Can be assigned" in doc:
                yield from (f"@{name}.setter", f"def {name}(self, value: {annotation}) -> None: ...")


def _rows(scope: object, kind: type) -> Iterator[str]:
    for name, member in sorted(vars(scope).items()):
        if isinstance(member, kind):
            yield from _definitions(name, member)


def generated(text: str) -> str:
    parts = {
        "methods": ["    " + line for line in (*_properties(_C.Var), *_rows(_C.Var, _C._Method))],
        "functions": list(_rows(_C, _C._Function)),
        "names": [f"__all__ = {sorted(name for name in vars(_C) if not name.startswith('_'))}"],
    }
    for part, lines in parts.items():
        start = text.index("\n", text.index(f"# Generated {part}")) + 1
        end = text.rindex("\n", 0, text.index(f"# End of the generated {part}"))
        text = text[:start] + "\n".join(lines) + text[end:]
    command = [sys.executable, "-m", "ruff", "format", "--stdin-filename", str(STUB)]
    return subprocess.run(command, input=text, capture_output=True, text=True, check=True).stdout


if __name__ == "__main__":
    current = STUB.read_text()
    if sys.argv[1:] != ["--check"]:
        STUB.write_text(generated(current))
    elif generated(current) != current:
        sys.exit(f"{STUB.name} is out of date; run make stubs")
