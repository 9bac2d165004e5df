"""A tape's graph as Graphviz's DOT, and as SVG for notebooks."""

import heapq
import math
from collections.abc import Mapping
from typing import NamedTuple

from ._C import Tape, Var

Labels = Mapping[str, Var] | Mapping[Var, str] | None

_OP_COLOUR, _INPUT_COLOUR = "#dbe9f6", "#f4f0dc"
_BOX_HEIGHT, _ROW_HEIGHT, _CHARACTER_WIDTH, _MARGIN, _TIP = 40, 84, 7.5, 12, 8
_MOST_ROWS_PASSED = 6  # by a line that winds between the boxes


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
        if not isinstance(var, Var):
            raise TypeError(f"labels: must pair tensors with names, not {key!r} with {type(value).__name__}")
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
        named = ", ".join(filter(None, map(names.get, op.output_ids)))
        title = f"{named} = {op.name}" if named else op.name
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


def _rows(boxes: list[_Box]) -> tuple[list[int], list[int]]:
    """Each box's row, which is just above its first use, and the row of its last use."""
    rows: list[int] = []
    uses: list[list[int]] = [[] for _ in boxes]
    for box in boxes:
        rows.append(1 + max((rows[source] for source in box.sources), default=-1))
    for number in reversed(range(len(boxes))):
        rows[number] = min(uses[number], default=rows[number] + 1) - 1
        for source in boxes[number].sources:
            uses[source].append(rows[number])
    return rows, [max(used, default=0) for used in uses]


def _side_lanes(rows: list[int], last_uses: list[int]) -> dict[int, float]:
    """Where each value that has far to go runs down the left side, as one straight line."""
    lanes: dict[int, float] = {}
    taken: list[tuple[int, float]] = []  # until which row, and where
    for number in sorted(range(len(rows)), key=rows.__getitem__):
        if last_uses[number] - rows[number] > _MOST_ROWS_PASSED + 1:
            is_free = taken and taken[0][0] <= rows[number]
            lanes[number] = heapq.heappop(taken)[1] if is_free else _MARGIN * (len(taken) + 1)
            heapq.heappush(taken, (last_uses[number], lanes[number]))
    return lanes


def _width(box: _Box) -> float:
    import unicodedata

    columns = (sum(2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in line) for line in box.lines)
    return _CHARACTER_WIDTH * max(columns) + 2 * _MARGIN


def _shape(box: _Box, middle: float, top: float) -> str:
    import html

    width, colour = _width(box), _OP_COLOUR if box.sources else _INPUT_COLOUR
    place = f'x="{middle - width / 2}" y="{top}" width="{width}" height="{_BOX_HEIGHT}"'
    texts = (
        f'<text x="{middle}" y="{top + 17 + 15 * i}">{html.escape(line)}</text>'
        for i, line in enumerate(box.lines)
    )
    return f'<rect {place} rx="6" fill="{colour}" stroke="#555"/>{"".join(texts)}'


def _descent(start: float, end: float, top: float) -> str:
    """A path from the bottom of one row to the next row's `top`, upright at both ends."""
    bottom = top - _ROW_HEIGHT + _BOX_HEIGHT
    half = (bottom + top - _TIP) / 2
    return f"M{start},{bottom} C{start},{half} {end},{half} {end},{top - _TIP} V{top}"


def to_svg(tape: Tape, labels: Labels = None) -> str:
    """The graph as an SVG picture, which needs no Graphviz. A notebook shows a tape this way.

    `labels` is as for `to_dot`.
    """
    boxes = _boxes(tape, labels)
    rows, last_uses = _rows(boxes)
    members: list[list[int]] = [[] for _ in range(max(rows, default=0) + 1)]
    for number, row in enumerate(rows):
        members[row].append(number)
    shapes, lines, widest = [], [], 0.0
    lanes = _side_lanes(rows, last_uses)
    left = max(lanes.values(), default=0.0)
    above: dict[int, float] = {}  # where each value leaves the row above
    for row, numbers in enumerate(members):
        top = _MARGIN + row * _ROW_HEIGHT
        for number in filter(lanes.__contains__, above):
            length = (last_uses[number] - row - 1) * _ROW_HEIGHT + _BOX_HEIGHT
            lines.append(f'<path d="{_descent(above[number], lanes[number], top)} v{length}"/>')
        # Any other value that is used further down gets a lane through this row, so no line goes behind a box.
        wishes = {number: x for number, x in above.items() if last_uses[number] > row and number not in lanes}
        origins = {
            number: sorted(
                above[source] if source in above else lanes[source] for source in boxes[number].sources
            )
            for number in numbers
        }
        wishes |= {number: min(starts, default=math.inf) for number, starts in origins.items()}
        places, right = {}, left
        for number in sorted(wishes, key=wishes.__getitem__):
            if number in above:
                places[number] = right = max(right + _MARGIN, above[number])
                lines.append(f'<path d="{_descent(above[number], right, top)} v{_BOX_HEIGHT}"/>')
                continue
            width, starts = _width(boxes[number]), origins[number]
            for i, start in enumerate(starts, 1):
                end = round(right + _MARGIN + width * i / (len(starts) + 1), 1)
                lines.append(f'<path d="{_descent(start, end, top)}" marker-end="url(#tip)"/>')
            places[number] = right + _MARGIN + width / 2
            shapes.append(_shape(boxes[number], places[number], top))
            right += _MARGIN + width
        above, widest = places, max(widest, right)
    height = 2 * _MARGIN + (len(members) - 1) * _ROW_HEIGHT + _BOX_HEIGHT
    style = 'font-family="monospace" font-size="12" text-anchor="middle"'
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{widest + _MARGIN}" height="{height}" {style}>',
            '<marker id="tip" refX="8" refY="4" markerWidth="8" markerHeight="8" orient="auto">',
            '<path d="M0,0 L8,4 L0,8" fill="#555"/></marker>',
            '<rect width="100%" height="100%" fill="white"/>',  # for dark notebooks
            '<g fill="none" stroke="#555">',
            *lines,
            "</g>",
            *shapes,
            "</svg>\n",
        ]
    )
