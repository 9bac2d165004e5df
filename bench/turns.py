"""Times the same work in several libraries, each in its own process.

They take short turns, because the machine's speed drifts, and two thread pools in one process would spin
against each other. The children run without the OPENBLAS_ variables, which can hold it to old kernels.
"""

import importlib
import json
import os
import resource
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from types import ModuleType
from typing import Any

Step = Callable[[], Any]


def _time(step: Step, seconds: float) -> float:
    """The median time of one call. Calls too short for the clock are timed in runs."""
    start = time.perf_counter()
    step()
    calls = max(1, int(1e-4 / (time.perf_counter() - start)))
    times, end = [], time.perf_counter() + seconds
    while not times or time.perf_counter() < end:
        start = time.perf_counter()
        for _ in range(calls):
            step()
        times.append((time.perf_counter() - start) / calls)
    return statistics.median(times)


def _serve(library_name: str, script_name: str) -> None:
    """The child. A script's `build(library, spec)` gives the step, and `summary(step)` what to report of it."""
    library: ModuleType = importlib.import_module(library_name)
    script = importlib.import_module(script_name)
    for line in sys.stdin:
        request = json.loads(line)
        if "spec" in request:
            step = script.build(library, request["spec"])
            answer = script.summary(step)
        else:
            answer = {
                "seconds": _time(step, request["seconds"]),
                "peak": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss,
            }
        print(json.dumps(answer), flush=True)


class Child(subprocess.Popen[str]):
    def __init__(self, library: str, script: str, **variables: str) -> None:
        env = {name: value for name, value in os.environ.items() if not name.startswith("OPENBLAS_")}
        env |= variables
        command = [sys.executable, __file__, library, script]
        super().__init__(command, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        self.library = library

    def _ask(self, **request: Any) -> Any:
        assert self.stdout is not None
        print(json.dumps(request), file=self.stdin, flush=True)
        line = self.stdout.readline()
        if not line:
            sys.exit(f"{self.library} failed on {request}")
        return json.loads(line)

    def build(self, spec: str) -> Any:
        return self._ask(spec=spec)

    def turn(self, seconds: float) -> Any:
        time.sleep(seconds)  # lets the last process's threads stop spinning
        return self._ask(seconds=seconds)


if __name__ == "__main__":
    _serve(*sys.argv[1:])
