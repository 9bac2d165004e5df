"""Where the time goes, by op."""

import os
from collections import defaultdict
from typing import NamedTuple

from . import _C


class OpTotal(NamedTuple):
    """All the calls of one op. `bytes` is what they allocated for their results."""

    name: str
    calls: int
    seconds: float
    bytes: int


class profile:
    """A scope that times every op that this thread runs, in backward passes and optimizers too.

    Printing it gives the table.
    """

    def __init__(self) -> None:
        self._profiler = _C._Profiler()

    def __enter__(self) -> "profile":
        self._profiler.open()
        return self

    def __exit__(self, *exception: object) -> None:
        self._profiler.close()

    def totals(self) -> list[OpTotal]:
        """By op, the slowest first. What the rule of `linear` runs is named like 'linear backward: matmul'."""
        groups = defaultdict(list)
        for op, rule, _, nanoseconds, size in self._profiler.events():
            groups[op if rule is None else f"{rule} backward: {op}"].append((nanoseconds / 1e9, size))
        totals = [
            OpTotal(name, len(calls), sum(c[0] for c in calls), sum(c[1] for c in calls))
            for name, calls in groups.items()
        ]
        return sorted(totals, key=lambda total: -total.seconds)

    def table(self, row_limit: int | None = 30) -> str:
        """The slowest ops, with their time, its share, their calls and their bytes."""
        totals = self.totals()
        whole = sum(total.seconds for total in totals) or 1
        width = max((len(total.name) for total in totals[:row_limit]), default=2)
        lines = [f"{'op':{width}}{'ms':>11}{'share':>7}{'calls':>8}{'MB':>10}"]
        for name, calls, seconds, size in totals[:row_limit]:
            lines.append(
                f"{name:{width}}{seconds * 1e3:11.3f}{seconds / whole:7.1%}{calls:8}{size / 1e6:10.2f}"
            )
        return "\n".join(lines)

    def __str__(self) -> str:
        return self.table()

    def export_chrome_trace(self, path: str | os.PathLike[str]) -> None:
        """Writes the timeline in the Trace Event format, which Perfetto and chrome://tracing open."""
        import json  # slow to import

        events = [
            {
                "name": op,
                "cat": "forward" if rule is None else "backward",
                "ph": "X",
                "pid": 0,
                "tid": 0,
                "ts": start / 1e3,
                "dur": nanoseconds / 1e3,
                "args": {"bytes": size, "backward of": rule},
            }
            for op, rule, start, nanoseconds, size in self._profiler.events()
        ]
        with open(path, "w", encoding="utf-8") as file:
            json.dump(
                {"traceEvents": events, "otherData": {"format": "tapegrad-trace", "format_version": 1}}, file
            )
