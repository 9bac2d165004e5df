"""What importing and running the library does to a process."""

import os
import subprocess
import sys

import pytest

import tapegrad as tg


def test_threads_follow_the_affinity_mask_and_the_environment(python):
    show = "import tapegrad as tg; print(tg.get_num_threads())"
    clean = {name: value for name, value in os.environ.items() if not name.endswith("_NUM_THREADS")}
    assert (
        python(f"import os; os.sched_setaffinity(0, {{min(os.sched_getaffinity(0))}}); {show}", env=clean)
        == "1"
    )
    assert python(show, env=clean | {"TAPEGRAD_NUM_THREADS": "3"}) == "3"


def test_importing_starts_no_thread_and_leaves_the_environment(python):
    program = """
import os, numpy
before = len(os.listdir("/proc/self/task")), dict(os.environ)
import tapegrad as tg
tg.ones(3).sum()
print(before == (len(os.listdir("/proc/self/task")), dict(os.environ)))"""
    assert python(program) == "True"


def test_importing_and_computing_leave_the_floating_point_mode(python):
    program = """
import sys, numpy
def mode(tiny=5e-324, nudge=sys.float_info.epsilon * 0.75):
    return [(tiny * 2).hex(), (1 + nudge).hex(), (-1 - nudge).hex(), str(numpy.longdouble(1) / 3)]
before = mode()
import tapegrad as tg
tg.set_num_threads(2)
tg.linalg.inv(tg.eye(100) @ tg.eye(100)).softmax(0).bfloat16().round().long()
print(mode() == before, tg.full([200_000], 1e-40).mul(2).count_nonzero().item())"""
    assert python(program) == "True 200000"


def test_idle_threads_sleep_and_so_leave_the_cores_to_other_processes(python):
    program = """
import pathlib, time, tapegrad as tg
tasks = pathlib.Path("/proc/self/task")
tg.set_num_threads(3)
before = set(tasks.iterdir())
tg.ones(1_000_000).exp()
workers = set(tasks.iterdir()) - before
def states():
    return {(task / "stat").read_text().rpartition(")")[2].split()[0] for task in workers}
while states() != {"S"}:  # a thread that spins or yields stays runnable, and the test times out
    time.sleep(0.01)
print(len(workers) >= 2)"""
    assert python(program) == "True"


def test_children_take_the_sanitized_build_in_a_sanitized_run_and_in_no_other(python, is_sanitized):
    folder = python("import pathlib, tapegrad; print(pathlib.Path(tapegrad._C.__file__).parent.name)")
    assert (folder in ("address", "thread")) == is_sanitized


def test_the_instruction_set_can_be_forced(python):
    show = "import tapegrad as tg; print(tg.runtime_info()['instruction set'])"
    assert python(show, env=os.environ | {"TAPEGRAD_ISA": "baseline"}).startswith("baseline")
    refused = subprocess.run(
        [sys.executable, "-c", show],
        env=os.environ | {"TAPEGRAD_ISA": "mmx"},
        capture_output=True,
        text=True,
        check=False,
    )
    assert refused.returncode == 1 and "not 'mmx'" in refused.stderr


def test_the_command_names_a_bad_instruction_set_in_one_line():
    refused = subprocess.run(
        [sys.executable, "-m", "tapegrad", "info"],
        env=os.environ | {"TAPEGRAD_ISA": "mmx"},
        capture_output=True,
        text=True,
        check=False,
    )
    (line,) = refused.stderr.splitlines()
    assert refused.returncode == 1 and line.startswith("tapegrad: TAPEGRAD_ISA")


def test_a_forked_child_can_use_threads_and_blas(python):
    program = """
import os, signal, tapegrad as tg
a = tg.ones(600, 600)
(a @ a + a).sum()
if os.fork() == 0:
    signal.alarm(20)
    os._exit(int((a @ a + a)[0, 0] != 601 or tg.eye(50).det() != 1))
print(os.wait()[1])"""
    assert python(program) == "0"


def test_a_million_nodes_are_walked_and_freed(python, is_sanitized):
    nodes = (
        100_000 if is_sanitized else 1_000_000
    )  # with a sanitizer's frames, these too would overflow the stack
    program = f"""
import tapegrad as tg
x = tg.ones(1, requires_grad=True)
def chain(y):
    for _ in range({nodes}):
        y = y * x
    return y.sum()
chain(x)
chain(x).backward()
print(x.grad.item(), tg.func.grad(chain)(x.detach()).item())"""
    assert python(program) == f"{nodes + 1}.0 1.0"


def test_exit_with_daemon_threads_and_live_graphs_is_clean(python):
    program = """
import threading, time, numpy, tapegrad as tg
x = tg.from_numpy(numpy.ones(200_000)).requires_grad_()
x.register_hook(lambda g: g)
kept = x.exp()
def work():
    while True:
        (x * x).sum().backward()
threading.Thread(target=work, daemon=True).start()
time.sleep(0.1)
print("done")"""
    assert python(program) == "done"


REPEAT_JOBS_IN_DAEMONS = """
running = threading.Barrier(len(jobs) + 1)
def work(job):
    job()
    running.wait()
    while True:
        job()
for job in jobs:
    threading.Thread(target=work, args=[job], daemon=True).start()
running.wait()"""


