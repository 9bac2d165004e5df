"""Newton-CG on an attention layer: each step solves (H + damping) p = -g with Hessian-vector products alone.

The products are forward mode over reverse mode, through the same fused attention that training uses.
"""

import argparse
from collections.abc import Callable

import tapegrad as tg
from tapegrad import Var, func
from tapegrad.nn import functional as F

WIDTH = 4


def attend(weights: Var, x: Var) -> Var:
    q, k, v = (x @ matrix for matrix in weights)
    return F.scaled_dot_product_attention(q, k, v, is_causal=True)


def conjugate_gradient(multiply: Callable[[Var], Var], b: Var, iterations: int) -> Var:
    """Solves A x = b, and stops early where A curves downwards."""
    x, rest, direction = tg.zeros_like(b), b, b
    for iteration in range(iterations):
        product = multiply(direction)
        curvature, size = (direction * product).sum(), rest.square().sum()
        if curvature <= 0:
            return x if iteration > 0 else b
        x, rest = x + size / curvature * direction, rest - size / curvature * product
        if rest.norm() < 1e-4 * b.norm():
            break
        direction = rest + rest.square().sum() / size * direction
    return x


def main(steps: int) -> float:
    """Fits a student to a teacher layer, and returns the loss."""
    tg.manual_seed(0)
    x = tg.randn(32, 8, WIDTH, dtype=tg.float64)
    teacher, weights = tg.randn(2, 3, WIDTH, WIDTH, dtype=tg.float64) / 2
    target = attend(teacher, x)

    def loss(w: Var) -> Var:
        return (attend(w, x) - target).square().mean()

    def newton_step(w: Var, damping: float) -> Var:
        def multiply(v: Var) -> Var:
            return func.jvp(func.grad(loss), (w,), (v,))[1] + damping * v

        return w + conjugate_gradient(multiply, -func.grad(loss)(w), iterations=40)

    damping = 0.1
    for step in range(steps):
        candidate = newton_step(weights, damping)
        weights, damping = (
            (candidate, damping / 3) if loss(candidate) < loss(weights) else (weights, damping * 4)
        )
        print(f"step {step}: loss {loss(weights):.3e}")
    return float(loss(weights))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=30)
    main(parser.parse_args().steps)
