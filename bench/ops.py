"""Times every op, module, optimizer and distribution of the tests' table of cases, beside PyTorch.

    ops.py                      everything, which writes the manual's table
    ops.py "erf|gamma"          the rows whose names match
    ops.py --part 1/4 --results ops.json      a quarter of them; the report covers all that the file holds
    ops.py --losing --results ops.json        those that lose in the file, again

Each row is timed at the table's size and at a large one, in each dtype, contiguous and transposed, forward and with its
gradients. A figure is PyTorch's time divided by ours: above 1, tapegrad is faster.
"""

import argparse
import dataclasses
import functools
import importlib
import itertools
import json
import math
import re
import statistics
import time
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

from manual import print_row, row_writer, times
from rows import Inputs, Row, Step, all_rows
from turns import Child

ROWS_IN_A_TURN = 12
LOSING = 0.9
rows = functools.cache(all_rows)
# By row and then by variant, as in "large float32 transposed backward".
Table = dict[str, dict[str, Any]]


def least_time(step: Step, seconds: float) -> float:
    """Of one call. The least of a few is the figure that other processes disturb least."""
    step()
    least, calls, end = math.inf, 0, time.perf_counter() + seconds
    while calls < 2 or time.perf_counter() < end:
        start = time.perf_counter()
        step()
        least, calls = min(least, time.perf_counter() - start), calls + 1
    return least


def variants(library: ModuleType, row: Row, dtypes: list[str], elements: int) -> Iterator[tuple[str, Inputs]]:
    dtypes = [dtype for dtype in dtypes if dtype[0] in row.kinds]
    large = row.large_inputs(library, dtypes[0], elements) if dtypes else None
    has_matrix = any(len(spec.shape) > 1 for spec in row.inputs.values())
    layouts = ["contiguous", "transposed"] if has_matrix else ["contiguous"]
    for size, inputs in [("small", row.inputs), *([("large", large)] if large else [])]:
        for rest in itertools.product(dtypes, layouts, ["forward", "backward"]):
            yield " ".join([size, *rest]), inputs


def plan(library: ModuleType, names: list[str], dtypes: list[str], elements: int) -> Table:
    """The fields of each variant's inputs, which both libraries then use."""
    return {
        name: {
            variant: {
                key: {"shape": spec.shape}
                | {end: getattr(spec, end) for end in ("low", "high") if hasattr(spec, end)}
                for key, spec in inputs.items()
            }
            for variant, inputs in variants(library, rows()[name], dtypes, elements)
        }
        for name in names
    }


def measure(library: ModuleType, planned: Table, seconds: float) -> Table:
    """A variant that the library refuses, such as the gradient of a comparison, is left out."""
    found: Table = {name: {} for name in planned}
    for name, row in ((name, rows()[name]) for name in planned):
        for variant, fields in planned[name].items():
            _, dtype, layout, direction = variant.split()
            inputs = {
                key: dataclasses.replace(spec, **fields[key] | {"shape": tuple(fields[key]["shape"])})
                for key, spec in row.inputs.items()
            }
            try:
                step = row.step(library, inputs, dtype, layout == "transposed", direction == "backward")
                found[name][variant] = least_time(step, seconds)
            except (RuntimeError, ValueError, IndexError, TypeError, AttributeError):
                continue
    return found


def build(library: ModuleType, spec: str) -> Step:
    warnings.simplefilter("ignore")
    importlib.import_module(f"{library.__name__}.masked")
    function, *arguments = json.loads(spec)
    return lambda: {"plan": plan, "measure": measure}[function](library, *arguments)


def summary(step: Step) -> Any:
    return step()


def compare(children: list[Child], planned: Table, seconds: float, results: Table) -> None:
    """Keeps each side's least time so far."""
    sides = []
    for child in children:
        time.sleep(0.01)  # lets the last process's threads stop spinning
        sides.append(child.build(json.dumps(["measure", planned, seconds])))
    for name, ours in sides[0].items():
        for variant in ours.keys() & sides[1][name].keys():
            before = results[name].get(variant, [math.inf] * 2)
            results[name][variant] = [
                min(old, side[name][variant]) for old, side in zip(before, sides, strict=True)
            ]


