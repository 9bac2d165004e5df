"""Times linear algebra in tapegrad and in PyTorch, on single matrices and on batches.

    linear_algebra.py                          every op, forward, in float32
    linear_algebra.py qr eigh --backward       some of them, with the backward pass, for the manual's table
    linear_algebra.py --sizes 300 64x20 --dtype float64

Each figure is PyTorch's best round divided by ours: above 1, tapegrad is faster.
"""

import argparse
from types import ModuleType

import numpy as np

from manual import print_row, row_writer
from turns import Child, Step

# `a` is any matrix, `p` positive-definite, `l` its Cholesky factor, `v` one column, and `x` has 32 columns at most.
OPS = {
    "solve": "la.solve(a, v)",
    "inv": "la.inv(a)",
    "solve_triangular": "la.solve_triangular(l, a, upper=False)",
    "cholesky": "la.cholesky(p)",
    "cholesky_solve": "tg.cholesky_solve(v, l)",
    "lu_factor": "la.lu_factor(a)[0]",
    "ldl_factor": "la.ldl_factor(p.detach())[0]",
    "det": "la.det(l)",
    "slogdet": "la.slogdet(a)[1]",
    "qr": "la.qr(a)[0]",
    "householder_product": "la.householder_product(l, v[..., 0].sigmoid())",
    "lstsq": "la.lstsq(p, v)[0]",
    "pinv": "la.pinv(p)",
    "eigh": "la.eigh(p)[1].abs()",
    "eigvalsh": "la.eigvalsh(p)",
    "eig": "la.eig(a)[0].real",
    "svd": "la.svd(a)[0].abs()",
    "svdvals": "la.svdvals(a)",
    "matrix_exp": "la.matrix_exp(a)",
    "cdist": "tg.cdist(x, x + 1)",
}
SIZES = ["6", "5000x4", "100x30", "100", "600"]


def build(library: ModuleType, spec: str) -> Step:
    name, size, dtype, backward = spec.split()
    *batch, n = map(int, size.split("x"))
    rng = np.random.default_rng(0)
    a = rng.standard_normal((*batch, n, n)) / n**0.5
    p = a @ a.swapaxes(-1, -2) / 2 + np.eye(n) * 0.6
    arrays = {"a": a, "p": p, "l": np.linalg.cholesky(p), "v": a[..., :1], "x": a[..., :32]}
    used = compile(OPS[name], name, "eval").co_names
    inputs = {key: library.tensor(arrays[key].astype(dtype)) for key in used if key in arrays}
    forward: Step = eval(f"lambda: {OPS[name]}", {"tg": library, "la": library.linalg} | inputs)
    leaves = [x.requires_grad_(backward == "True") for x in inputs.values()]
    if not (result := forward()).requires_grad:
        return forward
    seed = library.ones_like(result)
    return lambda: library.autograd.grad(forward(), leaves, seed)[0]


def summary(step: Step) -> float:
    return float(step().double().abs().mean())


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("ops", nargs="*", default=list(OPS))
    parser.add_argument("--sizes", nargs="+", default=SIZES)
    parser.add_argument("--dtype", default="float32")
    parser.add_argument("--backward", action="store_true")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    is_usual = (arguments.sizes, arguments.dtype, arguments.backward) == (SIZES, "float32", True)
    write = row_writer("linalg", "one 6 x 6", is_usual)
    print_row("function", *arguments.sizes)
    with Child("tapegrad", "linear_algebra") as us, Child("torch", "linear_algebra") as them:
        for name in arguments.ops:
            speeds = []
            for size in arguments.sizes:
                for child in (us, them):
                    child.build(f"{name} {size} {arguments.dtype} {arguments.backward}")
                times = [
                    [child.turn(0.01)["seconds"] for child in (us, them)] for _ in range(arguments.rounds)
                ]
                ours, theirs = np.min(times, 0)
                speeds.append(f"{theirs / ours:.1f}x")
            write(f"`{name}`", *speeds)


if __name__ == "__main__":
    main()
