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


def _docstring(text: str) -> str:
    """Indented and quoted. The summary is filled again, and the rest keeps its lines."""
    summary, _, rest = text.partition("\n\n")
    first = textwrap.fill(f'"""{summary}' + ("" if rest else '"""'), 100, break_on_hyphens=False)
    return textwrap.indent(f'{first}\n\n{rest}\n"""' if rest else first, "    ")


def _with_class_docstring(text: str, kind: type) -> str:
    old = re.search(rf'^class {kind.__name__}\b.*\n(    """(?s:.*?)""")', text, re.MULTILINE)
    assert old and kind.__doc__
    return text[: old.start(1)] + _docstring(kind.__doc__) + text[old.end(1) :]


def _definitions(name: str, function: Any) -> Iterator[str]:
    signatures = function._signatures
    for position, signature in enumerate(signatures):
        if len(signatures) > 1:
            yield "@overload"
        yield f"def {name}{_typed(signature)}:"
        has_doc = position == 0 and function._summary
        yield from (_docstring(function._description) if has_doc else "    ...").splitlines()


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
    for kind in vars(_C).values():
        if isinstance(kind, type) and ">>> " in str(kind.__doc__):
            text = _with_class_docstring(text, kind)
    command = [sys.executable, "-m", "ruff", "format", "--stdin-filename", str(STUB)]
    return subprocess.run(command, input=text, capture_output=True, text=True, check=True).stdout


if __name__ == "__main__":
    current = STUB.read_text()
    if sys.argv[1:] != ["--check"]:
        STUB.write_text(generated(current))
    elif generated(current) != current:
        sys.exit(f"{STUB.name} is out of date; run make stubs")
