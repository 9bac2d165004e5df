"""The gradients and Hessians of four loops, beside JAX's `jit` of the same program, and the memory of one."""

import resource
import statistics
import sys
import time
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np

import tapegrad
from manual import read_arguments, row_writer, times

Loss = Callable[[Any], Any]
OURS = SimpleNamespace(
    xp=tapegrad,
    scan=tapegrad.scan,
    grad=tapegrad.func.grad,
    hessian=tapegrad.func.hessian,
    array=tapegrad.tensor,
)


def _normal(*shape: int) -> Any:
    return np.random.default_rng(sum(shape)).normal(size=shape)


def lotka_volterra(lib: Any) -> tuple[Loss, Any]:
    """10,000 steps of RK4, by the four rates."""
    start, dt = lib.array(np.array([1.0, 0.5])), 1e-3

    def loss(rates: Any) -> Any:
        a, b, c, d = rates

        def slope(u: Any) -> Any:
            x, y = u[0], u[1]
            return lib.xp.stack([a * x - b * x * y, d * x * y - c * y])

        def step(u: Any, _: None) -> tuple[Any, Any]:
            k1 = slope(u)
            k2 = slope(u + dt / 2 * k1)
            k3 = slope(u + dt / 2 * k2)
            k4 = slope(u + dt * k3)
            return u + dt / 6 * (k1 + 2 * k2 + 2 * k3 + k4), u

        return (lib.scan(step, start, length=10_000)[1] ** 2).mean()

    return loss, np.array([1.5, 1.0, 3.0, 1.0])


def rnn(lib: Any) -> tuple[Loss, Any]:
    """500 steps of a cell of 64 units on a batch of 16, by four weights that mix its matrices."""
    matrices, xs = lib.array(_normal(4, 64, 64) / 16), lib.array(_normal(500, 16, 64))

    def loss(mix: Any) -> Any:
        weight = (mix[:, None, None] * matrices).sum(0)
        return (lib.scan(lambda h, x: (lib.xp.tanh(h @ weight + x), h), xs[0], xs)[1] ** 2).mean()

    return loss, np.array([0.5, -0.3, 0.8, 0.1])


def kalman(lib: Any) -> tuple[Loss, Any]:
    """The likelihood of 2,000 observations of a point that moves in a plane, by the two noise levels."""
    move, see = lib.array(np.eye(4) + 0.1 * np.eye(4, k=2)), lib.array(np.eye(2, 4))
    observed, eye, xp = lib.array(_normal(2000, 2).cumsum(0)), lib.array(np.eye(4)), lib.xp

    def loss(noise: Any) -> Any:
        of_moves, of_sight = noise[0] * eye, noise[1] * eye[:2, :2]

        def step(state: Any, y: Any) -> tuple[Any, Any]:
            mean, spread = move @ state[0], move @ state[1] @ move.T + of_moves
            surprise, doubt = y - see @ mean, see @ spread @ see.T + of_sight
            gain = xp.linalg.solve(doubt, see @ spread).T
            cost = surprise @ xp.linalg.solve(doubt, surprise) + xp.linalg.slogdet(doubt)[1]
            return (mean + gain @ surprise, spread - gain @ doubt @ gain.T), cost

        return lib.scan(step, (eye[0], eye), observed)[1].mean()

    return loss, np.array([0.5, 1.5])


def leapfrog(lib: Any) -> tuple[Loss, Any]:
    """5,000 steps of 100 pendulums, whose force is itself a gradient, by two constants of the energy."""
    start = lib.array(_normal(100))

    def loss(k: Any) -> Any:
        pull = lib.grad(lambda q: (k[0] * q**2 - k[1] * lib.xp.cos(q)).sum())

        def step(state: Any, _: None) -> tuple[Any, None]:
            q, p = state
            p = p - 1e-3 * pull(q)
            return (q + 1e-3 * p, p), None

        return (lib.scan(step, (start, 0 * start), length=5000)[0][0] ** 2).mean()

    return loss, np.array([0.5, 1.0])


LOOPS = {loop.__name__: loop for loop in (lotka_volterra, rnn, kalman, leapfrog)}


def _timed(function: Loss, point: Any) -> tuple[float, Any]:
    start = time.perf_counter()
    result = np.asarray(function(point))
    return (time.perf_counter() - start) * 1e3, result


def _peak_megabytes() -> float:
    return (
        resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
    )


def _print_memory() -> None:
    """The process's peak, so this has to come before anything else, and before JAX is imported."""
    before = _peak_megabytes()
    loss, point = lotka_volterra(OURS)
    milliseconds, _ = _timed(OURS.grad(loss), OURS.array(point))
    print(
        f"The first gradient of lotka_volterra, without replay, takes {milliseconds:.0f} ms. "
        f"The process peaks at {_peak_megabytes():.0f} MB, and had {before:.0f} MB before.\n"
    )


def main() -> None:
    names, count = read_arguments(__doc__, LOOPS, 7)
    _print_memory()
    import jax

    jax.config.update("jax_enable_x64", True)
    peer = SimpleNamespace(
        xp=jax.numpy, scan=jax.lax.scan, grad=jax.grad, hessian=jax.hessian, array=jax.numpy.asarray
    )
    write = row_writer("control-flow", "derivative")
    for name in names:
        for derivative in ("grad", "hessian"):
            calls = []
            for lib, wrap in ((OURS, tapegrad.replay), (peer, jax.jit)):
                loss, point = LOOPS[name](lib)
                calls.append((wrap(getattr(lib, derivative)(loss)), lib.array(point)))
            (our_first, found), (their_first, expected) = (_timed(*call) for call in calls)
            np.testing.assert_allclose(found, expected, rtol=1e-6)
            rounds = [[_timed(*call)[0] for call in calls] for _ in range(count)]
            ours, theirs = map(statistics.median, zip(*rounds, strict=True))
            firsts = f"{our_first:.0f}", f"{their_first:.0f}"
            write(f"`{name}` | {derivative}", *firsts, f"{ours:.1f}", f"{theirs:.1f}", times(theirs / ours))


if __name__ == "__main__":
    main()
