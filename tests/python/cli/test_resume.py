"""However a run ends, it keeps a whole checkpoint, and goes on from there to the bits of an undisturbed run."""

import errno
import itertools
import math
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import tapegrad as tg
import tiny_models as tiny
from command_runs import SMALL, metrics, program, results
from tapegrad import models
from tapegrad.cli._folder import RunFolder

SHARED = ["--dropout", 0.1, "--batch", 2, "--accumulate", 2, "--validate-every", 4]
TRAIN = ["train", "text.txt", *SMALL, *SHARED]
FINETUNE = ["finetune", "base", "text.txt", "--context", 8, *SHARED]


@pytest.fixture(params=[TRAIN, FINETUNE, [*FINETUNE, "--full"]], ids=["train", "lora", "full"])
def command(request, run):
    tiny.write("base", "llama")
    return request.param


def saved_step(folder):
    return tg.load(Path(folder, "checkpoint.safetensors"))["step"]


def after_step(monkeypatch, step, action):
    add_row = RunFolder.add_row

    def add_row_and_act(self, row):
        add_row(self, row)
        if row["step"] == step:
            action()

    monkeypatch.setattr(RunFolder, "add_row", add_row_and_act)


def test_a_signal_saves_and_exits(run, command, monkeypatch):
    words = [*command, "--steps", 20, "--resume"]
    run(*words, "--out", "calm")
    for step, number in {3: signal.SIGINT, 7: signal.SIGTERM}.items():
        after_step(monkeypatch, step, lambda number=number: os.kill(os.getpid(), number))
        code, out, err = run(*words, "--out", "a")
        assert code == 128 + number and not out and number.name in err and "--resume" in err
        assert saved_step("a") == step and run("generate", "a", "--tokens", 2)[0] == 0
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    assert "Resuming after step 7" in run(*words, "--out", "a")[2] and results("a") == results("calm")
    code, _, err = run(*words, "--out", "a")
    assert code == 0 and "already finished" in err and results("a") == results("calm")


def test_a_second_ctrl_c_does_not_wait(run, monkeypatch):
    after_step(monkeypatch, 5, lambda: [os.kill(os.getpid(), signal.SIGINT) for _ in range(2)])
    assert run(*TRAIN, "--steps", 29, "--out", "a")[0] == 130 and saved_step("a") == 4


def test_a_disk_that_fills_at_any_write(run, command, monkeypatch):
    words = [*command, "--steps", 2]
    run(*words, "--out", "calm")
    for allowed in itertools.count():
        calls, folder = itertools.count(), f"a{allowed}"

        def fill_up(file, calls=calls, allowed=allowed):
            if next(calls) >= allowed:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

        monkeypatch.setattr(os, "fsync", fill_up)
        code, _, err = run(*words, "--out", folder)
        if code == 0:
            break
        assert code == 1 and "No space left" in err.splitlines()[-1] and folder in err.splitlines()[-1]
        monkeypatch.setattr(os, "fsync", lambda _: None)
        assert run(*words, "--out", folder, "--resume")[0] == 0 and results(folder) == results("calm")
    assert allowed > 8


KILL_IN_A_SAVE = """
calls, replace = iter(range(1, 99)), os.replace
os.replace = lambda *paths: os.kill(os.getpid(), 9) if next(calls) == 12 else replace(*paths)
"""
LIMIT_FILES = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))"


@pytest.mark.parametrize(
    ("preamble", "code", "step"), [(KILL_IN_A_SAVE, -9, 6), (LIMIT_FILES, 1, 0)], ids=["kill", "limit"]
)
def test_a_process_that_ends_in_the_middle_of_a_save(run, preamble, code, step):
    words = [*TRAIN, "--steps", 20, "--overwrite"]
    run(*words, "--out", "calm")
    ended = subprocess.run(
        [sys.executable, "-c", program([*words, "--out", "a"], preamble)], capture_output=True, check=False
    )
    assert ended.returncode == code and b"Traceback" not in ended.stderr and saved_step("a") == step
    with Path("a/metrics.jsonl").open("a") as rows:
        rows.write('{"step": 9, "train_')
    assert run(*words, "--out", "a", "--resume")[0] == 0 and results("a") == results("calm")


def test_a_loss_that_is_not_finite_keeps_the_last_good_checkpoint(run, command, monkeypatch):
    # The update that does the harm is the last before a checkpoint, and its own loss is still finite.
    monkeypatch.setattr(models.Recipe, "rate_at", lambda _, step: 1e38 if step == 6 else 1e-3)
    code, _, err = run(*command, "--steps", 20, "--out", "a")
    assert code == 1 and "lower the learning rate" in err and "keeps the checkpoint of step 4" in err
    assert saved_step("a") == 4 and models.from_pretrained("a")(tg.tensor([[1, 2]])).isfinite().all()
    assert all(math.isfinite(value) for row in metrics("a") for value in row.values())