def test_exit_is_clean_while_daemon_threads_are_in_hooks_functions_and_replays(python):
    program = f"""
import threading, tapegrad as tg
class Twice(tg.autograd.Function):
    forward = staticmethod(lambda ctx, x: x * 2)
    backward = staticmethod(lambda ctx, g: g * 2)
def differentiate():
    x = tg.ones(200_000, requires_grad=True)
    x.register_hook(lambda g: g * 2)
    Twice.apply(x).sum().backward()
a = tg.ones(200, 200)
jobs = [differentiate, tg.replay(lambda: a @ a), lambda: tg.func.vmap(tg.func.grad(lambda r: (a @ r).sum()))(a)]
{REPEAT_JOBS_IN_DAEMONS}
differentiate()
tg.Tape().__enter__()
kept = Twice.apply(a.clone().requires_grad_())
print("done")"""
    assert [python(program) for _ in range(3)] == ["done"] * 3


def test_exit_waits_for_a_daemon_thread_that_is_inside_lapack(python):
    program = f"""
import threading, tapegrad as tg
a = tg.randn(400, 400, dtype=tg.float64)
jobs = [lambda: tg.linalg.svd(a), lambda: tg.linalg.inv(a @ a)]
{REPEAT_JOBS_IN_DAEMONS}
print("done")"""
    assert [python(program) for _ in range(4)] == ["done"] * 4


@pytest.mark.unsanitized  # a sanitizer's own allocator is not safe in such a child
def test_a_child_that_is_forked_while_other_threads_compute_can_compute(python):
    program = """
import os, signal, threading, warnings, tapegrad as tg
warnings.simplefilter("ignore", DeprecationWarning)
w, small = tg.eye(150, requires_grad=True), tg.ones(20_000, requires_grad=True)
def step():
    (tg.linalg.inv(w @ w).sum() + tg.rand(50_000).sum()).backward()
def accumulate():
    small.sum().backward()
ones = tg.ones(100, 100)
square = tg.replay(lambda: ones @ ones)
square()
def work(job):
    while True:
        job()
for job in (step, accumulate, square):
    threading.Thread(target=work, args=[job], daemon=True).start()
for _ in range(30):
    if os.fork() == 0:
        signal.alarm(20)
        w.grad = small.grad = None
        step(), accumulate()
        os._exit(int(w.grad[0, 0] != -2 or small.grad[0] != 1 or square()[0, 0] != 100))
    assert os.wait()[1] == 0
print("done")"""
    assert python(program) == "done"


@pytest.mark.parametrize(
    "start",
    [
        "y = x * 2; y.register_hook(linger); y.sum().backward()",
        "Lingering.apply(x).sum().backward()",
        "calls = iter([tg.exp, linger]); checkpoint(lambda: next(calls)(x), use_reentrant=False).sum().backward()",
    ],
    ids=["hook", "function", "recomputation"],
)
def test_a_daemon_thread_that_wakes_inside_backward_during_exit_does_no_harm(python, start):
    program = f"""
import sys, threading, time, tapegrad as tg
from tapegrad.utils.checkpoint import checkpoint
is_inside = threading.Event()
def linger(*_, sleep=time.sleep):
    is_inside.set()
    while True:
        sleep(0.001)
class Lingering(tg.autograd.Function):
    forward = staticmethod(lambda ctx, x: x * 2)
    backward = staticmethod(linger)
class SlowToGo:
    def __del__(self, sleep=time.sleep):
        for _ in range(20):
            sleep(0.002)
            sum(range(100_000))
def work(x):
    {start}
threading.Thread(target=work, args=[tg.ones(3, requires_grad=True)], daemon=True).start()
is_inside.wait()
sys.slow_to_go = SlowToGo()
print("done")"""
    assert python(program) == "done"


@pytest.mark.unsanitized
@pytest.mark.parametrize(("megabytes", "outcome"), [(24, "refused"), (200, "300.0")])
def test_little_address_space_never_hangs_openblas(python, megabytes, outcome):
    program = f"""
import mmap, resource, tapegrad as tg
tg.set_num_threads(12)
a = tg.eye(300, dtype=tg.float64).expand(12, 300, 300) * tg.ones(12, 1, 1)
tg.ones(10**6).sum()
with open("/proc/self/statm") as file:
    used = int(file.read().split()[0]) * mmap.PAGESIZE
resource.setrlimit(resource.RLIMIT_AS, (used + ({megabytes} << 20), resource.RLIM_INFINITY))
try:
    print(tg.linalg.inv(a if {megabytes} > 100 else a[:1])[-1].sum().item())
except tg.OutOfMemoryError:
    print("refused")"""
    assert python(program, env=os.environ | {"MALLOC_ARENA_MAX": "1"}) == outcome


def test_more_threads_than_openblas_has_buffers(threads):
    threads(256)
    a = tg.eye(150, dtype=tg.float64).expand(256, 150, 150)
    assert tg.equal(tg.linalg.inv(a), a)


@pytest.mark.unsanitized
@pytest.mark.parametrize(
    "start", ["descend()", "(thread := threading.Thread(target=descend)).start(); thread.join()"]
)
def test_endless_recursion_through_backward_is_an_error(python, start):
    program = f"""
import sys, threading, tapegrad as tg
sys.setrecursionlimit(10**7)
def again(_=None):
    x = tg.ones((), requires_grad=True)
    x.register_hook(again)
    with tg.enable_grad():
        (x * 2).backward()
def descend():
    try:
        again()
    except RecursionError:
        print("refused")
{start}"""
    assert python(program) == "refused"
