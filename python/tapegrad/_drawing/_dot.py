"""A diagram in Graphviz's language."""

from collections import Counter, defaultdict

from ._diagram import Diagram


def _quoted(*lines: str) -> str:
    # Graphviz reads backslash escapes and HTML entities in a label.
    escaped = (line.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;") for line in lines)
    return '"' + "\\n".join(escaped) + '"'


def dot_of(diagram: Diagram) -> str:
    openings, endings = defaultdict(list), Counter(frame.end - 1 for frame in diagram.frames)
    for number, frame in reversed(list(enumerate(diagram.frames))):
        openings[frame.start].append(f"  subgraph cluster_{number} {{ label={_quoted(frame.title)};")
    lines = [
        "digraph tape {",
        '  graph [fontname="monospace", style=rounded, color=grey, labeljust=r];',
        '  node [shape=box, style="rounded,filled", fontname="monospace"];',
    ]
    for number, box in enumerate(diagram.boxes):
        lines += openings[number]
        lines.append(f'  n{number} [label={_quoted(*box.lines)}, fillcolor="{box.colour}"];')
        lines += ["  }"] * endings[number]
    for number, box in enumerate(diagram.boxes):
        lines += [f"  n{source} -> n{number};" for source in box.sources]
    return "\n".join([*lines, "}\n"])
