"""Times whole training steps in tapegrad and in PyTorch, side by side.

    compare.py                       every workload
    compare.py gpt mlp --rounds 41   some of them, over more rounds
    compare.py gpt:width=96,heads=3  a workload at another size

"speed" is the median over the rounds of PyTorch's time divided by ours. "of sgemm" is our rate as a share
of NumPy's on a 1024-cubed float32 product in the same round. "memory" compares peak resident sizes. A run
whose first three results differ between the libraries fails, however fast it was.
"""

import argparse
import ast
import math
import statistics
import sys
from types import ModuleType
from typing import Any

import numpy as np

from turns import Child, Step
from workloads import WORKLOADS

TURN_SECONDS = 0.12
SGEMM_SIDE = 1024


def build(library: ModuleType, spec: str) -> Step:
    if library is np:
        a, b = np.ones((2, SGEMM_SIDE, SGEMM_SIDE), np.float32)
        return lambda: (a @ b)[0, 0]
    name, _, options = spec.partition(":")
    pairs = (option.split("=") for option in options.split(",") if option)
    step: Step = WORKLOADS[name](
        library, **{key: ast.literal_eval(value.replace("x", ",")) for key, value in pairs}
    )
    return step


def summary(step: Step) -> dict[str, Any]:
    return {"results": [float(step()) for _ in range(3)], "flops": getattr(step, "flops", 0)}


def measure(spec: str, rounds: int) -> dict[str, float]:
    with (
        Child("tapegrad", "compare") as us,
        Child("torch", "compare") as them,
        Child("numpy", "compare") as sgemm,
    ):
        ours, theirs, _ = (child.build(spec) for child in (us, them, sgemm))
        if not np.allclose(ours["results"], theirs["results"], rtol=2e-3, atol=0):
            sys.exit(f"{spec}: the results differ: {ours['results']}, {theirs['results']}")
        rows = []
        for _ in range(rounds):
            peer, own = them.turn(TURN_SECONDS), us.turn(TURN_SECONDS)
            limit = 2 * SGEMM_SIDE**3 / sgemm.turn(TURN_SECONDS)["seconds"] if ours["flops"] else math.inf
            rows.append(
                {
                    "ms": own["seconds"] * 1e3,
                    "peer_ms": peer["seconds"] * 1e3,
                    "speed": peer["seconds"] / own["seconds"],
                    "share": ours["flops"] / own["seconds"] / limit,
                    "memory": own["peak"] / peer["peak"],
                }
            )
    return {key: statistics.median(row[key] for row in rows) for key in rows[0]}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("specs", nargs="*", default=list(WORKLOADS))
    parser.add_argument("--rounds", type=int, default=21)
    arguments = parser.parse_args()
    print(f"{'workload':24}{'ours ms':>10}{'torch ms':>10}{'speed':>8}{'of sgemm':>10}{'memory':>8}")
    for spec in arguments.specs:
        m = measure(spec, arguments.rounds)
        share = f"{m['share']:.0%}" if m["share"] else "-"
        print(
            f"{spec:24}{m['ms']:10.3f}{m['peer_ms']:10.3f}{m['speed']:7.2f}x{share:>10}{m['memory']:7.2f}x",
            flush=True,
        )


if __name__ == "__main__":
    main()
