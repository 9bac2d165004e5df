"""tapegrad.cuda, and how a process fares when something goes wrong on the GPU."""

import json
import os
import stat

import pytest

import tapegrad as tg
from tapegrad import cuda, nn


def test_the_gpu_is_described():
    properties = cuda.get_device_properties("cuda:0")
    assert cuda.is_available() and cuda.why_unavailable() is None and cuda.device_count() >= 1
    assert cuda.current_device() == 0 and cuda.get_device_name() == properties.name != ""
    assert cuda.get_device_capability(0) >= (7, 5) and cuda.is_bf16_supported()
    free, total = cuda.mem_get_info()
    assert 0 < free <= total == properties.total_memory
    with pytest.raises(ValueError, match="expected a cuda device"):
        cuda.set_device("cpu")
    for choose in (cuda.set_device, cuda.get_device_name, lambda index: tg.ones(1, device=index)):
        with pytest.raises(RuntimeError, match="no device cuda:99"):
            choose(99)
    with cuda.device(0), cuda.device(-1), cuda.device_of(tg.ones(1)):
        assert tg.empty(1, device="cuda").get_device() == 0


def test_only_a_use_starts_the_gpu(python):
    python("""
import tapegrad as tg
from tapegrad import cuda
tg.manual_seed(1), cuda.synchronize(), cuda.empty_cache(), cuda.set_device(0), cuda.get_device_name()
assert cuda.is_available() and cuda.memory_reserved() == cuda.current_device() == 0 and not cuda.is_initialized()
tg.empty(0, device="cuda")
assert cuda.is_initialized()
""")


def test_a_missing_extra_is_named(python):
    program = """
import os, sys, tapegrad as tg, tapegrad.cuda
sys.path[:] = [entry for entry in sys.path if not os.path.isdir(os.path.join(entry, "nvidia"))]
print(tg.cuda.is_available(), tg.cuda.why_unavailable())
"""
    assert python(program).startswith(
        "False cuda: NVRTC is not installed; install tapegrad with its cuda extra"
    )


def test_torch_cuda_is_the_real_thing(python):
    python("""
import tapegrad as tg
tg.compat.install()
import torch
from torch.cuda.amp import GradScaler, autocast
assert torch.cuda.is_available() and torch.version.cuda and GradScaler().is_enabled()
x = torch.ones(2, 2, device=torch.accelerator.current_accelerator())
with autocast():
    assert (x @ x).type() == "torch.cuda.HalfTensor" and torch.is_autocast_enabled()
with torch.random.fork_rng():
    first = torch.rand(3, device="cuda")
torch.testing.assert_close(torch.rand(3, device="cuda"), first)
torch.set_default_tensor_type(torch.cuda.DoubleTensor)
assert torch.empty(1).type() == "torch.cuda.DoubleTensor"
""")


def test_the_gpu_has_a_generator_of_its_own():
    def draw(**options):
        return tg.rand(4, device="cuda", **options).tolist()

    tg.manual_seed(5)
    host_state, state, first = tg.get_rng_state(), cuda.get_rng_state(), draw()
    assert draw() != first != tg.rand(4, generator=tg.Generator().manual_seed(5)).tolist()
    assert tg.get_rng_state().equal(host_state)
    cuda.set_rng_state(state)
    assert draw() == first == draw(generator=tg.Generator("cuda").manual_seed(5))
    assert tg.seed() == cuda.initial_seed()
    with pytest.raises(RuntimeError, match="expected a 'cuda' device type"):
        draw(generator=tg.Generator())


def test_events_and_streams():
    start, end, side = cuda.Event(enable_timing=True), cuda.Event(enable_timing=True), cuda.Stream()
    assert start.query()
    with pytest.raises(ValueError, match="recorded first"):
        start.elapsed_time(end)
    start.record()
    side.wait_stream(cuda.current_stream())
    with cuda.stream(side):
        assert cuda.current_stream() is side
        x = tg.ones(3, device="cuda") + 1
        side.record_event(end)
    end.synchronize()
    assert cuda.current_stream() is cuda.default_stream() and end.query()
    assert start.elapsed_time(end) >= 0 and x.tolist() == [2, 2, 2]
    with pytest.raises(ValueError, match="enable_timing"):
        side.record_event().elapsed_time(end)


