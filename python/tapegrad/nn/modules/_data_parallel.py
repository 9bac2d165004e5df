"""The wrapper that scripts for several GPUs put around a model."""

from typing import Any

from .module import Module


class DataParallel(Module):
    """Holds `module` and calls it. There are no GPUs to split a batch among, so the other arguments change nothing."""

    def __init__(
        self, module: Module, device_ids: object = None, output_device: object = None, dim: int = 0
    ) -> None:
        super().__init__()
        self.module = module
        self.device_ids: list[int] = []

    def forward(self, *inputs: Any, **kwargs: Any) -> Any:
        return self.module(*inputs, **kwargs)
