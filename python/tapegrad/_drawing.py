"""A tape's graph as Graphviz's DOT, and as SVG for notebooks."""

import html
from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from ._C import Tape, Var

Labels = Mapping[str, Var] | Mapping[Var, str] | None

_OP_COLOUR, _INPUT_COLOUR = "#dbe9f6", "#f4f0dc"
_BOX_HEIGHT, _ROW_HEIGHT, _CHARACTER_WIDTH, _MARGIN = 40, 72, 7.5, 12


class _Box(NamedTuple):
    lines: tuple[str, str]
    sources: list[int]  # empty for a tensor from outside the tape


def _printable(text: str) -> str:
    return "".join(c if c.isprintable() else " " for c in text)


def _boxes(tape: Tape, labels: Labels) -> list[_Box]:
    """Each box comes after its sources."""
    names = {}
    for key, value in (labels or {}).items():
        var, name = (key, value) if isinstance(key, Var) else (value, key)
        assert isinstance(var, Var)
        names[var.id] = str(name)
    producers = {(edge.consumer, edge.var_id): edge.producer for edge in tape.edges}
    boxes: list[_Box] = []
    op_boxes: list[int] = []
    input_boxes: dict[int, int] = {}
    for number, op in enumerate(tape.operations):
        sources = []
        for var_id, shape in zip(op.input_ids, op.input_shapes, strict=True):
            if (number, var_id) in producers:
                sources.append(op_boxes[producers[number, var_id]])
            elif var_id != 0:
                if var_id not in input_boxes:
                    input_boxes[var_id] = len(boxes)
                    boxes.append(_Box((_printable(names.get(var_id, "input")), str(tuple(shape))), []))
                sources.append(input_boxes[var_id])
        title = f"{names[op.output_ids[0]]} = {op.name}" if op.output_ids[0] in names else op.name
        op_boxes.append(len(boxes))
        boxes.append(_Box((_printable(title), str(tuple(op.output_shapes[0]))), sources))
    return boxes


def to_dot(tape: Tape, labels: Labels = None) -> str:
    """The graph in Graphviz's DOT language, with op names and shapes.

    `labels` pairs tensors with their names, either way round; `dict(model.named_parameters())` will do.
    """
    lines = ["digraph tape {", '  node [shape=box, style="rounded,filled", fontname="monospace"];']
    for number, box in enumerate(_boxes(tape, labels)):
        # Graphviz reads backslash escapes and HTML entities in a label.
        text = "\\n".join(
            line.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;") for line in box.lines
        )
        lines.append(
            f'  n{number} [label="{text}", fillcolor="{_OP_COLOUR if box.sources else _INPUT_COLOUR}"];'
        )
        lines += [f"  n{source} -> n{number};" for source in box.sources]
    return "\n".join([*lines, "}\n"])


def _rows(boxes: list[_Box]) -> list[int]:
    """An op lies below all its sources, and an input just above its first use."""
    rows: dict[int, int] = {}
    for number, box in enumerate(boxes):
        if box.sources:
            rows[number] = 1 + max(rows.get(source, 0) for source in box.sources)
            for source in box.sources:
                rows.setdefault(source, rows[number] - 1)
    return [rows.get(number, 0) for number in range(len(boxes))]


def to_svg(tape: Tape, labels: Labels = None) -> str:
    """The same graph as an SVG picture, which needs no Graphviz. A notebook shows a tape this way."""
    boxes = _boxes(tape, labels)
    rows, used, left = _rows(boxes), defaultdict[int, float](float), 4 * _MARGIN
    places, shapes, arrows = [], [], []
    for box, row in zip(boxes, rows, strict=True):
        width = _CHARACTER_WIDTH * max(map(len, box.lines)) + 2 * _MARGIN
        x, y = left + used[row], _MARGIN + row * _ROW_HEIGHT
        used[row] += width + _MARGIN
        places.append((x, x + width / 2, y))
        colour = _OP_COLOUR if box.sources else _INPUT_COLOUR
        shapes.append(
            f'<rect x="{x}" y="{y}" width="{width}" height="{_BOX_HEIGHT}" rx="6" fill="{colour}" stroke="#555"/>'
        )
        shapes += [
            f'<text x="{x + width / 2}" y="{y + 17 + 15 * i}">{html.escape(line)}</text>'
            for i, line in enumerate(box.lines)
        ]
        for source in box.sources:
            side, middle, top = places[source]
            bottom, level = top + _BOX_HEIGHT, y + _BOX_HEIGHT / 2
            # An edge that skips rows goes round them, on the side where it starts.
            if rows[source] == row - 1:
                path = f"M{middle},{bottom} L{x + width / 2},{y}"
            elif side == left:
                path = f"M{side},{bottom - _BOX_HEIGHT / 2} C0,{bottom} 0,{level} {x},{level}"
            else:
                path = f"M{middle},{bottom} Q{max(middle, x + width + _MARGIN)},{level} {x + width},{level}"
            arrows.append(f'<path d="{path}" fill="none" stroke="#555" marker-end="url(#tip)"/>')
    size = (
        f'width="{left + max(used.values(), default=0)}" height="{(max(rows, default=0) + 1) * _ROW_HEIGHT}"'
    )
    tip = '<marker id="tip" refX="8" refY="4" markerWidth="8" markerHeight="8" orient="auto">'
    tip += '<path d="M0,0 L8,4 L0,8" fill="#555"/></marker>'
    style = 'font-family="monospace" font-size="12" text-anchor="middle"'
    return "\n".join(
        [f'<svg xmlns="http://www.w3.org/2000/svg" {size} {style}>', tip, *arrows, *shapes, "</svg>"]
    )
