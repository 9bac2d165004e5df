"""The one table of cases. Each row is checked for values, derivatives and batching, and against PyTorch."""

from . import (
    elementwise,
    formulas,
    fourier,
    functional,
    indexing,
    layers,
    linear_algebra,
    masks,
    reductions,
    shapes,
    special,
    statistics,
    training,
)
from .table import Case

CASES: list[Case] = [
    row
    for family in (
        elementwise,
        reductions,
        shapes,
        indexing,
        linear_algebra,
        fourier,
        training,
        layers,
        functional,
        statistics,
        formulas,
        masks,
        special,
    )
    for row in family.ROWS
]