def losses_of(row: dict[str, Any]) -> dict[str, float]:
    return {variant: theirs / ours for variant, (ours, theirs) in row.items() if theirs / ours < LOSING}


def mean_of(row: dict[str, Any]) -> float:
    return statistics.geometric_mean(theirs / ours for ours, theirs in row.values())


def print_losses(results: Table, most: int | None) -> None:
    """The rows with a timing that loses, from the worst on."""
    losses = {name: lost for name, row in results.items() if (lost := losses_of(row))}
    print(f"worst {'ours':>11}  {'at':34} lose  mean  row")
    for name in sorted(losses, key=lambda name: min(losses[name].values()))[:most]:
        row, (speed, variant) = results[name], min((speed, at) for at, speed in losses[name].items())
        print(
            f"{speed:4.2f}x {row[variant][0] * 1e6:8.1f} µs  {variant:34} {len(losses[name]):4} "
            f"{mean_of(row):4.2f}x  {name}"
        )


def summarize(results: Table, write: Callable[..., None]) -> None:
    figures = [
        (theirs / ours, variant.split())
        for row in results.values()
        for variant, (ours, theirs) in row.items()
    ]
    lines = [{"all": [speed for speed, _ in figures]}]
    for place in range(4):
        words = sorted({variant[place] for _, variant in figures}, reverse=place in (0, 3))
        lines.append({word: [speed for speed, at in figures if at[place] == word] for word in words})
    timed = [row for row in results.values() if row]
    lines.append({"each row's mean": [*map(mean_of, timed)]})
    print_row("\ntimings", "count", "geometric mean", f"below {LOSING}x")
    for groups in lines:
        cells = [
            [word.replace("backward", "with gradients") for word in groups],
            [f"{len(speeds):,}" for speeds in groups.values()],
            [times(statistics.geometric_mean(speeds)) for speeds in groups.values()],
            [f"{sum(speed < LOSING for speed in speeds):,}" for speeds in groups.values()],
        ]
        write(*map("; ".join, cells))
    small = sum(not any("large" in variant for variant in row) for row in timed)
    print(
        f"\n{sum(bool(losses_of(row)) for row in timed)} rows have a timing below {LOSING}x. "
        f"{small} have only the table's size, and a library refuses {len(results) - len(timed)} more."
    )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("pattern", nargs="?", default="", help="a regular expression")
    parser.add_argument("--seconds", type=float, default=0.0005, help="for each timing")
    parser.add_argument(
        "--dtypes", nargs="+", default=["float32", "float64"], help="complex64 and int64 work too"
    )
    parser.add_argument("--elements", type=int, default=100_000, help="of the large size, at least")
    parser.add_argument("--part", default="1/1")
    parser.add_argument("--results", type=Path, help="a file that gathers the times of several runs")
    parser.add_argument("--losing", action="store_true", help="only the rows that lose in that file")
    parser.add_argument("--worst", type=int, help="how many of the losing rows to print; by default all")
    arguments = parser.parse_args()
    part, parts = map(int, arguments.part.split("/"))
    names = [name for name in rows() if re.search(arguments.pattern, name)][part - 1 :: parts]
    path = arguments.results
    results: Table = json.loads(path.read_text()) if path and path.exists() else {}
    if arguments.losing:
        names = [name for name in names if losses_of(results.get(name, {}))]
    with Child("tapegrad", "ops") as us, Child("torch", "ops") as them:
        for first in range(0, len(names), ROWS_IN_A_TURN):
            planned = us.build(
                json.dumps(
                    ["plan", names[first : first + ROWS_IN_A_TURN], arguments.dtypes, arguments.elements]
                )
            )
            results |= {name: {} for name in planned}
            compare([us, them], planned, arguments.seconds, results)
            # What loses gets a second turn, in case something else had the machine.
            losing = {
                name: {variant: planned[name][variant] for variant in losses_of(results[name])}
                for name in planned
            }
            compare([us, them], losing, arguments.seconds, results)
            if path:
                path.write_text(json.dumps(results))
    print_losses(results, arguments.worst)
    summarize(results, row_writer("performance", "count", arguments == parser.parse_args([])))


if __name__ == "__main__":
    main()
