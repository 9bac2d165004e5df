"""What a drawing of a tape shows: boxes, the lines between them, and frames around a module's boxes."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from .._C import Tape, Var
from . import Labels
from ._spans import Span, folded, open_all, open_some, tree_of
from .calls import calls_on

OP, GROUP, INPUT, CONSTANT = "#dbe9f6", "#c9e7cf", "#f4f0dc", "#ececec"
_MOST_NEW_INPUTS = 2  # of a box for repeats, which may each have their own


class Box(NamedTuple):
    lines: list[str]
    colour: str
    sources: list[int]  # empty for a tensor from outside the tape


class Frame(NamedTuple):
    """Around the boxes from `start` to before `end`."""

    title: str
    start: int
    end: int
    depth: int


@dataclass
class Diagram:
    boxes: list[Box] = field(default_factory=list)  # each after its sources
    frames: list[Frame] = field(default_factory=list)  # each after those inside it


def _printable(text: str) -> str:
    return "".join(c if c.isprintable() else " " for c in text)


def _numbers(values: Any) -> str:
    if isinstance(values, list):
        return f"[{', '.join(map(_numbers, values))}]"
    return f"{values:.4g}" if isinstance(values, float | complex) else str(values)


def _details(shape: tuple[int, ...], glimpse: tuple[Var | None, Var | None, bool] | None) -> list[str]:
    """The shape, or for a small tensor its value and gradient."""
    value, gradient, _ = glimpse or (None, None, False)
    lines = [str(tuple(shape)) if value is None else _numbers(value.tolist())]
    return lines if value is None or gradient is None else [*lines, f"grad {_numbers(gradient.tolist())}"]


class _Builder:
    def __init__(self, tape: Tape, labels: Labels) -> None:
        self.diagram = Diagram()
        self.operations, self._glimpses = tape.operations, tape._glimpses()
        self._producers = {(edge.consumer, edge.var_id): edge.producer for edge in tape.edges}
        self._names: dict[int, str] = {}
        self._paths: dict[int, str] = {}  # by the ids of modules
        self._op_boxes: dict[int, int] = {}
        self._input_boxes: dict[int, int] = {}
        self.spans = tree_of(self.operations, calls_on(tape))
        self._name_modules()
        for key, value in (labels or {}).items():
            var, name = (key, value) if isinstance(key, Var) else (value, key)
            if not isinstance(var, Var):
                raise TypeError(
                    f"labels: must pair tensors with names, not {key!r} with {type(value).__name__}"
                )
            self._names[var.id] = str(name)

    def _name_modules(self) -> None:
        """Names count from the outermost modules that were called, or from their classes if there are several."""
        roots = {id(span.call.module): span.call.module for span in self.spans if span.call}
        has_weights = [root for root in roots.values() if next(root.parameters(), None) is not None]
        for root in roots.values():
            prefix = type(root).__name__ if len(has_weights) > 1 else ""
            for path, module in root.named_modules(prefix=prefix):
                self._paths.setdefault(id(module), "" if module is root else path)
            for name, tensor in (*root.named_parameters(prefix), *root.named_buffers(prefix)):
                self._names.setdefault(tensor.id, name)

    def _glimpse(self, at: int, is_output: bool, i: int) -> Any:
        return self._glimpses[at][is_output][i] if at < len(self._glimpses) else None

    def _title(self, module: Any) -> str:
        return ": ".join(filter(None, (self._paths.get(id(module)), type(module).__name__)))

    def _add(self, lines: list[str], colour: str, sources: list[int]) -> int:
        self.diagram.boxes.append(Box([_printable(line) for line in lines], colour, sources))
        return len(self.diagram.boxes) - 1

    def _add_input(self, at: int, i: int) -> None:
        var_id, glimpse = self.operations[at].input_ids[i], self._glimpse(at, False, i)
        details = _details(self.operations[at].input_shapes[i], glimpse)
        is_constant = var_id not in self._names and glimpse and glimpse[0] is not None and not glimpse[2]
        lines = details if is_constant else [self._names.get(var_id, "input"), *details]
        self._input_boxes[var_id] = self._add(lines, CONSTANT if is_constant else INPUT, [])

    def _sources(self, span: Span) -> list[int]:
        """A closed module shows its arguments, and keeps its parameters and constants to itself."""
        sources = []
        room = _MOST_NEW_INPUTS if span.repeats and not any(child.call for child in span.children) else 0
        for at in range(span.start, span.end):
            for i, var_id in enumerate(self.operations[at].input_ids):
                if (producer := self._producers.get((at, var_id))) is not None:
                    sources += [self._op_boxes[producer]] if producer < span.start else []
                    continue
                is_shown = var_id in span.call.argument_ids if span.call else not span.repeats
                if room and var_id in self._names and var_id not in self._input_boxes:
                    is_shown, room = True, room - 1
                if var_id != 0 and is_shown and var_id not in self._input_boxes:
                    self._add_input(at, i)
                sources += [self._input_boxes[var_id]] if var_id in self._input_boxes else []
        return list(dict.fromkeys(sources)) if span.end - span.start > 1 or span.children else sources

    def _heading(self, span: Span) -> list[str]:
        if span.call:
            return [self._title(span.call.module)]
        if not span.repeats:
            return [self.operations[span.end - 1].name]
        period = len(span.children) // span.repeats
        last = span.children[-1].call
        what = (
            f"the last {period} steps"
            if period > 1
            else type(last.module).__name__
            if last
            else "the last op"
        )
        lines = [f"{what} {span.repeats} more time{'s' * (span.repeats > 1)}"]
        return [*lines, f"up to {path}"] if last and (path := self._paths.get(id(last.module))) else lines

    def add(self, spans: list[Span], depth: int) -> None:
        for span in spans:
            if span.is_open and span.call:
                start, is_framed = len(self.diagram.boxes), self.spans != [span]
                self.add(span.children, depth + is_framed)
                if is_framed:
                    title = _printable(self._title(span.call.module))
                    self.diagram.frames.append(Frame(title, start, len(self.diagram.boxes), depth))
                continue
            last = self.operations[span.end - 1]
            title, *lines = self._heading(span)
            named = ", ".join(filter(None, map(self._names.get, last.output_ids)))
            lines = [f"{named} = {title}" if named else title, *lines]
            lines += _details(last.output_shapes[0], self._glimpse(span.end - 1, True, 0))
            box = self._add(lines[:3], GROUP if span.children else OP, self._sources(span))
            self._op_boxes.update(dict.fromkeys(range(span.start, span.end), box))


def diagram_of(tape: Tape, labels: Labels, max_boxes: int | None) -> Diagram:
    builder = _Builder(tape, labels)
    tensors = {var_id for op in builder.operations for var_id in (*op.input_ids, *op.output_ids[:1])}
    if max_boxes is None or len(tensors) <= max_boxes:
        open_all(builder.spans)
    else:
        builder.spans = folded(builder.spans)
        open_some(builder.spans, max_boxes)
    builder.add(builder.spans, 0)
    return builder.diagram
