"""A physics-informed network for Burgers' equation: u_t + u u_x = nu u_xx, with u(x, 0) = -sin(pi x) and u(+-1, t) = 0.

The loss is the equation's residual, so training differentiates through second derivatives.
"""

import argparse
import itertools
import math

import numpy as np

import tapegrad as tg
from tapegrad import Var, nn

VISCOSITY = 0.01 / math.pi


class Solution(nn.Module):
    """From points (n, 2) of x and t to u. Its form meets the initial and boundary conditions exactly."""

    def __init__(self, width: int = 32, depth: int = 4) -> None:
        super().__init__()
        hidden = (
            m for sizes in itertools.pairwise([2] + [width] * depth) for m in (nn.Linear(*sizes), nn.Tanh())
        )
        self.network = nn.Sequential(*hidden, nn.Linear(width, 1))
        for layer in self.network[::2]:
            nn.init.xavier_normal_(layer.weight, gain=5 / 3)

    def forward(self, points: Var) -> Var:
        x, t = points.unbind(1)
        return -(math.pi * x).sin() + t * (1 - x * x) * self.network(points)[:, 0]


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


def random_points(count: int) -> Var:
    return tg.stack([2 * tg.rand(count) - 1, tg.rand(count)], 1)


def main(steps: int) -> float:
    """Returns the relative L2 error."""
    tg.manual_seed(0)
    solution = Solution()
    optimizer = tg.optim.Adam(solution.parameters())
    for step in range(steps):
        optimizer.param_groups[0]["lr"] = 5e-3 * 0.02 ** (step / steps)
        optimizer.zero_grad()
        loss = residual(solution, random_points(2048)).square().mean()
        loss.backward()
        optimizer.step()
        if step % 1000 == 0:
            print(f"step {step}: residual {loss:.2e}")
    points = random_points(10_000)
    error = float((solution(points) - exact(points)).norm() / exact(points).norm())
    print(f"relative L2 error: {error:.2e}")
    return error


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=10_000)
    main(parser.parse_args().steps)
