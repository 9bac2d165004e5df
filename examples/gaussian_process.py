"""Fits a Gaussian process's length scale, signal and noise by the gradient of its marginal likelihood."""

import argparse
import math

import tapegrad as tg
from tapegrad import Var, linalg

TRUE_NOISE = 0.1


def negative_log_likelihood(log_settings: Var, x: Var, y: Var) -> Var:
    """(y^T K^-1 y + log det K + n log(2 pi)) / 2, through the Cholesky factor of K."""
    length, signal, noise = log_settings.exp()
    covariance = signal**2 * (-((x - x.T) / length).square() / 2).exp() + noise**2 * tg.eye(len(x))
    factor = linalg.cholesky(covariance)
    whitened = linalg.solve_triangular(factor, y, upper=False)
    return whitened.square().sum() / 2 + factor.diagonal().log().sum() + len(x) * math.log(2 * math.pi) / 2


def main(steps: int) -> float:
    """Returns the fitted noise."""
    tg.manual_seed(0)
    x = 6 * tg.rand(150, 1, dtype=tg.float64)
    y = (2 * x).sin() + TRUE_NOISE * tg.randn_like(x)
    log_settings = tg.zeros(3, dtype=tg.float64, requires_grad=True)
    optimizer = tg.optim.Adam([log_settings], lr=0.1)
    for _ in range(steps):
        optimizer.zero_grad()
        negative_log_likelihood(log_settings, x, y).backward()
        optimizer.step()
    length, signal, noise = log_settings.exp().tolist()
    print(f"length scale {length:.3f}, signal {signal:.3f}, noise {noise:.3f} (the data has {TRUE_NOISE})")
    return float(noise)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=200)
    main(parser.parse_args().steps)
