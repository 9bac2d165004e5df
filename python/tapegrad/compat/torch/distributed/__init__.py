"""PyTorch's other names in `distributed`, and the files that it is split into."""

import os
from typing import ClassVar

from tapegrad import distributed

__all__ = ["Backend", "GroupMember", "is_gloo_available", "is_torchelastic_launched"]

is_gloo_available = distributed.is_available


class Backend(str):
    """The names that `init_process_group` takes."""

    __slots__ = ()
    GLOO, MPI, NCCL, UNDEFINED = "gloo", "mpi", "nccl", "undefined"
    default_device_backend_map: ClassVar[dict[str, str]] = {"cpu": GLOO, "cuda": NCCL}


class _Members(type):
    @property
    def WORLD(cls) -> distributed.ProcessGroup | None:
        return distributed.group.WORLD


class GroupMember(metaclass=_Members):
    """`WORLD` is the default group. A process outside a group gets one whose rank is -1, and never NON_GROUP_MEMBER."""

    NON_GROUP_MEMBER = -100


def is_torchelastic_launched() -> bool:
    """Whether `tapegrad run --nproc-per-node` or `torchrun` started this process."""
    return "TORCHELASTIC_RUN_ID" in os.environ
