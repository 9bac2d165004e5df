"""Solves the Korteweg-de Vries equation, u_t + 6 u u_x + u_xxx = 0, on a periodic interval by Fourier transforms.

Each step of Strang's splitting solves u_t = -u_xxx exactly for half the time, then the nonlinear part, then the
other half. A soliton keeps its shape as it travels, so the exact answer is known.
"""

import math

import tapegrad as tg
from tapegrad import Var, fft

LENGTH, POINTS = 40.0, 256
X = (tg.arange(POINTS, dtype=tg.float64) / POINTS - 0.5) * LENGTH


def soliton(speed: float | Var, time: float) -> Var:
    return speed / 2 / tg.cosh(speed**0.5 / 2 * (X - speed * time)) ** 2


def solve(u: Var, time: float, steps: int = 1000) -> Var:
    dt = time / steps
    derivative = 2j * math.pi * fft.rfftfreq(POINTS, LENGTH / POINTS, dtype=tg.float64)
    half_step = tg.exp(-(derivative**3) * dt / 2)

    def slope(spectrum: Var) -> Var:
        return -3 * derivative * fft.rfft(fft.irfft(spectrum).square())

    def step(spectrum: Var, _: None) -> tuple[Var, None]:
        spectrum = half_step * spectrum
        return half_step * (spectrum + dt * slope(spectrum + dt / 2 * slope(spectrum))), None

    return fft.irfft(tg.scan(step, fft.rfft(u), length=steps)[0])


if __name__ == "__main__":
    print(f"largest error at t = 1: {(solve(soliton(2.0, 0), 1) - soliton(2.0, 1)).abs().max():.1e}")
