"""Where the time goes, by op."""

import os
from collections import defaultdict
from typing import NamedTuple

from . import _C


class OpTotal(NamedTuple):
    """All the calls of one op. `bytes` is what they allocated for their results.

    `seconds` is the GPU's time for a call that ran there, and otherwise the host's.
    """

    name: str
    calls: int
    seconds: float
    bytes: int


class profile:
    """A scope that times every op that this thread runs, in backward passes and optimizers too.

    Printing it gives the table, and so does a notebook. An op on the GPU is timed there by two events, so
    nothing waits until the results are read.

    >>> x = tapegrad.ones(64, 64)
    >>> with tapegrad.profile() as profile:
    ...     y = x @ x @ x
    >>> print(profile)
    op ...
    matmul ...
    """

    def __init__(self) -> None:
        self._profiler = _C._Profiler()

    def __enter__(self) -> "profile":
        self._profiler.open()
        return self

    def __exit__(self, *exception: object) -> None:
        self._profiler.close()

    def _totals_and_host_seconds(self) -> list[tuple[OpTotal, float]]:
        groups = defaultdict(list)
        for op, rule, on_host, on_gpu, size in self._profiler.events():
            name = op if rule is None else f"{rule} backward: {op}"
            groups[name].append(((on_gpu or on_host)[1] / 1e9, size, on_host[1] / 1e9))
        rows = [
            (
                OpTotal(name, len(calls), sum(c[0] for c in calls), sum(c[1] for c in calls)),
                sum(c[2] for c in calls),
            )
            for name, calls in groups.items()
        ]
        return sorted(rows, key=lambda row: -row[0].seconds)

    def totals(self) -> list[OpTotal]:
        """By op, the slowest first. What the rule of `linear` runs is named like 'linear backward: matmul'."""
        return [total for total, _ in self._totals_and_host_seconds()]

    def _cells(self, row_limit: int | None) -> list[list[str]]:
        rows = self._totals_and_host_seconds()
        whole = sum(total.seconds for total, _ in rows) or 1
        used_gpu = any(total.seconds != host for total, host in rows)
        cells = [["op", "ms", "share", "calls", "MB", "host ms"]] + [
            [
                name,
                f"{seconds * 1e3:.3f}",
                f"{seconds / whole:.1%}",
                str(calls),
                f"{size / 1e6:.2f}",
                f"{host * 1e3:.3f}",
            ]
            for (name, calls, seconds, size), host in rows[:row_limit]
        ]
        return cells if used_gpu else [row[:-1] for row in cells]

    def table(self, row_limit: int | None = 30) -> str:
        """The slowest ops, with their time, its share, their calls and their bytes; with a GPU, the host's time too."""
        cells = self._cells(row_limit)
        width = max(len(row[0]) for row in cells)
        return "\n".join(
            name.ljust(width) + "".join(map(str.rjust, numbers, (11, 7, 8, 10, 11)))
            for name, *numbers in cells
        )

    def _repr_html_(self) -> str:
        import html

        def line(tag: str, name: str, *numbers: str) -> str:
            rest = "".join(f'<{tag} style="text-align: right">{number}</{tag}>' for number in numbers)
            return f'<tr><{tag} style="text-align: left">{html.escape(name)}</{tag}>{rest}</tr>'

        head, *rows = self._cells(30)
        return f"<table><thead>{line('th', *head)}</thead><tbody>{''.join(line('td', *row) for row in rows)}</tbody></table>"

    def __repr__(self) -> str:
        return self.table()

    def export_chrome_trace(self, path: str | os.PathLike[str]) -> None:
        """Writes the timeline in the Trace Event format, which Perfetto and chrome://tracing open.

        Thread 0 is the host, and thread 1 the GPU. A name that ends in .gz is compressed.
        """
        import gzip  # these are slow to import
        import json

        events = [
            {
                "name": op,
                "cat": "forward" if rule is None else "backward",
                "ph": "X",
                "pid": 0,
                "tid": track,
                "ts": span[0] / 1e3,
                "dur": span[1] / 1e3,
                "args": {"bytes": size, "backward of": rule},
            }
            for op, rule, on_host, on_gpu, size in self._profiler.events()
            for track, span in enumerate((on_host, on_gpu))
            if span is not None
        ]
        is_compressed = os.fsdecode(path).lower().endswith(".gz")
        with (
            gzip.open(path, "wt", encoding="utf-8")
            if is_compressed
            else open(path, "w", encoding="utf-8") as file
        ):
            json.dump(
                {"traceEvents": events, "otherData": {"format": "tapegrad-trace", "format_version": 1}}, file
            )
