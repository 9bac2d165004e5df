"""Importing and using tapegrad changes nothing for NumPy, SciPy and PyTorch, whichever comes first."""

import json
import os
import subprocess
import sys

import pytest

PROGRAM = """
import importlib, json, os, sys
for name in sys.argv[1:]:
    module = importlib.import_module(name)
    if name == "tapegrad":
        module.linalg.inv(module.eye(300) @ module.eye(300)).exp().sum()
import numpy, threadpoolctl, torch
tiny, epsilon = float("5e-324"), sys.float_info.epsilon
print(json.dumps({
    "pools": {pool["filepath"]: pool["num_threads"] for pool in threadpoolctl.threadpool_info()},
    "torch": [torch.get_num_threads(), torch.get_num_interop_threads()],
    "variables": {name: value for name, value in os.environ.items() if "THREADS" in name},
    "subnormals": [(tiny * 2).hex(), torch.full([100_000], 1e-40).mul(2).count_nonzero().item()],
    "rounding": [(1 + epsilon * 0.75).hex(), (-1 - epsilon * 0.75).hex(), str(numpy.longdouble(1) / 3)],
}))
"""


def state_after(*modules):
    env = {name: value for name, value in os.environ.items() if not name.endswith("_NUM_THREADS")}
    return json.loads(subprocess.check_output([sys.executable, "-c", PROGRAM, *modules], env=env))


@pytest.fixture(scope="module")
def without_tapegrad():
    return state_after("numpy", "scipy.linalg", "torch")


@pytest.mark.parametrize(
    "order",
    [
        "tapegrad numpy scipy.linalg torch",
        "numpy scipy.linalg tapegrad torch",
        "torch tapegrad scipy.linalg",
        "scipy.linalg torch tapegrad",
    ],
)
def test_threads_and_the_floating_point_mode_stay(without_tapegrad, order):
    state = state_after(*order.split())
    assert len(state["pools"]) == len(without_tapegrad["pools"]) + 1  # tapegrad's own OpenBLAS
    state["pools"] = {path: state["pools"][path] for path in without_tapegrad["pools"]}
    assert state == without_tapegrad
