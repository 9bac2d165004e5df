"""A tape's graph as Graphviz's DOT, and as SVG for notebooks. What only a drawing needs is imported when one is made."""

from __future__ import annotations

from collections.abc import Mapping

from .._C import Tape, Var

Labels = Mapping[str, Var] | Mapping[Var, str] | None


def to_dot(tape: Tape, labels: Labels = None, *, max_boxes: int | None = 40) -> str:
    """The graph in Graphviz's DOT language. The arguments are those of `to_svg`."""
    from ._diagram import diagram_of
    from ._dot import dot_of

    return dot_of(diagram_of(tape, labels, max_boxes))


def to_svg(tape: Tape, labels: Labels = None, *, max_boxes: int | None = 40) -> str:
    """The graph as an SVG picture, which needs no Graphviz. A notebook shows a tape this way.

    `labels` pairs tensors with their names, either way round; the parameters of modules have theirs already. If there
    would be more than about `max_boxes` boxes, repeats are folded and modules drawn as one box each. None draws every op.
    """
    from ._diagram import diagram_of
    from ._svg import svg_of

    return svg_of(diagram_of(tape, labels, max_boxes))
