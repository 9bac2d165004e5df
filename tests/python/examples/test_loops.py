"""The examples of loops, against answers that are known without them."""

import runpy
from pathlib import Path

import mpmath
import numpy as np
from scipy.integrate import solve_ivp

import tapegrad as tg


def example(name):
    return runpy.run_path(str(Path(__file__).parents[3] / "examples" / f"{name}.py"))


def test_the_fit_finds_the_rates_of_scipys_solution():
    ode = example("fit_ode")
    a, b, c, d = rates = 1.2, 0.8, 2.5, 0.9
    times = ode["STEP"] * np.arange(1, ode["STEPS"] + 1)

    def slope(_, y):
        return y[0] * (a - b * y[1]), y[1] * (d * y[0] - c)

    counts = solve_ivp(slope, (0, times[-1]), ode["START"], t_eval=times, rtol=1e-10, atol=1e-10).y.T
    np.testing.assert_allclose(ode["fit"](counts), rates, rtol=1e-3)


def test_a_soliton_keeps_its_shape():
    pde = example("spectral_pde")
    exact = 1 / tg.cosh((pde["X"] - 2) / 2**0.5) ** 2
    assert (pde["solve"](pde["soliton"](2.0, 0), 1) - exact).abs().max() < 1e-4


def test_the_root_has_the_derivatives_that_mpmath_finds():
    def root(e):
        return mpmath.findroot(lambda x: x - e * mpmath.sin(x) - 2, 2)

    expected = [float(mpmath.diff(root, 0.3, order)) for order in range(3)]
    np.testing.assert_allclose(example("root_finder")["main"](2.0, 0.3), expected, rtol=1e-9)
