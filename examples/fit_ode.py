"""Fits the four rates of the Lotka-Volterra equations to noisy counts of prey and predators.

`scan` integrates, `func.grad_and_value` differentiates that, and SciPy minimizes, passing NumPy arrays.
"""

import numpy as np
from scipy.optimize import minimize

import tapegrad as tg
from tapegrad import Var, func

RATES, START = (1.5, 1.0, 3.0, 1.0), (1.0, 1.0)
STEP, STEPS = 0.02, 200


def simulate(rates: Var) -> Var:
    """The two populations after each step of the classic Runge-Kutta method: (STEPS, 2)."""
    birth, predation, death, growth = rates

    def slope(state: Var) -> Var:
        prey, predators = state
        return tg.stack([prey * (birth - predation * predators), predators * (growth * prey - death)])

    def step(state: Var, _: None) -> tuple[Var, Var]:
        k1 = slope(state)
        k2 = slope(state + STEP / 2 * k1)
        k3 = slope(state + STEP / 2 * k2)
        k4 = slope(state + STEP * k3)
        state = state + STEP / 6 * (k1 + 2 * k2 + 2 * k3 + k4)
        return state, state

    return tg.scan(step, rates.new_tensor(START), length=STEPS)[1]


def fit(counts: np.ndarray) -> np.ndarray:
    observed = tg.as_tensor(counts).log()

    # In logarithms, the rates stay positive and the noise is the same everywhere.
    def error(log_rates: Var) -> Var:
        return (simulate(log_rates.exp()).log() - observed).square().mean()

    def objective(log_rates: np.ndarray) -> tuple[float, np.ndarray]:
        gradient, value = func.grad_and_value(error)(log_rates)
        return float(value), np.asarray(gradient)

    return np.exp(minimize(objective, np.log([1.0, 0.7, 2.0, 0.7]), jac=True, method="L-BFGS-B").x)


if __name__ == "__main__":
    truth = simulate(tg.tensor(RATES, dtype=tg.float64)).numpy()
    print(
        "true rates:", RATES, "fitted:", fit(truth * np.random.default_rng(0).lognormal(0, 0.05, truth.shape))
    )
