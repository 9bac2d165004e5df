"""How a step slows down when two processes, each with a thread for every core, run at once.

It writes the manual's table. Fair sharing takes twice the time. Pools that spin while they hold each
other's cores take many times more.
"""

import importlib
import multiprocessing
import statistics
import time
from multiprocessing.queues import Queue
from multiprocessing.synchronize import Barrier

from manual import read_arguments, times, write_row
from turns import Step
from workloads import WORKLOADS

SECONDS = 0.4


def mean_time(step: Step) -> float:
    """Not the median, which would hide the steps that wait for a core."""
    start, steps = time.perf_counter(), 0
    while (elapsed := time.perf_counter() - start) < SECONDS:
        step()
        steps += 1
    return elapsed / steps


def take_part(library: str, name: str, rounds: int, is_first: bool, barrier: Barrier, results: Queue) -> None:
    step = WORKLOADS[name](importlib.import_module(library))
    mean_time(step)
    for _ in range(rounds):
        barrier.wait()
        alone = mean_time(step) if is_first else None
        barrier.wait()
        together = mean_time(step)
        if alone:
            results.put(together / alone)


def slowdown(library: str, name: str, rounds: int) -> float:
    barrier, results = multiprocessing.Barrier(2, timeout=120), multiprocessing.Queue()
    twins = [
        multiprocessing.Process(target=take_part, args=(library, name, rounds, is_first, barrier, results))
        for is_first in (True, False)
    ]
    for twin in twins:
        twin.start()
    ratios = [results.get(timeout=120) for _ in range(rounds)]
    for twin in twins:
        twin.join()
    return statistics.median(ratios)


def main() -> None:
    names, rounds = read_arguments(__doc__, ("mlp", "gpt", "cnn", "pinn"), 3)
    for name in names:
        ratios = [slowdown(library, name, rounds) for library in ("tapegrad", "torch")]
        write_row("our time beside a twin", f"`{name}`", *map(times, ratios))


if __name__ == "__main__":
    main()