def test_a_run_that_diverges_at_once_leaves_no_model(run):
    code, _, err = run("train", "text.txt", "--out", "a", *SMALL, "--lr", 1e30)
    assert code == 1 and "no step was saved" in err and not Path("a/model.safetensors").exists()


def test_only_the_same_run_is_resumed(run, monkeypatch):
    tiny.write("base", "llama")
    tiny.write("other", "llama", mlp_bias=True)
    Path("other.txt").write_text(Path("text.txt").read_text("utf-8")[::-1], "utf-8")
    rest = ["--steps", 3, "--out", "a"]
    run(*FINETUNE, *rest)
    before = results("a")
    for words, message in [
        ([*FINETUNE, *rest], "pass --resume or --overwrite"),
        ([*FINETUNE, *rest, "--resume", "--seed", 4], "started with --seed 0 (not 4)"),
        (["finetune", "other", *FINETUNE[2:], *rest, "--resume"], "another model"),
        (["finetune", "base", "other.txt", *FINETUNE[3:], *rest, "--resume"], "another text"),
        ([*TRAIN, *rest, "--resume"], "started with tapegrad finetune"),
        ([*TRAIN, "--out", "base", "--resume"], "config.json, which no run wrote"),
    ]:
        code, _, err = run(*words)
        assert code == 1 and message in err and len(err.splitlines()) == 1 and results("a") == before
    checkpoint = Path("a/checkpoint.safetensors")
    for damage, message in [
        (
            lambda: tg.save(tg.load(checkpoint) | {"format_version": 2}, checkpoint),
            "format version 2; upgrade",
        ),
        (lambda: checkpoint.write_bytes(checkpoint.read_bytes()[:-9]), "checkpoint.safetensors"),
    ]:
        damage()
        code, _, err = run(*FINETUNE, *rest, "--resume")
        assert code == 1 and message in err and len(err.splitlines()) == 1
    assert run(*TRAIN, *rest, "--overwrite")[0] == 0
    assert results("a").keys() == {
        "checkpoint.safetensors",
        "config.json",
        "model.safetensors",
        "metrics.jsonl",
    }


def test_the_loss_curve_is_drawn_also_when_a_run_is_stopped(run, monkeypatch):
    from matplotlib.image import imread

    after_step(monkeypatch, 5, lambda: os.kill(os.getpid(), signal.SIGTERM))
    pictures = []
    for code in (143, 0):
        assert run(*TRAIN, "--steps", 9, "--out", "a", "--resume", plots=True)[0] == code
        pictures.append(imread("a/loss.png"))
    assert pictures[0].shape == pictures[1].shape == (520, 910, 4) and (pictures[0] != pictures[1]).any()


def resume_stored(run, change=lambda text: text):
    stored = Path(__file__).parent.parent / "stored"
    shutil.copytree(stored / "checkpoint-1", "a")
    Path("a/metrics.jsonl").write_text(change((stored / "metrics-1.jsonl").read_text()))
    Path("text.txt").write_text("abcd" * 100)
    flags = "--steps 100 --layers 1 --width 4 --heads 1 --context 4 --lr 0.03 --warmup 5"
    return run("train", "text.txt", "--out", "a", "--resume", *flags.split())


def test_a_stored_checkpoint_still_resumes_after_its_stored_metrics(run):
    code, _, err = resume_stored(run)
    rows = metrics("a")
    assert code == 0 and "Resuming after step 90" in err
    assert [row["step"] for row in rows] == [1, 2, 3, *range(91, 101)]
    assert [row["learning_rate"] for row in rows[:3]] == pytest.approx([0.006, 0.012, 0.018])
    assert rows[0]["format_version"] == 1 and rows[0]["train_loss"] > 1 and rows[3]["train_loss"] < 0.1


def test_a_run_resumes_at_the_precision_that_it_began_with(run, monkeypatch):
    seen = []
    backward = tg.Var.backward
    monkeypatch.setattr(
        tg.Var, "backward", lambda loss: (seen.append(tg.get_float32_matmul_precision()), backward(loss))
    )
    assert resume_stored(run)[0] == 0 and set(seen) == {"highest"}
    words = [*TRAIN, "--steps", 4, "--resume", "--context", 4]
    seen.clear()
    assert run(*words, "--out", "new")[0] == 0 and set(seen) == {"high"}
    seen.clear()
    after_step(monkeypatch, 2, lambda: os.kill(os.getpid(), signal.SIGTERM))
    assert run(*words, "--out", "b", "--precision", "medium")[0] == 128 + signal.SIGTERM
    assert "--precision medium (not high)" in run(*words, "--out", "b", "--precision", "high")[2]
    assert run(*words, "--out", "b")[0] == 0 and set(seen) == {"medium"}
    assert tg.get_float32_matmul_precision() == "highest"


def test_newer_metrics_are_refused_and_left_whole(run):
    code, _, err = resume_stored(run, lambda text: text.replace('"format_version": 1', '"format_version": 2'))
    assert code == 1 and "metrics.jsonl has format version 2" in err and len(metrics("a")) == 3
