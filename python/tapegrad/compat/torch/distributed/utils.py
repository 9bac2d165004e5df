"""What libraries take from the inside of PyTorch's DistributedDataParallel."""

import itertools
from collections.abc import Container

from tapegrad import distributed, nn

__all__ = ["_sync_module_states"]


def _sync_module_states(
    module: nn.Module,
    process_group: distributed.ProcessGroup,
    broadcast_bucket_size: int,
    src: int,
    params_and_buffers_to_ignore: Container[str],
    broadcast_buffers: bool = True,
) -> None:
    """Gives every rank the parameters and buffers of rank `src`. The bucket's size changes nothing."""
    for name, tensor in itertools.chain(
        module.named_parameters(), module.named_buffers() if broadcast_buffers else ()
    ):
        if name not in params_and_buffers_to_ignore:
            distributed.broadcast(tensor.detach(), group=process_group, group_src=src)
