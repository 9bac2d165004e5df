import runpy
from pathlib import Path

import tapegrad as tg

HMC = runpy.run_path(str(Path(__file__).parents[3] / "examples" / "hmc.py"))


def test_the_samples_have_the_posteriors_moments():
    tg.manual_seed(0)
    x, y = HMC["make_data"]()
    axis = tg.linspace(-3, 3.5, 40)
    grid = tg.stack(tg.meshgrid(axis, axis, axis, indexing="ij"), -1).view(-1, 3)
    mass = (-HMC["energy"](grid, x, y)).softmax(0)
    mean = mass @ grid
    deviation = (mass @ (grid - mean).square()).sqrt()
    samples = HMC["main"](2000)
    assert tg.allclose(samples.mean(0), mean, atol=0.02)
    assert tg.allclose(samples.std(0), deviation, atol=0.02)


def test_replay_draws_the_eager_samples():
    assert tg.equal(HMC["main"](20), HMC["main"](20, replays=False))
