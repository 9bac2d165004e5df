"""Ranks that MPI did not start."""

import datetime
import os
import runpy
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

import tapegrad as tg
import tapegrad.distributed as dist
from tapegrad.distributed._meeting import place_of

PROGRAM = Path(__file__).with_name("on_three_ranks.py")
START = """
import datetime, os, sys, time
sys.modules["mpi4py"] = None
import tapegrad as tg, tapegrad.distributed as dist
"""


def launch(ranks, *arguments):
    """Each rank's output, with its errors after it."""
    with tempfile.TemporaryDirectory() as folder:
        shared = {"WORLD_SIZE": str(ranks), "MASTER_ADDR": "localhost", "MASTER_PORT": "1", "TMPDIR": folder}
        children = [
            subprocess.Popen(
                [sys.executable, *arguments],
                env=os.environ | shared | {"RANK": str(rank)},
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
            )
            for rank in range(ranks)
        ]
        try:
            return [child.communicate(timeout=120)[0] for child in children]
        finally:
            for child in children:
                child.kill()


@pytest.fixture(scope="module")
def three_ranks():
    return launch(3, PROGRAM)


@pytest.mark.parametrize("name", [check.__name__ for check in runpy.run_path(PROGRAM)["CHECKS"]])
def test_on_three_ranks(three_ranks, name):
    assert name in three_ranks[0].split() and "Traceback" not in "".join(three_ranks), three_ranks


@pytest.mark.parametrize(
    ("ending", "message"),
    [
        ("raise KeyError", "rank 1 has exited"),
        ("os.kill(os.getpid(), 9)", "rank 1 has exited"),
        ("time.sleep(1) if os.fork() == 0 else None; os._exit(0)", "rank 1 has exited"),
        ("dist.recv(tg.ones(1), 0, dist.group.WORLD)", "rank 0 timed out after 0.5 seconds"),
    ],
)
def test_one_ranks_end_is_an_error_in_the_other(ending, message):
    program = f"""{START}
dist.init_process_group()
hasty = dist.new_group(timeout=datetime.timedelta(seconds=0.5))
if dist.get_rank() == 1:
    {ending}
dist.barrier(hasty)
"""
    assert message in launch(2, "-c", program)[0]


def test_ranks_meet_again_and_in_every_way():
    program = f"""{START}
rank = int(os.environ.pop("RANK"))
for url in 3 * ["env://", "tcp://127.0.0.1:2", f"file://{{os.environ['TMPDIR']}}/store"]:
    dist.init_process_group("gloo", f"{{url}}?rank={{rank}}")
    os.environ["RANK"] = "7"
    total = tg.full((300_000,), rank + 1.0)
    dist.all_reduce(total)
    dist.destroy_process_group()
    print(total.unique().item(), end=" ")
"""
    assert launch(3, "-c", program) == [9 * "6.0 "] * 3


def test_messages_keep_their_order_and_outlive_their_sender():
    program = f"""{START}
dist.init_process_group()
if dist.get_rank() == 1:
    for value in (1, 2):
        dist.send(tg.full((500_000,), value), 0)
else:
    first, second = tg.zeros(2, 500_000, dtype=tg.int64)
    for work in reversed([dist.irecv(first), dist.irecv(second, 1)]):
        work.wait()
    print(first[-1].item(), second[-1].item())
"""
    assert launch(2, "-c", program) == ["1 2\n", ""]


def test_threads_send_whole_messages():
    program = f"""{START}
from concurrent.futures import ThreadPoolExecutor
dist.init_process_group(timeout=datetime.timedelta(seconds=60))
def exchange(tag):
    x = tg.full((1 << 20,), tag * dist.get_rank())
    dist.send(x, 0, tag=tag) if dist.get_rank() else dist.recv(x, 1, tag=tag)
    return x.min().item() == x.max().item() == tag
with ThreadPoolExecutor(4) as pool:
    print(all(pool.map(exchange, range(8))))
"""
    assert launch(2, "-c", program) == ["True\n"] * 2


