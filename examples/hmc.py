"""Hamiltonian Monte Carlo on a Bayesian logistic regression, with the whole trajectory replayed.

A transition is hundreds of tiny ops, so an eager one spends its time in Python. It draws its own random numbers
and accepts with `where`, not `if`, which lets one recording serve every transition.
"""

import argparse
import time

import tapegrad as tg
from tapegrad import Var, func

CHAINS, FEATURES, POINTS, LEAPS = 4, 3, 100, 10
WARM_UP, TARGET_ACCEPTANCE = 200, 0.8


def make_data() -> tuple[Var, Var]:
    x = tg.randn(POINTS, FEATURES)
    return x, tg.bernoulli((x @ tg.tensor([1.5, -1.0, 0.5])).sigmoid())


def energy(weights: Var, x: Var, y: Var) -> Var:
    """Minus the log posterior of each row of weights, under a standard normal prior."""
    logits = weights @ x.T
    return (tg.logaddexp(logits, tg.zeros(())) - y * logits).sum(-1) + weights.square().sum(-1) / 2


def transition(start: Var, step_size: Var, x: Var, y: Var) -> tuple[Var, Var]:
    """The chains' next positions, and their mean chance of having moved."""
    slope = func.grad(lambda weights: energy(weights, x, y).sum())
    # A trajectory of fixed length could return to where it began.
    step = step_size * (0.5 + tg.rand(CHAINS, 1))
    position, momentum = start, tg.randn_like(start)
    before = energy(position, x, y) + momentum.square().sum(-1) / 2
    momentum = momentum - step / 2 * slope(position)
    for leap in range(LEAPS):
        position = position + step * momentum
        momentum = momentum - (step if leap < LEAPS - 1 else step / 2) * slope(position)
    after = energy(position, x, y) + momentum.square().sum(-1) / 2
    chance = (before - after).exp().clamp(max=1).nan_to_num(0)
    return tg.where((tg.rand(CHAINS) < chance)[:, None], position, start), chance.mean()


def main(steps: int, replays: bool = True) -> Var:
    """Returns the samples: (steps * chains, features)."""
    tg.manual_seed(0)
    x, y = make_data()
    advance = tg.replay(transition) if replays else transition
    # The step size is a tensor: each new Python number would need another recording.
    position, step_size, samples = tg.zeros(CHAINS, FEATURES), tg.tensor(0.05), []
    began = time.perf_counter()
    for number in range(WARM_UP + steps):
        position, chance = advance(position, step_size, x, y)
        if number < WARM_UP:
            step_size = step_size * ((chance - TARGET_ACCEPTANCE) / 10).exp()
        else:
            samples.append(position)
    each = (time.perf_counter() - began) / (WARM_UP + steps)
    drawn = tg.cat(samples)
    print(f"{each * 1e6:.0f} microseconds a transition, with a step size of {step_size:.3f}")
    print("mean", drawn.mean(0), "deviation", drawn.std(0))
    return drawn


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=2000)
    parser.add_argument("--eager", action="store_true", help="draw the same samples without replay")
    options = parser.parse_args()
    main(options.steps, not options.eager)
