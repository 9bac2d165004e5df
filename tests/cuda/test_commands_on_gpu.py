"""`train`, `finetune` and `generate` with --device cuda, and ranks that exchange tensors of the GPU."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from safetensors import safe_open

import tapegrad as tg
from tapegrad import cli, models

TEXT = "the quick brown fox jumps over the lazy dog\n" * 10
SMALL = "--layers 1 --width 16 --heads 2 --context 8 --batch 4 --steps 6 --warmup 2 --lr 0.01"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    monkeypatch.setattr(cli._train, "SAMPLE_TOKENS", 3)
    Path("text").write_text(TEXT)

    def run(words, code=0):
        found, output = cli.main(words.split()), capsys.readouterr()
        assert found == code, output.err
        return output.out

    return run


def losses(folder):
    rows = map(json.loads, Path(folder, "metrics.jsonl").read_text().splitlines())
    return [row[name] for row in rows for name in ("train_loss", "val_loss") if name in row]


@pytest.mark.parametrize(
    ("flags", "tolerance"),
    [("", 1e-3), ("--block llama --accumulate 2 --checkpointing", 1e-3), ("--dtype bfloat16", 2e-2)],
)
def test_training_follows_the_cpu_and_its_folder_generates_anywhere(run, flags, tolerance):
    for device in ("cpu", "cuda"):
        run(f"train text --out {device} --device {device} {SMALL} {flags}")
    assert (
        losses("cuda") == pytest.approx(losses("cpu"), tolerance) and losses("cuda")[-2] < losses("cuda")[0]
    )
    on_cpu, on_gpu = (
        run(f"generate cuda --prompt the --tokens 9 --seed 1 --device {d}") for d in ("cpu", "cuda:0")
    )
    assert on_cpu == on_gpu and len(on_gpu) == len("the") + 9 + 1


def test_a_run_from_the_gpu_resumes_on_either_device(run, monkeypatch):
    command, check_weights = f"train text {SMALL} --dropout 0.1 --resume --out", models.Training.check_weights
    run(f"{command} whole --device cuda")

    def fail_late(training):
        if training.step == 4:
            raise models.TrainingError("stopped")
        check_weights(training)

    with monkeypatch.context() as patch:
        patch.setattr(models.Training, "check_weights", fail_late)
        run(f"{command} cuda --device cuda", code=1)
    with safe_open("cuda/checkpoint.safetensors", "numpy") as file:
        assert file.metadata()["tapegrad.version"] == "1"
    shutil.copytree("cuda", "cpu")
    for device in ("cpu", "cuda"):
        run(f"{command} {device} --device {device}")
    assert Path("cuda/model.safetensors").read_bytes() == Path("whole/model.safetensors").read_bytes()
    assert losses("cpu")[:3] == losses("whole")[:3] and len(losses("cpu")) == len(losses("whole"))


def test_fine_tuning_follows_the_cpu(run):
    run(f"train text --out base {SMALL}")
    for device in ("cpu", "cuda"):
        run(f"finetune base text --out {device} --device {device} --steps 4 --rank 2 --lr 0.01")
    assert losses("cuda") == pytest.approx(losses("cpu"), 1e-3)
    assert run("generate cuda --temperature 0 --tokens 5 --device cuda") == run(
        "generate cuda/merged --temperature 0 --tokens 5"
    )


@pytest.mark.parametrize(("block", "recompute"), [("gpt", False), ("llama", True)])
def test_a_step_is_one_graph_and_one_wait(counts, block, recompute):
    config = models.DecoderConfig(
        vocabulary_size=5, width=16, layers=1, heads=2, context=8, dropout=0.1, block=block
    )
    training = models.train(
        models.Decoder(config).cuda(), tg.randint(5, (200,)), models.Recipe(batch=4, recompute=recompute)
    )
    for _ in range(6):
        counts.reset()
        next(training)
    assert (counts.graph_launches, counts.downloads, counts.waits) == (1, 1, 1)


RANKS = """
import tapegrad as tg
from tapegrad import distributed as dist, nn
dist.init_process_group("nccl", device_id=tg.device("cuda:0"))
rank = dist.get_rank()
x = tg.tensor([rank + 1.0], device="cuda")
parts, first = [tg.empty_like(x), tg.empty_like(x)], x.clone()
dist.all_gather(parts, x), dist.broadcast(first, 0), dist.all_reduce(x)
dist.send(x * 2, 1) if rank == 0 else dist.recv(x, 0)
assert [y.item() for y in (*parts, first, x)] == [1, 2, 1, 3 + 3 * rank]
layer = nn.Linear(1, 1, device="cuda")
nn.init.constant_(layer.weight, rank + 5)
shared = nn.parallel.DistributedDataParallel(layer, device_ids=[0])
shared(tg.tensor([rank + 1.0])).backward()
assert layer.weight.item() == 5 and layer.weight.grad.is_cuda and layer.weight.grad.item() == 1.5
"""


def test_ranks_exchange_through_the_host():
    mpiexec = shutil.which("mpiexec", path=f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    command = [mpiexec, "-n", "2", sys.executable, "-c", RANKS]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, check=False)
    assert done.returncode == 0, done.stderr