def test_a_quiet_rank_outlasts_the_default_timeout_of_sockets():
    program = f"""{START}
import socket
socket.setdefaulttimeout(0.05)
dist.init_process_group()
time.sleep(0.3)
dist.barrier()
"""
    assert launch(2, "-c", program) == ["", ""]


def test_a_ranks_end_shows_while_an_earlier_one_is_awaited():
    program = f"""{START}
dist.init_process_group(timeout=datetime.timedelta(seconds=60))
if dist.get_rank() == 0:
    dist.barrier()
elif dist.get_rank() == 1:
    dist.recv(tg.ones(1), 0)
else:
    time.sleep(0.3)
"""
    assert "rank 2 has exited" in launch(3, "-c", program)[0]


def test_a_receive_that_failed_never_counts_as_finished(monkeypatch):
    monkeypatch.setattr(os, "environ", dict(os.environ))
    dist.init_process_group("gloo", world_size=1, rank=0)
    try:
        dist.send(tg.ones(2), 0)
        work = dist.irecv(tg.zeros(3), 0)
        for message in ("got 8 bytes", "an earlier wait"):
            with pytest.raises(dist.DistError, match=message):
                work.wait()
    finally:
        dist.destroy_process_group()


@pytest.mark.parametrize("start", ["spawn", "subprocess"])
def test_a_bound_program_starts_its_own_ranks(start, tmp_path):
    (script := tmp_path / "train.py").write_text("""
import os, subprocess, sys
import torch

def work(rank):
    store = torch.distributed.FileStore(f"{__file__}.store", 2)
    torch.distributed.init_process_group("gloo", store=store, rank=rank, world_size=2)
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(1, 1))
    model(torch.tensor([rank * 4.0])).backward()
    assert model.module.weight.grad.item() == 2 and "tapegrad" in torch.__version__

if __name__ == "__main__":
    if "LOCAL_RANK" in os.environ:
        work(1)
    elif sys.argv[1] == "spawn":
        torch.multiprocessing.spawn(work, nprocs=2)
    else:
        other = subprocess.Popen([sys.executable, "-W", "error", __file__], env=os.environ | {"LOCAL_RANK": "1"})
        work(0)
        sys.exit(other.wait())
""")
    subprocess.run([sys.executable, "-m", "tapegrad", "run", script, start], check=True, timeout=120)


@pytest.fixture
def folder(monkeypatch):
    with tempfile.TemporaryDirectory() as path:
        monkeypatch.setattr(tempfile, "tempdir", path)
        yield Path(path) / f"tapegrad-ranks-{os.getuid()}"


@pytest.mark.parametrize("rank", [0, 1])
def test_a_rank_that_stays_alone_gives_up_and_leaves_nothing(folder, rank):
    with pytest.raises(dist.DistError, match=f"timed out after 0.05 seconds .* for rank {1 - rank}"):
        dist.init_process_group("gloo", "tcp://localhost:1", datetime.timedelta(seconds=0.05), 2, rank)
    assert not dist.is_initialized() and not list(folder.iterdir())


def test_a_folder_that_others_can_enter_is_refused(folder):
    folder.mkdir()
    folder.chmod(0o755)
    with pytest.raises(dist.DistError, match="open to other users"):
        dist.init_process_group("gloo", "tcp://localhost:1", world_size=2, rank=0)


def test_mistakes_in_the_place_are_named(monkeypatch):
    with pytest.raises(ValueError, match="needs a number below that"):
        dist.init_process_group(world_size=2, rank=2)
    for url, message in {
        "env://": "set MASTER_ADDR",
        "tcp://other.invalid:1": "-hosts",
        "a:1": "tcp://",
    }.items():
        with pytest.raises(ValueError, match=message):
            place_of(url, 2)  # only reads the text
    monkeypatch.setenv("LOCAL_WORLD_SIZE", "2")
    with pytest.raises(ValueError, match="only 2 of the 4 ranks"):
        place_of("tcp://localhost:1", 4)
