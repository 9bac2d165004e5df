"""Writes docs/reference/ from the signatures and docstrings of the public API. With --check, only compares.

A docstring with an example is whole on a page of explained/, and its module's page has the summary and a link.
It fails if a public name has no docstring.
"""

import inspect
import re
import sys
import textwrap
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from public_api import Entry, walk

from tapegrad import _C, _help

FOLDER = Path(__file__).parent.parent / "docs" / "reference"
NOTICE = "<!-- `make docs` writes this file from the docstrings. -->"
WIDTH = 120
# These have a page apart from their package's.
OWN_PAGES = ("tapegrad.Var", "tapegrad.nn.functional")
RETURNED = "returned"
RETURNED_SUMMARY = "What functions return. These classes have no name to import."
INTRODUCTION = """\
# API reference

Names, arguments and results follow PyTorch, [with these differences](../pytorch.md). A class lists its own members, and has
those of its bases too. An override is listed only where it has its own signature or docstring. Types are in the package's
annotations, and `tapegrad COMMAND --help` has [the command's](../training.md) flags.
"""
EXPLAINED = """\
The names that are used most, each with its formula, arguments, shapes and an example. `help(name)` shows the same text.
"""
IMPORTS = """\
The examples follow `import tapegrad`, `from tapegrad import nn` and `from tapegrad.nn import functional as F`.
"""
# Each page of explained/: its title, and the Python modules that it takes, where the first match counts. The names of
# the extension go to the page that is called as their file in python/tapegrad/_help/.
TOPICS = {
    "tensors": ("Tensors", None),
    "creation": ("Making tensors", r"_constructors|_random"),
    "shapes": ("Changing shapes", None),
    "indexing": ("Indexing and sorting", None),
    "elementwise": ("Elementwise functions", None),
    "reductions": ("Reductions", None),
    "products": ("Products", None),
    "linear_algebra": ("Linear algebra and Fourier transforms", None),
    "gradients": ("Gradients", r"autograd|_C|_grad_mode|utils\.checkpoint"),
    "transforms": ("Transforms, replay and control flow", r"func|_replay"),
    "modules": (
        "Modules and their parameters",
        r"nn\.(modules\.(module|container|_)|parameter|init|utils\.clip)",
    ),
    "losses": ("Losses", r"nn\.modules\.loss"),
    "sequences": ("Recurrent layers and transformers", r"nn\..*(rnn|transformer|attention)"),
    "layers": ("Layers and activations", r"nn\.modules"),
    "functional": ("Layers and losses as functions", r"nn\.functional"),
    "optimizers": ("Optimizers and schedules", r"optim"),
    "data": ("Data and files", r"utils\.data|_serialization"),
    "distributions": ("Distributions", r"distributions"),
    "others": ("Others", r""),
}
# These belong on another page than the rest of their module.
APART = {"tapegrad.Var": "tensors", "tapegrad.nn.MultiheadAttention": "sequences"}

# A code span, or what Markdown would take for emphasis, HTML, an escape or a link.
_MARKUP = re.compile(r"(`[^`]*`)|([*<\\]|(?<!\w)_|(?<=\])\()")


def docstring(entry: Entry) -> str:
    """Without the signatures or the type that the extension puts in front. Python's own texts do not count."""
    value = entry.value
    if entry.kind in ("value", "operator") or (entry.kind == "attribute" and not hasattr(value, "__get__")):
        return ""
    if isinstance(value, _C._Function | _C._Method):
        return str(value._description)
    if value.__doc__ == type(value).__doc__:  # as a functools.partial has
        return ""
    text = inspect.cleandoc(value.__doc__ or "")
    if entry.kind == "attribute":
        return re.sub(r"^(Alias for field number \d+|[\w.]+(\[.*?\])?( \| \w+)*: )", "", text)
    return re.sub(rf"\A{_name(entry)}\(.*\)( -> .*)?(\n+|\Z)", "", text)


def _is_explained_above(entry: Entry, owner: Any) -> bool:
    """Whether a member overrides one that has a docstring."""
    name = _name(entry)
    return any(
        docstring(entry._replace(value=getattr(base, name)))
        for base in owner.__mro__[1:]
        if name in vars(base) and base.__module__.startswith("tapegrad")
    )


def undocumented(entries: list[Entry]) -> list[str]:
    """The modules, classes, functions and methods that have no docstring, and inherit none."""
    values = {entry.path: entry.value for entry in entries}
    return [
        entry.path
        for entry in entries
        if entry.kind in ("module", "class", "function", "method")
        and not (entry.first or docstring(entry) or isinstance(entry.value, property))
        and not (entry.kind == "method" and _is_explained_above(entry, values[_parent(entry)]))
    ]


def _name(entry: Entry) -> str:
    return entry.path.rpartition(".")[2]


def _parent(entry: Entry) -> str:
    return entry.path.rpartition(".")[0]


def _is_in_place_form(entry: Entry) -> bool:
    return bool(re.fullmatch(r"The in-place form of `\w+`\.", docstring(entry)))


