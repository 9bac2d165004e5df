"""PyTorch's file for the names of `distributed`."""

from tapegrad import distributed

from . import Backend, GroupMember, is_gloo_available, is_torchelastic_launched

__all__ = ["Backend", "GroupMember", "_get_default_group", "is_gloo_available", "is_torchelastic_launched"]
__all__ += distributed.__all__
globals().update({name: getattr(distributed, name) for name in distributed.__all__})


def _get_default_group() -> distributed.ProcessGroup:
    if distributed.group.WORLD is None:
        raise ValueError("the default process group has not been initialized; call init_process_group()")
    return distributed.group.WORLD
