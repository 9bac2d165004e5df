"""What `torch.cuda` has beyond tapegrad.cuda."""

from types import SimpleNamespace
from typing import Any, NoReturn

from tapegrad.compat import _idle
from tapegrad.cuda import reset_peak_memory_stats

__all__ = [
    "CUDAGraph",
    "get_arch_list",
    "graph",
    "ipc_collect",
    "is_current_stream_capturing",
    "reset_accumulated_memory_stats",
    "reset_max_memory_allocated",
]

reset_max_memory_allocated = reset_peak_memory_stats
ipc_collect = reset_accumulated_memory_stats = _idle.nothing
is_current_stream_capturing = _idle.never
# Kernels are compiled for the GPU at hand.
get_arch_list = _idle.empty_list
nvtx = SimpleNamespace(
    range=_idle.scope, range_push=_idle.nothing, range_pop=_idle.nothing, mark=_idle.nothing
)


def graph(*args: Any, **kwargs: Any) -> NoReturn:
    raise NotImplementedError(
        "torch.cuda.graph: tapegrad captures a step as a graph with tapegrad.replay(step)"
    )


CUDAGraph = graph
