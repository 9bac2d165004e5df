"""One run at a time owns a folder, and replaces only what a run wrote."""

import contextlib
import itertools
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import tapegrad as tg
import tiny_models as tiny
from command_runs import SMALL, program, results
from tapegrad.cli._folder import RunFolder

TRAIN = ["train", "text.txt", *SMALL, "--steps", 2]
FINETUNE = ["finetune", "base", "text.txt", "--context", 8, "--steps", 2]
STORED = Path(__file__).parent.parent / "stored"


@pytest.mark.parametrize("moment", ["open", "save"])
def test_a_second_run_is_refused_from_the_first_ones_start_to_its_end(run, monkeypatch, moment):
    run(*TRAIN, "--out", "calm")
    method, outcomes = getattr(RunFolder, moment), []

    def intrude(self, *arguments):
        outcomes.extend(run(*TRAIN, "--out", "a", flag) for flag in ("--resume", "--overwrite"))
        return method(self, *arguments)

    monkeypatch.setattr(RunFolder, moment, intrude)
    assert run(*TRAIN, "--out", "a")[0] == 0 and results("a") == results("calm")
    assert outcomes and all(code == 1 and "another run is still using a" in err for code, _, err in outcomes)


@pytest.mark.parametrize("first", [TRAIN, FINETUNE, [*FINETUNE, "--full"]], ids=["train", "lora", "full"])
@pytest.mark.parametrize("keeps_checkpoint", [True, False])
def test_overwrite_replaces_the_whole_run_and_nothing_else(run, first, keeps_checkpoint):
    tiny.write("base", "llama")
    run(*TRAIN, "--seed", 1, "--out", "calm")
    run(*first, "--out", "a")
    Path("a/merged").mkdir(exist_ok=True)
    own = dict.fromkeys(["vocab.json", "merged/added_tokens.json", "notes.txt"], b"{}")
    for name, data in own.items():
        Path("a", name).write_bytes(data)
    Path("a/metrics.jsonl").chmod(0o600)
    if not keeps_checkpoint:
        Path("a/checkpoint.safetensors").unlink()
    before = results("a")
    code, _, err = run(*TRAIN, "--out", "a", "--overwrite", "--lr", 1e38)
    assert code == 1 and "keeps the run that it had" in err and results("a") == before
    assert run(*TRAIN, "--seed", 1, "--out", "a", "--overwrite")[0] == 0
    assert results("a") == results("calm") | own and Path("a/metrics.jsonl").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("name", ["config.json", "metrics.jsonl", "checkpoint.safetensors", "tokenizer.json"])
def test_a_file_in_the_way_is_named_and_kept(run, name):
    tiny.write("base", "llama")
    Path("a").mkdir()
    Path("a", name).write_text("{}")
    code, _, err = run(*FINETUNE, "--out", "a", "--overwrite")
    assert code == 1 and f"{name}, which no run wrote" in err and os.listdir("a") == [name]


def test_a_stored_run_can_be_overwritten(run):
    shutil.copytree(STORED / "run-1", "a")
    assert run(*TRAIN, "--out", "a")[0] == 1 and run(*TRAIN, "--out", "a", "--overwrite")[0] == 0


class Killed(BaseException):
    pass


def test_a_kill_while_one_run_replaces_another_is_finished_by_the_next(run, monkeypatch):
    tiny.write("base", "llama")
    run(*TRAIN, "--out", "calm")
    run(*FINETUNE, "--out", "old")
    for allowed in itertools.count():
        folder, calls = shutil.copytree("old", f"a{allowed}"), itertools.count()

        def dying(function, calls=calls, allowed=allowed):
            def call(*arguments, **options):
                if next(calls) >= allowed:
                    raise Killed
                return function(*arguments, **options)

            return call

        with monkeypatch.context() as patch:
            patch.setattr(shutil, "move", dying(shutil.move))
            patch.setattr(Path, "unlink", dying(Path.unlink))
            patch.setattr("tapegrad.cli._lock.owning", contextlib.nullcontext)  # a kill frees the lock
            try:
                run(*TRAIN, "--out", folder, "--overwrite")
                break
            except Killed:
                pass
        assert run(*TRAIN, "--out", folder, "--resume")[0] == 0 and results(folder) == results("calm")
    assert allowed > 10


def overwrite_bytes(path):
    path.write_bytes(path.read_bytes()[:-100] + b"\1" * 100)


@pytest.mark.parametrize(
    ("words", "name"),
    [
        (TRAIN, "model.safetensors"),
        (FINETUNE, "adapter_model.safetensors"),
        (FINETUNE, "merged/model.safetensors"),
    ],
)
@pytest.mark.parametrize("damage", [Path.unlink, overwrite_bytes])
def test_a_finished_run_has_a_whole_model(run, words, name, damage):
    tiny.write("base", "llama")
    run(*words, "--out", "a")
    before = results("a")
    damage(Path("a", name))
    assert run("generate", Path("a", name).parent)[0] == 1
    code, _, err = run(*words, "--out", "a", "--resume")
    assert code == 1 and "has finished, but" in err and Path(name).name in err
    assert run(*words, "--out", "a", "--resume", "--overwrite")[0] == 0 and results("a") == before


LOSE_THE_LOG = """
from tapegrad.cli import _progress
_progress.LOG_SECONDS, add_row = 0, _folder.RunFolder.add_row

def add_row_and_stop(self, row):
    add_row(self, row)
    if row["step"] == 3:
        reader, writer = os.pipe()
        os.close(reader)
        os.dup2(writer, 1), os.dup2(writer, 2)
        os.kill(os.getpid(), signal.SIGTERM)

_folder.RunFolder.add_row = add_row_and_stop
"""


def test_a_signal_saves_when_the_logs_reader_is_gone(run):
    source = program([*TRAIN, "--steps", 100, "--out", "a"], LOSE_THE_LOG)
    assert subprocess.run([sys.executable, "-c", source], capture_output=True, check=False).returncode == 143
    assert tg.load("a/checkpoint.safetensors")["step"] == 3