def _page_of(module: str) -> str:
    return module if module in OWN_PAGES else ".".join(module.replace(RETURNED, "tapegrad").split(".")[:2])


def _short(path: str) -> str:
    return path.removeprefix("tapegrad.").removeprefix(f"{RETURNED}.")


def _codes(texts: list[str] | tuple[str, ...], separator: str = ", ") -> str:
    return separator.join(f"`{text}`" for text in texts)


def _escaped(text: str) -> str:
    return _MARKUP.sub(lambda match: match[1] or f"\\{match[2]}", text)


def _filled(text: str, indent: str = "", hanging: str = "") -> str:
    words = " ".join(text.split())
    options: dict[str, Any] = {"break_long_words": False, "break_on_hyphens": False}
    filled = textwrap.fill(words, WIDTH, initial_indent=indent, subsequent_indent=indent + hanging, **options)
    # A line that starts with an operator would start a list or a quote.
    return re.sub(r"\n *([-+>#=]+|\d+[.)]) ", rf" \1\n{indent}{hanging}", filled)


def _prose(text: str, indent: str = "") -> str:
    """A docstring as Markdown. Examples and indented formulas become code blocks, and the rest is filled again."""

    def block(paragraph: str) -> str:
        if paragraph.startswith((">>> ", "    ")):
            language = "pycon" if paragraph.startswith(">>> ") else ""
            return textwrap.indent(f"```{language}\n{textwrap.dedent(paragraph)}\n```", indent)
        return "\n".join(
            _filled(piece, indent, "  " if piece.startswith("- ") else "")
            for piece in re.split(r"\n(?=- )", _escaped(paragraph))
        )

    return "\n\n".join(map(block, text.split("\n\n")))


def _calls(entry: Entry) -> list[str]:
    return [_name(entry) + signature for signature in entry.signatures]


def _topic(entry: Entry) -> str:
    value = inspect.unwrap(entry.value)
    if value.__module__ == "tapegrad._C" and (text := _help.text_of(value.__qualname__)):
        return text.topic
    module = value.__module__.removeprefix("tapegrad.")
    if entry.path in APART:
        return APART[entry.path]
    return next(name for name, (_, taken) in TOPICS.items() if taken is not None and re.match(taken, module))


class _Explained:
    """The names that have an example. A function and its method share a docstring, and so a section."""

    def __init__(self, entries: list[Entry]) -> None:
        self.aliases = [entry for entry in entries if entry.kind == "class" and _parent(entry) == "tapegrad"]
        self.sections: dict[str, list[Entry]] = {}
        for entry in sorted(entries, key=lambda entry: entry.kind == "method"):
            if entry.kind != "module" and not entry.first and "\n>>> " in (text := docstring(entry)):
                self.sections.setdefault(text, []).append(entry)

    def brief(self, entry: Entry) -> tuple[str, str]:
        """For its module's page: the first paragraph as Markdown, and the rest unless that is here."""
        text = docstring(entry)
        summary, _, rest = text.partition("\n\n")
        if text not in self.sections:
            return _escaped(summary), rest
        head = self.sections[text][0]
        anchor = _short(head.path).replace(".", "").lower()
        return f"{_escaped(summary)} [More](explained/{_topic(head)}.md#{anchor})", ""

    def _names(self, entry: Entry) -> list[str]:
        """What a reader would look for: a method with its class, and a class under its other names too."""
        if entry.kind == "method":
            return [".".join(entry.path.split(".")[-2:])]
        return [_name(entry), *(_name(alias) for alias in self.aliases if alias.first == entry.path)]

    def pages(self) -> Iterator[tuple[str, list[str], list[str]]]:
        """Each page's topic, its blocks, and the names on it."""
        for topic, (title, _) in TOPICS.items():
            blocks, names = [f"# {title}", IMPORTS.rstrip()], []
            for text, entries in sorted(self.sections.items(), key=lambda pair: pair[1][0].path.lower()):
                if _topic(entries[0]) == topic:
                    calls = _codes(_calls(entries[0]), " or ") + (", and a method" if entries[1:] else "")
                    blocks += [f"## {_short(entries[0].path)}", calls, _prose(text)]
                    names += self._names(entries[0])
            if names:
                yield topic, blocks, names


def _listed(title: str, names: list[str]) -> Iterator[str]:
    if names:
        yield _filled(f"{title}: {', '.join(names)}.")


