"""What optimizers that are written in `_foreach` functions import."""

from collections.abc import Sequence
from typing import Any

import tapegrad as tg

__all__ = ["_group_tensors_by_device_and_dtype"]


def _group_tensors_by_device_and_dtype(
    tensorlistlist: Sequence[Sequence[Any]], with_indices: bool = False
) -> dict[tuple[tg.device, tg.dtype], tuple[list[list[Any]], list[int]]]:
    """Splits lists of one length, or empty ones, by the dtypes in the first."""
    positions: dict[tuple[tg.device, tg.dtype], list[int]] = {}
    for position, tensor in enumerate(tensorlistlist[0]):
        positions.setdefault((tensor.device, tensor.dtype), []).append(position)
    return {
        key: ([[each[i] for i in chosen if each] for each in tensorlistlist], chosen if with_indices else [])
        for key, chosen in positions.items()
    }
