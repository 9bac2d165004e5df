"""The manual's pages, taken apart into code blocks, code spans, links and anchors."""

import re
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[2]
_FENCED = re.compile(r"^```(\w*)\n(.*?)^```\n", re.MULTILINE | re.DOTALL)
_SPAN = re.compile(r"`([^`]+)`")
_LABEL = re.compile(r"(?://|#) (New file|New row|From):? (\S+)\n")


class Block(NamedTuple):
    """`label` and `path` come from a first line such as `// From csrc/ops/elementwise/functions.cpp`."""

    language: str
    code: str
    line: int
    label: str | None
    path: str | None


class Page:
    def __init__(self, path):
        self.path, self.name = path, path.relative_to(ROOT).as_posix()
        text = path.read_text("utf-8")
        self.prose = _FENCED.sub("", text)
        self.blocks = []
        for match in _FENCED.finditer(text):
            label = _LABEL.match(match[2])
            line = text.count("\n", 0, match.start(2)) + 1
            if label:
                self.blocks.append(Block(match[1], match[2][label.end() :], line + 1, *label.groups()))
            else:
                self.blocks.append(Block(match[1], match[2], line, None, None))

    def __repr__(self):
        return self.name

    def plain(self, language):
        """The blocks that stand by themselves."""
        return [block for block in self.blocks if block.language == language and not block.label]

    def output_of(self, block):
        """The `text` block that follows this one, if one does."""
        following = self.blocks[self.blocks.index(block) + 1 :][:1]
        return next((shown.code for shown in following if shown.language == "text"), None)

    def spans(self):
        return [" ".join(span.split()) for span in _SPAN.findall(self.prose)]

    def links(self):
        return re.findall(r"\]\((?!https?:)([^)]+)\)", _SPAN.sub("", self.prose))

    def anchors(self):
        """As GitHub makes them of the headings."""
        headings = re.findall(r"^#+ (.*)", self.prose, re.MULTILINE)
        return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def pages():
    return [Page(path) for path in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])]
