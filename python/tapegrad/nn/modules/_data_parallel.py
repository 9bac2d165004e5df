"""The wrapper that scripts for several GPUs put around a model."""

from typing import Any

from ... import _tree
from .module import Module


class DataParallel(Module):
    """Holds `module` and calls it, after moving the inputs to the GPU if the module is there.

    A process uses one GPU, so no batch is split and the other arguments change nothing.
    """

    def __init__(
        self, module: Module, device_ids: object = None, output_device: object = None, dim: int = 0
    ) -> None:
        super().__init__()
        self.module = module
        self.device_ids: list[int] = []

    def forward(self, *inputs: Any, **kwargs: Any) -> Any:
        first = next(self.module.parameters(), None)
        if first is not None and first.is_cuda:
            inputs, kwargs = _tree.moved((inputs, kwargs), first.device)
        return self.module(*inputs, **kwargs)
