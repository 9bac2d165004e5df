"""Looks for sizes at which no trace holds yet. The file fails at those that it overlooks, so it need not be thorough."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from .._values import OnnxExporterError
from ._conditions import Conditions, Sizes
from ._formulas import Formula, evaluator, parts_of

MOST_TRACES = 256
_LONGEST_LINE, _LARGEST_GRID = 1 << 14, 1 << 16


def _grid(ranges: Mapping[str, range], formulas: list[Formula], tried: Collection[Sizes]) -> Any:
    """A row for each dimension, and the tried sizes first. Each is varied alone, and all together over fewer sizes."""
    named = {
        int(part)
        for f in formulas
        for part in parts_of(f)
        if type(part) in (int, float) and abs(part) < 2**62
    }
    near = sorted({number + offset for number in named for offset in (-1, 0, 1)})
    points = np.array([[sizes[name] for sizes in tried] for name in ranges])
    parts, axes = [points], []
    for row, sizes in enumerate(ranges.values()):
        likely = [size for size in (*sizes[:3], *points[row].tolist(), *near) if size in sizes]
        line = list(dict.fromkeys((*likely, *sizes[:_LONGEST_LINE])))
        parts.append(np.repeat(points[:, :1], len(line), 1))
        parts[-1][row] = line
        axes.append(line[: int(_LARGEST_GRID ** (1 / len(ranges)))])
    if 1 < len(ranges) <= 16:
        parts.append(np.stack(np.meshgrid(*axes)).reshape(len(axes), -1))
    return np.concatenate(parts, 1)


def untried(conditions: Conditions, ranges: Mapping[str, range], tried: Collection[Sizes]) -> list[Sizes]:
    """Sizes for each set of answers that no trace had, and for the extremes of each of the extents."""
    paths = {frozenset(note[:2] for note in path) for path in conditions.paths}
    notes = {note.formula: note for path in conditions.paths for note in path}
    doubts, extents = [*conditions.least, *conditions.fitter.doubts], conditions.extents()
    if not (formulas := [*notes, *doubts, *extents]):
        return []
    grid = _grid(ranges, formulas, tried)
    value = evaluator(dict(zip(ranges, grid, strict=True)))
    is_held, is_sure = np.zeros(grid.shape[1], bool), np.ones(grid.shape[1], bool)
    for path in paths:
        is_held |= np.logical_and.reduce([is_sure, *(value(formula) == answer for formula, answer in path)])
    for doubt in doubts:
        is_sure = is_sure & value(doubt)
    is_open, picks = ~(is_held & is_sure), []
    for formula, (least, most) in extents.items():
        sizes = value(formula)
        picks += [i for i in (sizes.argmin(), sizes.argmax()) if not least <= sizes[i] <= most]
        is_open &= (least <= sizes) & (sizes <= most)
    members = np.flatnonzero(is_open)
    kinds = np.zeros(len(members), np.int64)  # equal for sizes that have all the answers in common
    for formula in (*sorted(notes, key=lambda formula: bool(notes[formula].escape)), *doubts):
        answers, own = np.unique(value(formula)[members], return_inverse=True)
        kinds = np.unique(kinds * len(answers) + own, return_inverse=True)[1]
        if formula in notes and notes[formula].escape and kinds.max(initial=0) >= MOST_TRACES:
            raise OnnxExporterError(
                f"export: a dynamic size turns into {notes[formula].escape} at {notes[formula].line}, so the model may "
                "do anything at a size that is not traced. Pass the size to tensor ops, arithmetic and comparisons as "
                "it is, as in `n // 2` or `n ** 0.5`; or make it static, or allow at most "
                f"{MOST_TRACES} sizes with Dim(min=, max=), which are then all traced"
            )
    for kind in np.setdiff1d(kinds, kinds[members < len(tried)])[: MOST_TRACES + 1]:
        alike = members[kinds == kind]
        alike = alike[np.argsort(grid[:, alike].sum(0), kind="stable")]
        # A doubt is about where a step lies, and is halved by a size in the middle.
        picks.append(alike[0 if is_sure[alike[0]] else len(alike) // 2])
    points = [dict(zip(ranges, grid[:, i].tolist(), strict=True)) for i in picks]
    return [sizes for sizes in points if sizes not in [{name: old[name] for name in ranges} for old in tried]]