def test_memory_is_counted_and_given_back():
    cuda.empty_cache()
    cuda.reset_peak_memory_stats()
    allocated, reserved, size = cuda.memory_allocated(), cuda.memory_reserved(), 32 << 20
    x = tg.empty(size, dtype=tg.uint8, device="cuda")
    assert cuda.memory_allocated() == allocated + size == cuda.memory_stats()["allocated_bytes.all.current"]
    del x
    assert (cuda.memory_allocated(), cuda.max_memory_allocated()) == (allocated, allocated + size)
    assert (
        cuda.memory_reserved() == cuda.max_memory_reserved() >= size and "reserved" in cuda.memory_summary()
    )
    cuda.empty_cache()
    assert cuda.memory_reserved() <= reserved


def test_the_process_goes_on_after_it_runs_out_of_memory():
    allocated = cuda.memory_allocated()
    with pytest.raises(cuda.OutOfMemoryError, match="CUDA out of memory"):
        tg.empty(cuda.mem_get_info()[1] + 1, dtype=tg.uint8, device="cuda")
    assert cuda.memory_allocated() <= allocated and tg.ones(2, device="cuda").tolist() == [1, 1]


def test_a_bad_index_is_named_and_no_step_follows_it():
    table = nn.Embedding(4, 2, device="cuda")
    optimizer, before = tg.optim.SGD(table.parameters(), 1), table.weight.tolist()

    def step(ids):
        optimizer.zero_grad()
        table(tg.tensor(ids, device="cuda")).sum().backward()
        optimizer.step()

    with pytest.raises(IndexError, match=r"embedding.*7"):
        step([1, 7]), step([1]), cuda.synchronize()
    assert table.weight.tolist() == before
    step([1])
    assert table.weight[1].tolist() == pytest.approx([value - 1 for value in before[1]])


def test_a_forked_child_gets_a_clear_error_and_a_loader_works(python):
    python("""
import os, tapegrad as tg
x = tg.ones(2, device="cuda")
if (child := os.fork()) == 0:
    for use in (x.tolist, lambda: x + 1, lambda: tg.ones(1).cuda()):
        try:
            use()
            os._exit(1)
        except RuntimeError as error:
            assert "forked" in str(error) and "spawn" in str(error)
    del x
    os._exit(tg.cuda.is_available() or tg.ones(2).sum().item() != 2)
assert os.waitpid(child, 0)[1] == 0 and x.tolist() == [1, 1]
tg.set_default_device("cuda")
(batch,) = tg.utils.data.DataLoader([3, 4], 2, num_workers=1, pin_memory=True)
assert batch.tolist() == [3, 4] and batch.is_pinned()
""")


def test_the_kernel_cache_is_its_users_alone_and_mends_itself(python, tmp_path):
    folder = tmp_path / "cache"

    def run():
        program = "import tapegrad as tg; print((tg.ones(2).cuda() + 1).tolist())"
        assert python(program, env=os.environ | {"TAPEGRAD_KERNEL_CACHE": str(folder)}) == "[2.0, 2.0]"
        return {path: (path.read_bytes(), stat.S_IMODE(path.stat().st_mode)) for path in folder.iterdir()}

    whole = run()
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700 and {mode for _, mode in whole.values()} == {0o600}
    for damage in (
        lambda path, data: path.write_bytes(data[: len(data) // 2]),
        lambda path, data: path.write_bytes(data[:-1] + bytes([data[-1] ^ 1])),
        lambda path, _: path.chmod(0o666),
    ):
        for path, (data, _) in whole.items():
            damage(path, data)
        assert run() == whole
    for path in whole:
        path.unlink()
    folder.chmod(0o777)
    assert run() == {}


def test_the_profiler_times_ops_on_the_gpu(tmp_path):
    x = tg.ones(8, device="cuda", requires_grad=True)
    with tg.profile() as profile:
        for _ in range(600):  # more than the profiler keeps events for
            x.view(2, 4).exp().exp()
        tg.ones(3).sin()
    totals = {total.name: total for total in profile.totals()}
    assert (totals["exp"].calls, totals["exp"].bytes, totals["view"].seconds) == (1200, 1200 * 32, 0)
    assert "host ms" in profile.table()
    profile.export_chrome_trace(tmp_path / "trace.json")
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    on_gpu = [event["name"] for event in events if event["tid"] == 1]
    assert on_gpu.count("exp") == 1200 and "sin" not in on_gpu


def test_anomaly_detection_sees_the_gpus_values():
    x = tg.zeros(2, device="cuda", requires_grad=True)
    with tg.autograd.detect_anomaly():
        with pytest.raises(RuntimeError, match="log made a NaN"):
            (x - 1).log()
        with pytest.raises(RuntimeError, match="backward pass of sqrt"):
            (x.sqrt() * 0).sum().backward()
