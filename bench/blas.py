"""How much of our lead comes from PyTorch's BLAS, MKL, running below this CPU's peak.

PyTorch's profiler gives the share of its step that MKL's products take. The last column is our speed if that
part were faster by as much as OpenBLAS beats MKL on a 1024-cubed product. It is an estimate.
"""

import time

from contest import Entrant, run
from workloads import WORKLOADS

ROUNDS = 9


def share_in_products(name: str) -> float:
    import torch

    step = WORKLOADS[name](torch)
    step()
    with torch.profiler.profile() as profile:
        start = time.perf_counter()
        for _ in range(5):
            step()
        seconds = time.perf_counter() - start
    products = [row for row in profile.key_averages() if row.key in ("aten::mm", "aten::addmm", "aten::bmm")]
    return float(sum(row.self_cpu_time_total for row in products) / 1e6 / seconds)


def main() -> None:
    entrants = [Entrant("tapegrad"), Entrant("torch"), Entrant("numpy", "sgemm"), Entrant("torch", "sgemm")]
    print(f"{'workload':12}{'MKL / OpenBLAS':>16}{'torch in MKL':>14}{'speed':>8}{'with an equal BLAS':>20}")
    for name in ("mlp", "gpt", "gpt_medium"):
        ours, theirs, openblas, mkl = run(name, entrants, ROUNDS)
        rate, share, speed = mkl.speed_against(openblas), share_in_products(name), ours.speed_against(theirs)
        print(
            f"{name:12}{rate:16.0%}{share:14.0%}{speed:7.2f}x{speed * (1 - share + share * rate):19.2f}x",
            flush=True,
        )


if __name__ == "__main__":
    main()
