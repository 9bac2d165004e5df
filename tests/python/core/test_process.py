"""What importing and running the library does to a process."""

import os
import subprocess
import sys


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


def test_a_million_nodes_are_walked_and_freed(python):
    program = """
import tapegrad as tg
x = tg.ones(1, requires_grad=True)
def chain(y):
    for _ in range(1_000_000):
        y = y * x
    return y.sum()
chain(x)
chain(x).backward()
print(x.grad.item(), tg.func.grad(chain)(x.detach()).item())"""
    assert python(program) == "1000001.0 1.0"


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