class _Reference:
    def __init__(self, entries: list[Entry]) -> None:
        self.entries = {entry.path: entry for entry in entries}
        self.explained = _Explained(entries)
        self.children = defaultdict[str, list[Entry]](list)
        for entry in entries:
            if entry.kind != "module":
                self.children[_parent(entry)].append(entry)

    def _item(self, entry: Entry) -> str:
        calls = _codes(_calls(entry) or [_name(entry)], " or ")
        summary, rest = self.explained.brief(entry)
        first = _filled(f"- {calls}: {summary}" if summary else f"- {calls}", hanging="  ")
        return f"{first}\n\n{_prose(rest, '  ')}" if rest else first

    def _is_plain_override(self, member: Entry, owner: Entry) -> bool:
        inherited = [self.entries.get(f"{base}.{_name(member)}") for base in owner.bases]
        return any(
            above and above.signatures == member.signatures and docstring(member) in ("", docstring(above))
            for above in inherited
        )

    def _members(self, owner: Entry) -> Iterator[str]:
        own = [
            member
            for member in self.children[owner.path]
            if not member.first and not self._is_plain_override(member, owner)
        ]
        in_place = filter(_is_in_place_form, own)
        shown = [m for m in own if not _is_in_place_form(m) and (m.kind == "method" or docstring(m))]
        yield "\n".join(map(self._item, shown))
        yield from _listed("In-place forms", [f"`{_name(m)}`" for m in in_place])
        for title, kind in (("Attributes", "attribute"), ("Operators", "operator")):
            yield from _listed(title, [f"`{_name(m)}`" for m in own if m.kind == kind and not docstring(m)])

    def _class(self, entry: Entry) -> Iterator[str]:
        calls = _codes(_calls(entry), " or ")
        base = f"base: `{_short(entry.bases[0])}`" if entry.bases else ""
        yield "; ".join(filter(None, [calls, base])) if calls else base.replace("base", "Base", 1)
        summary, rest = self.explained.brief(entry)
        yield from (_filled(summary), _prose(rest))
        yield from self._members(entry)

    def module(self, path: str) -> Iterator[str]:
        """What first appears in this module. A module that only repeats its package's names gives nothing."""
        names = self.children[path]
        own = [entry for entry in names if not entry.first and entry.path not in OWN_PAGES]
        # `nn.modules.linear.Linear` is only PyTorch's other way to `nn.Linear`.
        aliases = [
            f"`{_name(entry)}` is `{entry.first}`"
            for entry in names
            if entry.first and (own or path.count(".") < 2)
        ]
        if not (own or aliases):
            return
        yield f"## {path}" if path != RETURNED else "## Results"
        yield _prose(docstring(self.entries[path]) if path != RETURNED else RETURNED_SUMMARY)
        yield "\n".join(self._item(entry) for entry in own if entry.kind == "function")
        yield from _listed("Values", [f"`{_name(entry)}`" for entry in own if entry.kind == "value"])
        yield from _listed("Other names", aliases)
        for entry in own:
            if entry.kind == "class":
                yield f"{'##' if path == _page_of(path) else '###'} {_name(entry)}"
                yield from self._class(entry)

    def pages(self) -> dict[str, list[str]]:
        """The blocks of each page, by the path of its subject."""
        pages = defaultdict[str, list[str]](list)
        for path, entry in self.entries.items():
            if entry.kind == "module":
                pages[_page_of(path)] += self.module(path)
            elif path in OWN_PAGES:
                pages[path] += [f"## {path}", *self._class(entry)]
        pages["tapegrad"] += self.module(RETURNED)
        return pages


def generated(entries: list[Entry]) -> dict[str, str]:
    """The text of each file, by its name."""
    reference = _Reference(entries)
    files, rows = {}, ["| page | holds |", "|---|---|"]
    for path, blocks in sorted(reference.pages().items()):
        name = f"{_short(path)}.md"
        files[name] = [f"# {path}", *(block for block in blocks if block and block != f"## {path}")]
        summary = " ".join(docstring(reference.entries[path]).split()).partition(". ")[0].rstrip(".")
        rows.append(f"| [`{path}`]({name}) | {summary} |")
    topics = ["| page | explains |", "|---|---|"]
    for topic, blocks, names in reference.explained.pages():
        files[f"explained/{topic}.md"] = list(filter(None, blocks))
        topics.append(f"| [{TOPICS[topic][0]}](explained/{topic}.md) | {_codes(names)} |")
    files["README.md"] = [
        INTRODUCTION.rstrip(),
        *("## Explained", EXPLAINED.rstrip(), "\n".join(topics)),
        *("## Every name", "\n".join(rows)),
    ]
    return {name: "\n\n".join([NOTICE, *blocks]) + "\n" for name, blocks in files.items()}


def stale(files: dict[str, str]) -> list[str]:
    """The files that differ, are missing or are left over."""
    stored = {path.relative_to(FOLDER).as_posix(): path.read_text("utf-8") for path in FOLDER.rglob("*.md")}
    return sorted(name for name in stored | files if stored.get(name) != files.get(name))


if __name__ == "__main__":
    if sys.argv[1:] not in ([], ["--check"]):
        sys.exit(f"usage: {sys.argv[0]} [--check]")
    entries = list(walk())
    files = generated(entries)
    problems = [f"{path} has no docstring" for path in undocumented(entries)]
    for name in stale(files):
        if sys.argv[1:]:
            problems.append(f"docs/reference/{name} is out of date; run make docs")
        elif name in files:
            (FOLDER / name).parent.mkdir(exist_ok=True)
            (FOLDER / name).write_text(files[name], "utf-8")
        else:
            (FOLDER / name).unlink()
    sys.exit("\n".join(problems) or None)
