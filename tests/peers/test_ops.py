"""Every row of the case table against PyTorch: dtypes, values and gradients."""

import re

import pytest
import torch

import tapegrad as tg
from cases.checks import (
    Differentiable,
    assert_close,
    column_major,
    dtypes_of,
    has_derivative,
    rows,
    sliced,
    tensors,
    tolerance,
)

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def name_of(value):
    return str(getattr(value, "dtype", type(value))).rpartition(".")[2]


@rows(where=lambda case: case.peer)
def test_values_and_dtypes(case, kind):
    for position, dtype in enumerate(dtypes_of(case, kind)):
        ours, theirs = (tensors(library, case, case.draw(kind), dtype) for library in (tg, torch))
        try:
            expected = case.run(torch, *theirs)
        except (RuntimeError, NotImplementedError) as error:
            # PyTorch lacks some ops for the narrow dtypes, but has every row in the widest.
            if position == 0 or not re.search(
                "not implemented|only supports|unsupported dtype|doesn't support tensors", str(error), re.I
            ):
                raise
            continue
        for layout in (lambda x: x, column_major, sliced):
            results = case.run(tg, *map(layout, ours))
            assert list(map(name_of, results)) == list(map(name_of, expected)), dtype
            assert_close(results, expected, 2 * tolerance(dtype, *map(name_of, results)), dtype)


@rows(kinds="fc", where=lambda case: case.peer is True and has_derivative(case))
def test_gradients(case, kind):
    for dtype in dtypes_of(case, kind)[:2]:
        ours, theirs = (Differentiable(case, kind, library, dtype) for library in (tg, torch))
        expected = theirs.gradient(*theirs.point)
        for layout in (lambda x: x, column_major, sliced):
            assert_close(ours.gradient(*map(layout, ours.point)), expected, 20 * tolerance(dtype), dtype)
