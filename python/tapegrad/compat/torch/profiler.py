"""`tapegrad.profile` under PyTorch's names."""

import enum
from typing import Any

import tapegrad as tg

__all__ = ["ProfilerActivity", "profile"]

ProfilerActivity = enum.Enum("ProfilerActivity", "CPU CUDA XPU")


class profile(tg.profile):
    """It always gives tapegrad's table of time, calls and bytes by op, whatever the options ask to record or sort by."""

    def __init__(
        self, *, schedule: object = None, on_trace_ready: object = None, **what_to_record: Any
    ) -> None:
        if schedule is not None or on_trace_ready is not None:
            raise TypeError(
                "profile: tapegrad has no schedule or on_trace_ready; put the scope around the steps"
            )
        super().__init__()

    def step(self) -> None:
        """Does nothing, since there is no schedule."""

    def key_averages(self, **grouping: Any) -> "profile":
        return self

    def table(self, row_limit: int | None = 100, sort_by: str | None = None) -> str:
        return super().table(None if row_limit == -1 else row_limit)
