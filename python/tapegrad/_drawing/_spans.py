"""A tape's ops as a tree: modules hold their ops and their children, and repeats are folded."""

from __future__ import annotations

from collections import deque
from dataclasses import dataclass, field

from .._types import Operation
from .calls import Call

_LONGEST_PERIOD = 64


@dataclass(eq=False)
class Span:
    """Neighbouring ops: one, those of a module's call, or repeats of those just before. A closed span is one box."""

    start: int
    end: int
    pattern: int  # the same for spans that apply the same ops to the same shapes
    call: Call | None = None
    children: list[Span] = field(default_factory=list)
    repeats: int = 0
    is_open: bool = False


def tree_of(operations: list[Operation], calls: list[Call]) -> list[Span]:
    patterns: dict[object, int] = {}

    def pattern(key: object) -> int:
        return patterns.setdefault(key, len(patterns))

    spans: list[Span] = []

    def add_ops(end: int) -> None:
        for at in range(spans[-1].end if spans else 0, end):
            op = operations[at]
            key = op.name, op.input_shapes, op.output_shapes
            # `x += y` is on the tape as `add`, and then as the write of that result.
            is_its_write = spans and not spans[-1].call and op.name == f"{operations[at - 1].name}_"
            spans.append(Span(spans.pop().start if is_its_write else at, at + 1, pattern(key)))

    for call in calls:
        add_ops(call.end)
        children: deque[Span] = deque()
        while spans and spans[-1].start >= call.start:
            children.appendleft(spans.pop())
        key = type(call.module), *(child.pattern for child in children)
        spans.append(Span(call.start, call.end, pattern(key), call, list(children)))
    add_ops(len(operations))
    return spans


def _repeats(patterns: list[int], at: int, period: int) -> int:
    """How often the `period` patterns from `at` on come again, right after themselves."""
    end = at + period
    while end < len(patterns) and patterns[end] == patterns[end - period]:
        end += 1
    return (end - at) // period - 1


def folded(spans: list[Span]) -> list[Span]:
    """Of each run of like spans, the first stays, and one span stands for the others."""
    patterns, kept, at = [span.pattern for span in spans], [], 0
    while at < len(spans):
        period = max(
            range(1, _LONGEST_PERIOD + 1), key=lambda period: period * _repeats(patterns, at, period)
        )
        repeats = _repeats(patterns, at, period)
        rest = spans[at + period : at + period * (repeats + 1)]
        if not rest or rest[-1].end - rest[0].start < 4:
            period, rest = 1, []
        for span in spans[at : at + period]:
            span.children = folded(span.children)
            kept.append(span)
        if rest:
            kept.append(Span(rest[0].start, rest[-1].end, -1, children=rest, repeats=repeats))
        at += period + len(rest)
    return kept


def open_all(spans: list[Span]) -> None:
    for span in spans:
        span.is_open = span.call is not None
        open_all(span.children)


def open_some(spans: list[Span], room: int) -> None:
    """Opens modules from the outside in, while there is room. Of modules with the same parts, it opens the first."""
    waiting, seen = deque(spans), set()
    room -= len(spans)
    while waiting:
        span = waiting.popleft()
        parts = [child.call and type(child.call.module) for child in span.children]
        if span.call is None or not (any(parts) or len(spans) == 1 == spans.count(span)):
            continue
        kind = type(span.call.module), *parts
        if kind not in seen and (len(parts) - 1 <= room or spans == [span]):
            seen.add(kind)
            span.is_open, room = True, room - len(parts) + 1
            waiting += span.children
