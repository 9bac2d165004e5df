"""Sets tapegrad, eager and replayed, beside torch.compile and jax.jit.

Each figure is a speed against eager PyTorch. In brackets are the seconds that the first three steps took,
with no compiler cache, and the peak resident size in MB.
"""

import argparse
import tempfile

from contest import Entrant, run
from workloads import WORKLOADS, parse

COLUMNS = ("torch.compile", "jax.jit", "tapegrad", "tapegrad.replay")


def measure(spec: str, rounds: int) -> None:
    with tempfile.TemporaryDirectory() as cache:
        entrants = {
            "torch.compile": Entrant("torch", "compile", {"TORCHINDUCTOR_CACHE_DIR": cache}),
            "jax.jit": Entrant("jax", "jit"),
            "tapegrad": Entrant("tapegrad"),
            "tapegrad.replay": Entrant("tapegrad", "replay"),
        }
        if parse(spec)[0] == "pinn":
            del entrants["torch.compile"]  # it refuses second derivatives
        eager, *others = run(spec, [Entrant("torch"), *entrants.values()], rounds)
    results = dict(zip(entrants, others, strict=True))
    cells = {
        name: f"{r.speed_against(eager):.2f}x ({r.first_seconds:.2f}, {r.peak:.0f})"
        for name, r in results.items()
    }
    print(f"{spec:12}" + "".join(f"{cells.get(name, 'refused'):>24}" for name in COLUMNS), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("specs", nargs="*", default=list(WORKLOADS))
    parser.add_argument("--rounds", type=int, default=11)
    arguments = parser.parse_args()
    print(f"{'workload':12}" + "".join(f"{name:>24}" for name in COLUMNS))
    for spec in arguments.specs:
        measure(spec, arguments.rounds)


if __name__ == "__main__":
    main()
