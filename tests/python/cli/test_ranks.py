"""The commands under mpiexec."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

import tiny_models as tiny
from command_runs import SMALL, TEXT, metrics, program, results

TRAIN = ["train", *SMALL, "--steps", 20]
# Ranks but the first get a folder of their own, as on another host: they find no text there, and must write nothing.
ELSEWHERE = "if os.environ['PMI_RANK'] != '0': os.chdir('elsewhere')"
AT_STEP = """
from tapegrad import models
rate_at = models.Recipe.rate_at
def act(recipe, step):
    if (step, os.environ["PMI_RANK"]) == ({step}, "1"):
        {action}
    return rate_at(recipe, step)
models.Recipe.rate_at = act
"""


def launch(ranks, words, preamble="", text=""):
    mpiexec = shutil.which("mpiexec", path=f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    Path("elsewhere").mkdir(exist_ok=True)
    command = [mpiexec, "-n", str(ranks), sys.executable, "-c", program(words, f"{ELSEWHERE}\n{preamble}")]
    done = subprocess.run(
        command, input=text, capture_output=True, encoding="utf-8", timeout=120, check=False
    )
    assert not os.listdir("elsewhere") and "Traceback" not in done.stderr
    return done


def assert_same_run(folder, other, weights_file):
    for row, expected in zip(metrics(folder), metrics(other), strict=True):
        assert row | {"tokens_per_second": 0} == pytest.approx(expected | {"tokens_per_second": 0}, rel=1e-4)
    weights, expected = (safetensors.numpy.load_file(Path(name, weights_file)) for name in (folder, other))
    # A key's bias cannot change the loss, so Adam moves it by the signs of rounding errors.
    for name in filter(lambda name: not name.endswith("qkv.bias"), expected):
        np.testing.assert_allclose(weights[name], expected[name], atol=1e-4)


def test_ranks_with_uneven_parts_match_one_process(run):
    flags = ["--batch", 2, "--accumulate", 2]
    run(*TRAIN, "text.txt", "--out", "one", *flags)
    done = launch(3, [*TRAIN, "-", "--out", "three", *flags], text=TEXT)
    assert done.returncode == 0 and done.stdout.count("A sample") == done.stderr.count("Training") == 1
    assert_same_run("three", "one", "model.safetensors")


def test_finetune_matches_one_process(run):
    tiny.write("base", "llama")
    words = ["finetune", Path("base").resolve(), "text.txt", "--steps", 5, "--checkpointing"]
    run(*words, "--out", "one")
    assert launch(2, [*words, "--out", "two"]).returncode == 0
    assert_same_run("two", "one", "merged/model.safetensors")


def test_a_job_ends_when_a_rank_is_killed_or_stopped_and_resumes_to_the_same_bits(run):
    words = [*TRAIN, "text.txt", "--dropout", 0.1, "--resume"]
    assert launch(2, [*words, "--out", "calm"]).returncode == 0
    words += ["--out", "a"]
    assert (
        launch(2, words, AT_STEP.format(step=6, action="os.kill(os.getpid(), signal.SIGKILL)")).returncode
        != 0
    )
    stopped = launch(2, words, AT_STEP.format(step=9, action="os.kill(os.getpid(), signal.SIGTERM)"))
    assert stopped.returncode == 143 and "Resuming after step 4" in stopped.stderr
    assert stopped.stderr.count("interrupted by SIGTERM; a keeps the checkpoint of step 9") == 1
    assert launch(2, words).returncode == 0 and results("a") == results("calm")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["missing.txt"], "cannot read missing.txt"),
        (["text.txt", "--batch", 1], "2 ranks need as many windows in a step, not 1"),
        (["text.txt", "--lr", 1e30], "lower the learning rate"),
    ],
)
def test_a_failure_is_told_once(run, flags, message):
    done = launch(2, [*TRAIN, *flags, "--out", "a"])
    assert done.returncode == 1 and done.stderr.count("tapegrad: ") == 1 and message in done.stderr
