"""A physics-informed network for Burgers' equation: u_t + u u_x = nu u_xx, with u(x, 0) = -sin(pi x) and u(+-1, t) = 0.

The loss is the equation's residual, so training differentiates through second derivatives. It sees no values
of the solution, and L-BFGS minimizes it.
"""

import argparse
import itertools
import math
from pathlib import Path

import numpy as np

import tapegrad as tg
from tapegrad import Var, nn

VISCOSITY = 0.01 / math.pi
STEEPNESS = 50  # of the odd factor in the solution; about one over the shock's width
CROWDING = 3.5  # of the training points towards the shock


class Solution(nn.Module):
    """From points (n, 2) of x and t to u. Its form meets the initial and boundary conditions exactly.

    It is also odd in x, as the problem is, so training needs only x > 0.
    """

    def __init__(self, width: int = 16, depth: int = 3) -> None:
        super().__init__()
        hidden = (
            m for sizes in itertools.pairwise([2] + [width] * depth) for m in (nn.Linear(*sizes), nn.Tanh())
        )
        self.network = nn.Sequential(*hidden, nn.Linear(width, 1))
        for layer in self.network[::2]:
            nn.init.xavier_normal_(layer.weight, gain=5 / 3)

    def forward(self, points: Var) -> Var:
        x, t = points.unbind(1)
        correction = self.network(tg.stack([4 * x.abs(), 2 * t - 1], 1))[:, 0]
        return -(math.pi * x).sin() + t * (1 - x * x) * (STEEPNESS * x).tanh() * correction


def residual(solution: Solution, points: Var) -> Var:
    u = solution(points.requires_grad_())
    u_x, u_t = tg.autograd.grad(u.sum(), points, create_graph=True)[0].unbind(1)
    u_xx = tg.autograd.grad(u_x.sum(), points, create_graph=True)[0][:, 0]
    return u_t + u * u_x - VISCOSITY * u_xx


def exact(points: Var) -> Var:
    """The Cole-Hopf solution, by Gauss-Hermite quadrature."""
    nodes, weights = map(tg.tensor, np.polynomial.hermite.hermgauss(150))
    x, t = points.double().unsqueeze(2).unbind(1)
    angles = math.pi * (x - (4 * VISCOSITY * t).sqrt() * nodes)
    return -((weights.log() - angles.cos() / (2 * math.pi * VISCOSITY)).softmax(1) * angles.sin()).sum(1)


def collocation_points(count: int) -> Var:
    """A golden-ratio lattice that is even in t, and crowds towards x = 0, where the shock forms."""
    i = tg.arange(count, dtype=tg.float64) + 0.5
    s, t = i * (math.sqrt(5) - 1) / 2 % 1, i / count
    return tg.stack([(CROWDING * s).sinh() / math.sinh(CROWDING), t], 1).float()


def reference(path: Path | None) -> tuple[Var, Var]:
    """Points and the true u at each: from a MATLAB file with x, t and usol, or the exact ones on a like grid."""
    if path is None:
        points = grid(tg.linspace(-1, 1, 256), tg.linspace(0, 0.99, 100))
        return points, tg.cat([exact(part) for part in points.split(1024)])
    from scipy.io import loadmat

    data = loadmat(path)
    x, t, u = (tg.tensor(data[name]).flatten() for name in ("x", "t", "usol"))
    return grid(x, t), u


def grid(x: Var, t: Var) -> Var:
    return tg.stack(tg.meshgrid(x, t, indexing="ij"), 2).view(-1, 2).float()


def main(steps: int, reference_file: Path | None = None) -> float:
    """Trains for this many L-BFGS steps, and returns the relative L2 error."""
    test_points, truth = reference(reference_file)
    tg.manual_seed(0)
    solution, points = Solution(), collocation_points(768)
    optimizer = tg.optim.LBFGS(
        solution.parameters(),
        max_iter=steps,
        max_eval=2 * steps,
        history_size=50,
        tolerance_change=0,
        line_search_fn="strong_wolfe",
    )

    parameters = list(solution.parameters())

    @tg.replay
    def closure() -> Var:
        optimizer.zero_grad()
        loss = residual(solution, points.detach()).square().sum()
        loss.backward(inputs=parameters)
        return loss.detach()

    optimizer.step(closure)
    with tg.no_grad():
        error = float((solution(test_points) - truth).norm() / truth.norm())
    print(f"mean squared residual: {closure() / len(points):.2e}")
    print(f"relative L2 error: {error:.2e}")
    return error


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("reference", nargs="?", type=Path, help="burgers_shock.mat; reading it needs SciPy")
    parser.add_argument("--steps", type=int, default=2000)
    arguments = parser.parse_args()
    main(arguments.steps, arguments.reference)
