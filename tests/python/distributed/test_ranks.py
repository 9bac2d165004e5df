import os
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import tapegrad as tg

PROGRAM = Path(__file__).with_name("on_three_ranks.py")
START = "import datetime, os, sys, time, tapegrad as tg, tapegrad.distributed as dist\n"


def launch(ranks, *arguments, **variables):
    mpiexec = shutil.which("mpiexec", path=f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    inherited = {name: value for name, value in os.environ.items() if not name.endswith("_NUM_THREADS")}
    command = [mpiexec, "-n", str(ranks), sys.executable, *arguments]
    return subprocess.run(
        command, capture_output=True, text=True, timeout=120, check=False, env=inherited | variables
    )


@pytest.fixture(scope="module")
def three_ranks():
    return launch(3, PROGRAM)


@pytest.mark.parametrize("name", [check.__name__ for check in runpy.run_path(PROGRAM)["CHECKS"]])
def test_on_three_ranks(three_ranks, name):
    assert name in three_ranks.stdout.split(), three_ranks.stderr


def test_the_job_ends_cleanly(three_ranks):
    assert three_ranks.returncode == 0, three_ranks.stderr


@pytest.mark.parametrize(
    ("ending", "message"),
    [
        ("raise KeyError('boom')", "KeyError: 'boom'"),
        ("sys.exit(0)", "barrier: rank 1 has exited"),
        ("os.kill(os.getpid(), 9)", ""),
        ("time.sleep(600)", "rank 0 timed out after 1 seconds"),
    ],
)
def test_one_ranks_end_ends_the_job(ending, message):
    program = f"""{START}
dist._mpi._GRACE_SECONDS = 0.1
dist.init_process_group(timeout=datetime.timedelta(seconds={1 if "sleep" in ending else 600}))
if dist.get_rank() == 1:
    {ending}
try:
    dist.barrier()
except RuntimeError as error:
    print(error, file=sys.stderr)
"""
    done = launch(2, "-c", program)
    assert done.returncode != 0
    assert message in done.stderr


@pytest.mark.parametrize(("ending", "message"), [("1 / 0", "ZeroDivisionError"), ("sys.exit(1)", "Timeout")])
def test_a_rank_that_ends_before_it_joins_ends_the_job(ending, message):
    program = f"""{START}
dist._mpi._LEAST_START_SECONDS = 0
if "1" in (os.environ.get("PMI_RANK"), os.environ.get("PMIX_RANK")):
    {ending}
dist.init_process_group(timeout=datetime.timedelta(seconds={0.5 if "exit" in ending else 600}))
"""
    done = launch(2, "-c", program)
    assert done.returncode != 0
    assert message in done.stderr


def test_a_rank_may_finish_long_before_another():
    program = f"""{START}
dist._mpi._GRACE_SECONDS = 0
dist.init_process_group()
if dist.get_rank() == 0:
    time.sleep(0.2)
    print("done")
"""
    done = launch(2, "-c", program)
    assert (done.returncode, done.stdout) == (0, "done\n")


@pytest.mark.parametrize("variables", [{}, {"OMP_NUM_THREADS": "3"}])
def test_ranks_divide_the_cores_unless_told_otherwise(variables):
    program = f"""{START}
before = tg.get_num_threads()
dist.init_process_group()
assert tg.get_num_threads() == {3 if variables else "max(before // 2, 1)"}
dist.destroy_process_group()
assert tg.get_num_threads() == before
"""
    done = launch(2, "-c", program, **variables)
    assert done.returncode == 0, done.stderr


def test_a_process_alone_is_a_group_of_one(python):
    program = f"""{START}
from tapegrad.nn.parallel import DistributedDataParallel
for variables, options in [({{}}, dict(world_size=2)), (dict(WORLD_SIZE="2"), {{}})]:
    os.environ.update(variables)
    try:
        dist.init_process_group(**options)
    except ValueError as error:
        print("mpiexec -n 2" in str(error))
del os.environ["WORLD_SIZE"]
dist.init_process_group()
model = DistributedDataParallel(tg.nn.Linear(1, 1))
model(tg.ones(1)).backward()
dist.all_reduce(model.module.bias.grad)
print(dist.is_launched(), dist.get_world_size(), model.module.bias.grad.item())
"""
    assert python(program).split() == ["True", "True", "False", "1", "1.0"]


def test_without_mpi4py_it_imports_and_says_what_to_install(python):
    program = """
import sys
sys.modules["mpi4py"] = None
import tapegrad.distributed as dist, tapegrad.nn.parallel
try:
    dist.init_process_group()
except ImportError as error:
    print(dist.is_mpi_available(), dist.is_initialized(), error)
"""
    assert python(program).startswith(
        "False False init_process_group: this needs mpi4py and an MPI; run `pip install"
    )


def test_mistakes_before_the_start_are_named():
    DistributedDataParallel = tg.nn.parallel.DistributedDataParallel
    for call in (
        tg.distributed.get_rank,
        tg.distributed.barrier,
        lambda: DistributedDataParallel(tg.nn.ReLU()),
    ):
        with pytest.raises(ValueError, match="call init_process_group"):
            call()
    with pytest.raises(ValueError, match="no 'nccl' backend"):
        tg.distributed.init_process_group("nccl")
    with pytest.raises(ValueError, match="for GPUs"):
        DistributedDataParallel(tg.nn.ReLU(), device_ids=[0])


def test_the_engine_calls_back_only_after_it_has_filled_the_gradients():
    x, y, seen = tg.ones((), requires_grad=True), tg.ones((), requires_grad=True), []
    y.register_hook(lambda _: tg._C._after_backward(lambda: seen.append((x.grad.item(), y.grad.item()))))
    tg.autograd.grad(2 * x + y, [x, y])
    (2 * x + y).backward()
    assert seen == [(2, 1)]
    with pytest.raises(RuntimeError, match="no backward pass"):
        tg._C._after_backward(print)


def test_the_manuals_sample_trains_on_two_ranks(tmp_path, monkeypatch):
    manual = (Path(__file__).parents[3] / "docs" / "distributed.md").read_text("utf-8")
    monkeypatch.chdir(tmp_path)
    done = launch(2, "-c", manual.split("```python\n")[1].split("```")[0])
    assert done.returncode == 0, done.stderr
    assert list(tg.load("model.pt")) == ["weight", "bias"]


@pytest.mark.parametrize(
    ("variables", "outcome"),
    [
        ({"SLURM_STEP_NUM_TASKS": "3", "SLURM_PROCID": "0"}, "True refused"),
        ({"SLURM_NTASKS": "3", "SLURM_PROCID": "0"}, "False 1"),  # a batch script
        ({"SLURM_STEP_NUM_TASKS": "1"}, "False 1"),
        ({"WORLD_SIZE": "2"}, "True refused"),
    ],
)
def test_one_of_several_tasks_does_not_train_alone(python, variables, outcome):
    pytest.importorskip("mpi4py")
    program = """
import tapegrad.distributed as dist
print(dist.is_launched(), end=" ")
try:
    dist.init_process_group()
    print(dist.get_world_size())
except ValueError:
    print("refused")"""
    assert python(program, env=os.environ | variables) == outcome
