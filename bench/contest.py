"""Runs one workload in several libraries and modes, in turns, and checks that they agree."""

import statistics
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from types import ModuleType
from typing import Any

import numpy as np

from architectures import ARCHITECTURES
from turns import Child, Step
from workloads import WORKLOADS, parse

BUILDERS = WORKLOADS | ARCHITECTURES
TURN_SECONDS = 0.12
SGEMM_SIDE = 1024
SGEMM_FLOPS = 2 * SGEMM_SIDE**3
TOLERANCES = {"bf16": 3e-2, "medium": 3e-2, "high": 5e-3, "replay+high": 5e-3}


@dataclass
class Entrant:
    """`mode` is eager, bf16, high or medium, or one that only some libraries have.

    Those are replay and replay+high (tapegrad), compile and onnx (torch), jit (jax) and sgemm (numpy, torch).
    """

    library: str
    mode: str = "eager"
    variables: Mapping[str, str] = field(default_factory=dict)
    spec: str | None = None  # in place of the contest's


@dataclass
class Result:
    seconds: list[float]  # of one step, in each round
    peak: float  # resident size, in MB
    first_seconds: float  # of the first three steps, in which a compiler does its work
    flops: int

    @property
    def ms(self) -> float:
        return statistics.median(self.seconds) * 1e3

    def speed_against(self, other: "Result") -> float:
        return statistics.median(
            theirs / ours for ours, theirs in zip(self.seconds, other.seconds, strict=True)
        )

    def share_of(self, sgemm: "Result") -> float:
        return self.speed_against(sgemm) * self.flops / SGEMM_FLOPS


def build(library: ModuleType, request: str) -> Step:
    mode, spec = request.split()
    name, sizes = parse(spec)
    if mode == "sgemm":
        a, b = library.ones((2, SGEMM_SIDE, SGEMM_SIDE), dtype=library.float32)
        return lambda: (a @ b)[0, 0]
    if mode == "jit":
        import jax_workloads

        return jax_workloads.build(name, sizes)
    if mode in ("compile", "bf16"):
        sizes["wrap"] = (
            library.compile if mode == "compile" else library.autocast("cpu", dtype=library.bfloat16)
        )
    if mode.endswith(("high", "medium")):
        library.set_float32_matmul_precision(mode.removeprefix("replay+"))
    eager = BUILDERS[name](library, **sizes)
    if mode == "onnx":
        import onnx_peer

        return onnx_peer.build(eager)
    step: Any = library.replay(eager) if mode.startswith("replay") else eager
    step.flops = getattr(eager, "flops", 0)
    return step


def summary(step: Step) -> dict[str, Any]:
    start = time.perf_counter()
    results = [float(step()) for _ in range(3)]
    return {"results": results, "seconds": time.perf_counter() - start, "flops": getattr(step, "flops", 0)}


def run(spec: str, entrants: Sequence[Entrant], rounds: int) -> list[Result]:
    """A run whose first three results differ between the entrants fails, however fast it was."""
    with ExitStack() as stack:
        children = [stack.enter_context(Child(e.library, "contest", **e.variables)) for e in entrants]
        firsts = [
            child.build(f"{e.mode} {e.spec or spec}") for child, e in zip(children, entrants, strict=True)
        ]
        tolerance = max(TOLERANCES.get(e.mode, 2e-3) for e in entrants)
        expected: dict[str, list[float]] = {}
        for entrant, first in zip(entrants, firsts, strict=True):
            if entrant.mode == "sgemm":
                continue
            results = expected.setdefault(entrant.spec or spec, first["results"])
            if not np.allclose(results, first["results"], rtol=tolerance, atol=0):
                sys.exit(f"{entrant.spec or spec}: the results differ: {results} and {first['results']}")
        turns = [[child.turn(TURN_SECONDS) for child in children] for _ in range(rounds)]
    return [
        Result([turn["seconds"] for turn in own], own[-1]["peak"] / 1024, first["seconds"], first["flops"])
        for own, first in zip(zip(*turns, strict=True), firsts, strict=True)
    ]
