import gzip
import os
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy.io import savemat

EXAMPLES = Path(__file__).parents[3] / "examples"


@pytest.mark.parametrize(
    ("name", "steps", "low", "high"),
    [
        ("burgers", 2000, 0, 1e-2),
        ("newton_cg", 30, 0, 1e-8),
        ("per_sample_clipping", 150, 0.95, 1),
        ("gaussian_process", 100, 0.08, 0.12),
    ],
)
def test_example_reaches_its_result(name, steps, low, high):
    assert low <= runpy.run_path(str(EXAMPLES / f"{name}.py"))["main"](steps) <= high


def test_burgers_reads_a_reference_file(tmp_path):
    example = runpy.run_path(str(EXAMPLES / "burgers.py"))
    x, t = np.linspace(-1, 1, 7)[:, None], np.array([[0.0], [0.5]])
    savemat(tmp_path / "shock.mat", {"x": x, "t": t, "usol": x + 10 * t.T})
    points, u = example["reference"](tmp_path / "shock.mat")
    assert len(u) == 14 and np.allclose(u, points[:, 0] + 10 * points[:, 1], atol=1e-6)


def test_an_op_in_cython_builds_outside_the_tree(tmp_path, python):
    folder = shutil.copytree(EXAMPLES / "cython_op", tmp_path / "op")
    command = [sys.executable, "setup.py", "build_ext", "--inplace"]
    built = subprocess.run(
        command, cwd=folder, env=os.environ | {"CFLAGS": "-O0"}, capture_output=True, text=True, check=False
    )
    assert built.returncode == 0, built.stderr
    program = """
import tapegrad as tg
from softsign import Softsign
x, many = tg.randn(2, 3, dtype=tg.float64, requires_grad=True), tg.randn(50_001, dtype=tg.float64)
print(
    Softsign.apply(x).grad_fn.name(),
    tg.allclose(Softsign.apply(many), Softsign.composite(many)),
    tg.autograd.gradcheck(Softsign.apply, x.T, check_forward_ad=True),
    tg.autograd.gradgradcheck(Softsign.apply, x, check_fwd_over_rev=True),
    tg.allclose(tg.vmap(Softsign.apply)(x), Softsign.apply(x)),
)"""
    assert python(program, cwd=folder) == "Softsign True True True True"


def test_the_cnn_learns_from_idx_files(tmp_path, monkeypatch, capsys):
    labels = np.arange(640, dtype=np.uint8) % 10
    images = np.zeros((640, 28, 28), np.uint8)
    images[np.arange(640), 2 * labels + 4] = 255
    for split in ("train", "t10k"):
        for name, values in (("images-idx3", images), ("labels-idx1", labels)):
            content = (
                bytes([0, 0, 8, values.ndim]) + np.array(values.shape, ">u4").tobytes() + values.tobytes()
            )
            (tmp_path / f"{split}-{name}-ubyte.gz").write_bytes(gzip.compress(content))
    main = runpy.run_path(str(EXAMPLES / "fashion_cnn.py"))["main"]
    monkeypatch.setattr(sys, "argv", ["fashion_cnn.py", str(tmp_path), "--epochs", "4"])
    main()
    assert capsys.readouterr().out.endswith("epoch 4: test accuracy 100.00%\n")
    (tmp_path / "train-labels-idx1-ubyte").write_bytes(content[:-1])
    with pytest.raises(SystemExit, match="not a whole idx file"):
        main()
