"""Times single float32 ops in tapegrad and in PyTorch, on square matrices of 100, 10^4 and 10^7 elements.

    ops.py                  every op
    ops.py "a.exp()" "a+b"  any expressions over the same operands

Each figure is the median over the rounds of PyTorch's time divided by ours: above 1, tapegrad is faster.
"""

import argparse
import statistics
import sys
from types import ModuleType

import numpy as np

from turns import Child, Step

SIDES = {"100": 10, "10^4": 100, "10^7": 3162}
TURN_SECONDS = 0.03
EXPRESSIONS = [
    *(
        "a + b",
        "a * 2",
        "a / p",
        "a + row",
        "a * column",
        "a + b.T",
        "b.add_(0)",
        "a > b",
        "tg.where(mask, a, b)",
        "a.clamp(-1, 1)",
    ),
    *(
        "a.relu()",
        "a.exp()",
        "p.log()",
        "p.sqrt()",
        "a.tanh()",
        "a.sigmoid()",
        "a.sin()",
        "a.erf()",
        "a ** 2",
        "p ** 1.7",
    ),
    *("tg.nn.functional.gelu(a)", "a.double()", "a.bfloat16()"),
    *(
        "a.sum()",
        "a.sum(0)",
        "a.sum(1)",
        "a.mean(0)",
        "a.mean(1)",
        "a.max()",
        "a.amax(0)",
        "a.amax(1)",
        "a.argmax(0)",
        "a.argmax(1)",
    ),
    *(
        "a.var(0)",
        "a.var(1)",
        "a.std(1)",
        "a.norm()",
        "mask.any(1)",
        "mask.sum()",
        "a.cumsum(0)",
        "a.cumsum(1)",
    ),
    *("a.softmax(0)", "a.softmax(1)", "a.log_softmax(1)", "a.logsumexp(1)"),
    *("a.T.contiguous()", "a.clone()", "tg.cat([a, b])", "tg.cat([a, b], 1)", "tg.stack([a, b])"),
    *(
        "a.gather(0, index)",
        "a.gather(1, index)",
        "a[rows]",
        "a.index_select(1, rows)",
        "a[mask]",
        "a.scatter_add(1, index, b)",
    ),
    *("a.sort(0).values", "a.sort(1).values", "a.flatten().sort().values", "a.topk(5).values"),
    *("a @ b", "a @ b.T", "a.T @ b", "a @ row"),
]


def build(library: ModuleType, spec: str) -> Step:
    side_text, _, expression = spec.partition(" ")
    side, rng = int(side_text), np.random.default_rng(0)
    makers = {
        "a": lambda: rng.standard_normal((side, side), np.float32),
        "b": lambda: rng.standard_normal((side, side), np.float32),
        "p": lambda: rng.random((side, side), np.float32) + 0.5,
        "row": lambda: rng.standard_normal(side, np.float32),
        "column": lambda: rng.standard_normal((side, 1), np.float32),
        "mask": lambda: rng.random((side, side), np.float32) < 0.5,
        "index": lambda: rng.integers(0, side, (side, side)),
        "rows": lambda: rng.integers(0, side, side),
    }
    used = compile(expression, expression, "eval").co_names
    step: Step = eval(
        f"lambda: {expression}",
        {"tg": library} | {name: library.tensor(make()) for name, make in makers.items() if name in used},
    )
    return step


def summary(step: Step) -> float:
    return float(step().double().abs().mean())


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("expressions", nargs="*", default=EXPRESSIONS)
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    print(f"{'op':30}" + "".join(f"{size:>9}" for size in SIDES))
    with Child("tapegrad", "ops") as us, Child("torch", "ops") as them:
        for expression in arguments.expressions:
            print(f"{expression:30}", end="")
            for side in SIDES.values():
                ours, theirs = (child.build(f"{side} {expression}") for child in (us, them))
                if not np.isclose(ours, theirs, rtol=1e-3, atol=1e-3):
                    sys.exit(f"the results differ: {ours}, {theirs}")
                ratios = [
                    them.turn(TURN_SECONDS)["seconds"] / us.turn(TURN_SECONDS)["seconds"]
                    for _ in range(arguments.rounds)
                ]
                print(f"{statistics.median(ratios):8.2f}x", end="", flush=True)
            print()


if __name__ == "__main__":
    main()
