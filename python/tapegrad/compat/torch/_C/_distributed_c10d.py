"""PyTorch's file for these names."""

from tapegrad.distributed import ProcessGroup, ReduceOp, Work
from tapegrad.nn.parallel.distributed import Reducer

__all__ = ["ProcessGroup", "ReduceOp", "Reducer", "Work"]
