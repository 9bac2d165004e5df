"""Sets torch.compile and jax.jit beside eager PyTorch, and writes the manual's table.

In brackets are the seconds that the first three steps took, with no compiler cache.
"""

import tempfile

from contest import Entrant, run
from manual import read_arguments, times, write_row
from workloads import WORKLOADS


def measure(name: str, rounds: int) -> list[str]:
    is_refused = name == "pinn"  # torch.compile has no second derivatives
    with tempfile.TemporaryDirectory() as cache:
        compilers = [] if is_refused else [Entrant("torch", "compile", {"TORCHINDUCTOR_CACHE_DIR": cache})]
        entrants = [Entrant("torch"), *compilers, Entrant("jax", "jit"), Entrant("tapegrad", "replay")]
        eager, *compiled, replayed = run(name, entrants, rounds)
    cells = [f"{times(result.speed_against(eager))} ({result.first_seconds:.1f})" for result in compiled]
    return ["refused"] * is_refused + cells + [f"{replayed.first_seconds:.2f}"]


def main() -> None:
    names, rounds = read_arguments(__doc__, WORKLOADS, 11)
    for name in names:
        write_row("`jax.jit`", f"`{name}`", *measure(name, rounds))


if __name__ == "__main__":
    main()
