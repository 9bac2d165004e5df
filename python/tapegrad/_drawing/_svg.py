"""Lays a diagram out in rows, and writes it as SVG."""

import heapq
import html
import math
import unicodedata

from ._diagram import Box, Diagram, Frame

_BOX_HEIGHT, _ROW_HEIGHT, _CHARACTER_WIDTH, _MARGIN, _TIP = 52, 88, 7.5, 12, 8
_MOST_ROWS_PASSED = 6  # by a line that winds between the boxes
_FRAME_GAP = 4  # between frames that lie inside each other


def _rows(diagram: Diagram) -> tuple[list[int], list[int]]:
    """Each box's row, which is just above its first use, and the row of its last use.

    A frame takes whole rows, so with frames the ops keep their order, and each has a row to itself.
    """
    boxes = diagram.boxes
    rows: list[int] = []
    uses: list[list[int]] = [[] for _ in boxes]
    for number, box in enumerate(boxes):
        if diagram.frames:
            rows.append(rows[-1] + bool(box.sources or boxes[number - 1].sources) if rows else 0)
        else:
            rows.append(1 + max((rows[source] for source in box.sources), default=-1))
    for number in reversed(range(len(boxes))):
        if not diagram.frames:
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


def _width(*lines: str) -> float:
    columns = (sum(2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in line) for line in lines)
    return _CHARACTER_WIDTH * max(columns) + 2 * _MARGIN


def _top(row: int) -> int:
    return 2 * _MARGIN + row * _ROW_HEIGHT


def _shape(box: Box, middle: float, top: float) -> str:
    width = _width(*box.lines)
    place = f'x="{middle - width / 2}" y="{top}" width="{width}" height="{_BOX_HEIGHT}"'
    first = top + _BOX_HEIGHT / 2 + 11.5 - 7.5 * len(box.lines)
    texts = (
        f'<text x="{middle}" y="{first + 15 * i}">{html.escape(line)}</text>'
        for i, line in enumerate(box.lines)
    )
    return f'<rect {place} rx="6" fill="{box.colour}" stroke="#555"/>{"".join(texts)}'


def _frame(frame: Frame, rows: list[int], level: int, right: float) -> str:
    """Its title is to the right of every box. `level` counts the frames around it that start in the same row."""
    inset = _FRAME_GAP * min(frame.depth, 3)
    top = _top(rows[frame.start]) - 16 + inset
    bottom, left, right = _top(rows[frame.end - 1]) + _BOX_HEIGHT + 16 - inset, 2 + inset, right - inset
    return (
        f'<path d="M{left},{top} H{right} V{bottom} H{left} Z" fill="#000" fill-opacity="0.02" stroke="#bbb"/>'
        f'<text x="{right - 6}" y="{top + 14 + 11 * level}" text-anchor="end" fill="#555">{html.escape(frame.title)}</text>'
    )


def _descent(start: float, end: float, top: float) -> str:
    """A path from the bottom of one row to the next row's `top`, upright at both ends."""
    bottom = top - _ROW_HEIGHT + _BOX_HEIGHT
    half = (bottom + top - _TIP) / 2
    return f"M{start},{bottom} C{start},{half} {end},{half} {end},{top - _TIP} V{top}"


def svg_of(diagram: Diagram) -> str:
    boxes = diagram.boxes
    rows, last_uses = _rows(diagram)
    members: list[list[int]] = [[] for _ in range(max(rows, default=0) + 1)]
    for number, row in enumerate(rows):
        members[row].append(number)
    shapes, lines, widest = [], [], 0.0
    lanes = _side_lanes(rows, last_uses)
    left = max(lanes.values(), default=0.0)
    above: dict[int, float] = {}  # where each value leaves the row above
    for row, numbers in enumerate(members):
        top = _top(row)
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
            width, starts = _width(*boxes[number].lines), origins[number]
            for i, start in enumerate(starts, 1):
                end = round(right + _MARGIN + width * i / (len(starts) + 1), 1)
                lines.append(f'<path d="{_descent(start, end, top)}" marker-end="url(#tip)"/>')
            places[number] = right + _MARGIN + width / 2
            shapes.append(_shape(boxes[number], places[number], top))
            right += _MARGIN + width
        above, widest = places, max(widest, right)
    widest += max((_width(frame.title) + _MARGIN for frame in diagram.frames), default=0)
    frames, levels = [], dict[int, int]()
    for frame in reversed(diagram.frames):
        levels[frame.start] = levels.get(frame.start, -1) + 1
        frames.append(_frame(frame, rows, levels[frame.start], widest + _MARGIN - 2))
    height = _top(len(members) - 1) + _BOX_HEIGHT + 2 * _MARGIN
    style = 'font-family="monospace" font-size="12" text-anchor="middle"'
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{widest + _MARGIN}" height="{height}" {style}>',
            '<marker id="tip" refX="8" refY="4" markerWidth="8" markerHeight="8" orient="auto">',
            '<path d="M0,0 L8,4 L0,8" fill="#555"/></marker>',
            '<rect width="100%" height="100%" fill="white"/>',  # for dark notebooks
            *frames,
            '<g fill="none" stroke="#555">',
            *lines,
            "</g>",
            *shapes,
            "</svg>\n",
        ]
    )
