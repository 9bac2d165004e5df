"""Differentiates through a root finder: Kepler's equation, E - e sin(E) = M, solved for E by bisection.

The steps of a bisection have no useful derivative. The implicit function theorem gives one from the root alone:
dE = (dM + sin(E) de) / (1 - e cos(E)). It is written in ops, so it can be differentiated again.
"""

from typing import Any

import tapegrad as tg
from tapegrad import Var, func


class Kepler(tg.autograd.Function):
    generate_vmap_rule = True

    @staticmethod
    def forward(mean_anomaly: Var, eccentricity: Var) -> Var:
        def halve(low: Var, width: Var) -> tuple[Var, Var]:
            middle = low + width / 2
            return tg.where(middle - eccentricity * middle.sin() < mean_anomaly, middle, low), width / 2

        # The root is within e of M.
        bracket = mean_anomaly - eccentricity, 2 * eccentricity
        return tg.while_loop(lambda _, width: width > 1e-14, halve, bracket)[0]

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Var, Var], output: Var) -> None:
        ctx.save_for_backward(output, inputs[1])

    @staticmethod
    def backward(ctx: Any, seed: Var) -> tuple[Var, Var]:
        root, eccentricity = ctx.saved_tensors
        by_mean_anomaly = seed / (1 - eccentricity * root.cos())
        return by_mean_anomaly, by_mean_anomaly * root.sin()


def main(mean_anomaly: float, eccentricity: float) -> list[float]:
    """The root, and its first and second derivatives by the eccentricity."""
    slope = func.grad(Kepler.apply, argnums=1)
    point = tg.tensor([mean_anomaly, eccentricity], dtype=tg.float64).unbind()
    return [float(f(*point)) for f in (Kepler.apply, slope, func.grad(slope, argnums=1))]


if __name__ == "__main__":
    print("E = {:.9f}, dE/de = {:.9f}, d2E/de2 = {:.9f}".format(*main(1.0, 0.5)))
