"""Libraries that own the training loop, on one process and on two."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

PROGRAMS = Path(__file__).parent / "ranks"


@pytest.mark.parametrize("program", ["with_lightning.py", "with_accelerate.py"])
@pytest.mark.parametrize("ranks", [pytest.param(1, marks=pytest.mark.slow), 2])
def test_training_follows_a_plain_loop_on_the_whole_batch(program, ranks):
    flags = ["--nproc-per-node", str(ranks)] if ranks > 1 else []
    command = [sys.executable, "-m", "tapegrad", "run", *flags, PROGRAMS / program]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, check=False)
    assert done.returncode == 0, done.stderr
    assert done.stdout.count(f"agrees on {ranks}") == ranks


@pytest.mark.parametrize("strategy", ["ddp", pytest.param("ddp_spawn", marks=pytest.mark.slow)])
def test_lightning_starts_its_own_ranks(strategy):
    command = [sys.executable, "-m", "tapegrad", "run", PROGRAMS / "started_by_lightning.py", strategy]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, check=False)
    assert done.returncode == 0 and "agrees" in done.stdout, done.stderr


def test_skorch_separates_two_classes():
    import skorch

    x = np.random.default_rng(0).normal(size=(200, 2)).astype(np.float32)
    labels = (x[:, 0] > x[:, 1]).astype(np.int64)
    net = skorch.NeuralNetClassifier(
        torch.nn.Linear(2, 2), criterion=torch.nn.CrossEntropyLoss, lr=1, max_epochs=20, verbose=0
    )
    assert net.fit(x, labels).score(x, labels) > 0.95


@pytest.mark.slow
def test_stable_baselines_balances_a_pole():
    import gymnasium
    from stable_baselines3 import PPO
    from stable_baselines3.common.evaluation import evaluate_policy

    PPO("MlpPolicy", "CartPole-v1", seed=0).learn(8000).save("policy")
    model = PPO.load("policy", env=gymnasium.make("CartPole-v1"))
    assert evaluate_policy(model, model.get_env(), 5)[0] > 100  # a random policy lasts about 20 steps
