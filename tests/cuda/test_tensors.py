"""Tensors on the GPU as Python sees them: moving, reading, copying, exchanging and saving them."""

import copy
import ctypes
import io
import pickle
import zipfile
from pathlib import Path

import numpy as np
import pytest
from safetensors import safe_open

import tapegrad as tg
from devices import assert_same

STORED = Path(__file__).parents[1] / "python" / "stored"
GPU = tg.device("cuda:0")


def numbers(*shape):
    return tg.arange(float(tg.Size(shape).numel())).view(shape)


def test_every_form_of_to():
    x = numbers(2, 3)
    y = x.cuda()
    for moved in (
        x.to("cuda"),
        x.to(0),
        x.to(GPU),
        x.to(y),
        x.to(device="cuda:0"),
        x.type_as(y),
        x.cuda(0, True),
    ):
        assert (moved.device, moved.is_cuda, moved.is_cpu, moved.get_device()) == (GPU, True, False, 0)
        assert moved.tolist() == x.tolist()
    assert y.cuda() is y.to("cuda") is y.to(None) is y.float() is y and y.to(GPU, copy=True) is not y
    assert y.to(tg.float64).is_cuda and y.to("cpu", tg.int32).equal(x.int())
    assert_same(x.to("cuda", tg.float16), x.half(), 0)
    assert x.T.cuda().stride() == y.T.cpu().stride() == (1, 3)
    with pytest.raises(RuntimeError, match="must be a GPU"):
        x.cuda("cpu")
    with pytest.raises(RuntimeError, match="same device"):
        x + y


def test_a_gradient_goes_back_to_its_device():
    x = numbers(3).requires_grad_()
    (x.to("cuda", tg.float64) * 2).sum().cpu().backward()
    assert x.grad.is_cpu and x.grad.tolist() == [2, 2, 2]


def test_values_are_read_through_the_host():
    x = numbers(2, 3).cuda()
    assert (x[1, 2].item(), int(x[0, 1]), bool(x[0, 0]), f"{x[1, 1]:.1f}", x.T.tolist()[2]) == (
        5,
        1,
        False,
        "4.0",
        [2, 5],
    )
    assert repr(x[0]) == "tensor([0., 1., 2.], device='cuda:0')"
    assert repr(x[0, :0].long()) == "tensor([], device='cuda:0', dtype=tapegrad.int64)"
    assert repr(numbers(2000).cuda()).startswith(repr(numbers(2000))[:-1])
    assert x.numpy(force=True).tolist() == x.tolist() and "abc"[x[0, 1].long()] == "b"


@pytest.mark.parametrize("read", [tg.Var.numpy, np.asarray, np.sin, tg.Var.share_memory_])
def test_what_needs_the_hosts_memory_names_the_way_there(read):
    with pytest.raises((TypeError, RuntimeError), match=r"\.cpu\(\)"):
        read(numbers(2).cuda())


def test_which_device_a_constructor_chooses():
    x = numbers(2).cuda()
    on_gpu = [
        tg.tensor([1, 2], device="cuda"),
        tg.tensor(x),
        tg.as_tensor(x, tg.float64),
        tg.as_tensor(np.ones(2), device=0),
        tg.Tensor(x),
        tg.zeros_like(x),
        tg.zeros(2, out=x.clone()),
        tg.add(x, 1, out=x.new_empty(0)),
        x.new([1, 2]),
        x.new_tensor([1]),
        x.clone().resize_(3),
        tg.cuda.LongTensor([1]),
        x.cpu().type("torch.cuda.HalfTensor"),
        x.cpu().type(tg.cuda.FloatTensor),
    ]
    on_cpu = [
        tg.tensor([x[0], 1.0]),
        tg.ones_like(x, device="cpu"),
        x.type(tg.FloatTensor),
        tg.as_tensor(x, device="cpu"),
    ]
    assert [y.device.type for y in on_gpu + on_cpu] == ["cuda"] * len(on_gpu) + ["cpu"] * len(on_cpu)
    assert tg.as_tensor(x) is x and tg.tensor([x, x.cpu()], device="cuda").tolist() == [[0, 1], [0, 1]]
    assert x.type() == "tapegrad.cuda.FloatTensor" and x.type(x.type()) is x
    assert isinstance(x, tg.cuda.FloatTensor) and not isinstance(x, tg.FloatTensor)
    with GPU:
        assert tg.ones(1).is_cuda and tg.ones(1, device="cpu").is_cpu


def test_lists_and_arrays_can_be_assigned():
    x = numbers(4).cuda()
    x[[0, 2]], x[1::2] = [5, 6], np.array([7, 8])
    assert x.tolist() == [5, 7, 6, 8]


def test_copies_and_pickles_stay_on_the_gpu():
    x = tg.nn.Parameter(numbers(2, 3).cuda())
    stored = pickle.loads((STORED / "tensor-2.pickle").read_bytes())
    for twin in (copy.copy(x), copy.deepcopy(x), pickle.loads(pickle.dumps(x)), stored):
        assert type(twin) is tg.nn.Parameter and twin.requires_grad
        assert_same(twin, x, 0)
    whole, row = copy.deepcopy([x.detach(), x.detach()[1]])
    assert row.data_ptr() == whole[1].data_ptr() != x[1].data_ptr()


def test_pinned_memory():
    x = numbers(2, 3).T
    pinned = x.pin_memory()
    assert (
        pinned.is_pinned() and pinned[1].is_pinned() and not x.is_pinned() and pinned.pin_memory() is pinned
    )
    assert pinned.equal(x) and pinned.stride() == x.stride() and tg.ones(2, pin_memory=True).is_pinned()
    blocking = pinned.cuda()
    pinned.zero_()
    assert blocking.tolist() == x.tolist()
    with pytest.raises(RuntimeError, match="only a tensor on the cpu"):
        blocking.pin_memory()
    (batch,) = tg.utils.data.DataLoader([{"x": x, "name": "a"}] * 2, 2, pin_memory=True)
    assert batch["x"].is_pinned() and batch["name"] == ["a", "a"]


def test_a_non_blocking_upload_does_not_wait(counts):
    pinned = numbers(4).pin_memory()
    counts.reset()
    moved = [pinned.cuda(non_blocking=True), tg.empty(4, device="cuda").copy_(pinned, non_blocking=True)]
    del pinned
    reused = tg.zeros(4, pin_memory=True)
    assert counts.waits == 0
    assert [x.tolist() for x in moved] == [[0, 1, 2, 3]] * 2 and not reused.any()


class Producer:
    def __init__(self, tensor):
        self.tensor, self.streams = tensor, []

    def __dlpack_device__(self):
        return self.tensor.__dlpack_device__()

    def __dlpack__(self, stream=None):
        self.streams.append(stream)
        return self.tensor.__dlpack__(stream=stream)


def test_dlpack_carries_the_device_and_the_stream():
    x = numbers(2, 3).cuda().T
    producer = Producer(x)
    for shared in (tg.from_dlpack(x), tg.from_dlpack(producer), tg.from_dlpack(x.__dlpack__(stream=-1))):
        assert (shared.device, shared.data_ptr(), shared.stride()) == (GPU, x.data_ptr(), x.stride())
    assert x.__dlpack_device__() == (2, 0) and producer.streams == [1]
    assert tg.from_dlpack(x, device="cpu").equal(x.cpu()) and tg.from_dlpack(x[:0]).is_cuda
    assert tg.from_dlpack(x.__dlpack__(dl_device=(1, 0))).equal(x.cpu())
    with pytest.raises(ValueError, match="without a copy"):
        tg.from_dlpack(x, device="cpu", copy=False)
    with pytest.raises(BufferError, match="no CUDA stream"):
        x.__dlpack__(stream=0)


def test_a_consumers_stream_is_made_to_wait():
    x = numbers(3).cuda() + 1
    driver, stream = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
    assert driver.cuStreamCreate(ctypes.byref(stream), 1) == 0
    assert tg.from_dlpack(x.__dlpack__(stream=stream.value)).tolist() == [1, 2, 3]


def saved(value):
    file = io.BytesIO()
    tg.save(value, file)
    return file.getvalue()


def state():
    weight = numbers(2, 3).cuda()
    return {
        "weight": weight,
        "row": weight[1],
        "parameter": tg.nn.Parameter(weight.T.bfloat16()),
        "empty": weight[:0],
        "step": tg.tensor(3),
        "outline": tg.empty(4, 5, device="meta"),
        "generator": tg.Generator("cuda").manual_seed(7),
    }


@pytest.mark.parametrize("is_stored", [False, True])
def test_load_gives_each_tensor_its_device_and_its_sharing(is_stored):
    expected = state()
    loaded = tg.load(STORED / "checkpoint-2.safetensors" if is_stored else io.BytesIO(saved(expected)))
    assert {key: x.device for key, x in loaded.items()} == {key: x.device for key, x in expected.items()}
    for key in ("weight", "row", "parameter", "empty"):
        assert_same(loaded[key], expected[key], 0)
    assert loaded["row"].data_ptr() == loaded["weight"][1].data_ptr() and loaded["parameter"].stride() == (
        1,
        3,
    )
    assert loaded["generator"].initial_seed() == 7 and loaded["outline"].shape == (4, 5)


def test_only_a_file_with_devices_has_the_newer_version(tmp_path):
    for device, version in (("cpu", "1"), ("cuda", "2")):
        tg.save({"x": numbers(2).to(device)}, tmp_path / "file")
        with safe_open(tmp_path / "file", "numpy") as file:
            assert file.metadata()["tapegrad.version"] == version and file.get_tensor("x").tolist() == [0, 1]


def test_pytorchs_format_keeps_devices_and_sharing():
    file = io.BytesIO()
    tg.serialization.save_for_pytorch(state(), file)
    found = tg.load(io.BytesIO(file.getvalue()))
    assert [value.device for value in found.values()] == [value.device for value in state().values()]
    found["row"].zero_()
    assert found["weight"].tolist() == [[0, 1, 2], [0, 0, 0]]
    assert found["parameter"].tolist() == numbers(2, 3).T.tolist()


def pytorch_file():
    """A list of two tensors, as torch.save writes it: one from cuda:0, and one from the CPU."""
    tensors = "".join(
        f"ctorch._utils\n_rebuild_tensor_v2\n((Vstorage\nctorch\nFloatStorage\nV{key}\nV{device}\nI2\ntQI0\n(I2\nt(I1\nttR"
        for key, device in enumerate(("cuda:0", "cpu"))
    )
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("archive/data.pkl", f"]({tensors}e.")
        for key in (0, 1):
            archive.writestr(f"archive/data/{key}", numbers(2).numpy().tobytes())
    return file.getvalue()


@pytest.mark.parametrize("write", [lambda: saved([numbers(2).cuda(), numbers(2)]), pytorch_file])
@pytest.mark.parametrize(
    ("location", "devices"),
    [
        (None, "cuda cpu"),
        ("cpu", "cpu cpu"),
        (GPU, "cuda cuda"),
        ("meta", "meta meta"),
        ({"cuda:0": "cpu"}, "cpu cpu"),
        ({"cpu": "cuda:0"}, "cuda cuda"),
        (lambda memory, _: memory, "cpu cpu"),
        (lambda memory, saved: memory.cuda() if saved == "cpu" else memory, "cpu cuda"),
        (lambda memory, _: None, "cuda cpu"),
    ],
)
def test_map_location(write, location, devices):
    loaded = tg.load(io.BytesIO(write()), location)
    assert [x.device.type for x in loaded] == devices.split()
    assert all(x.is_meta or x.tolist() == [0, 1] for x in loaded)


def test_files_from_the_cpu_load_onto_the_gpu():
    for name in ("pytorch-legacy.pt", "checkpoint-1.safetensors", "run-1/model.safetensors"):
        on_gpu, on_cpu = (tg._tree.leaves(tg.load(STORED / name, device)) for device in ("cuda", "cpu"))
        assert_same(on_gpu, on_cpu, 0)


@pytest.mark.parametrize("is_early", [False, True])
def test_backward_notices_a_write_through_dlpack(is_early):
    x, weight = numbers(2, 3).cuda(), tg.ones((), device=GPU, requires_grad=True)
    other = tg.from_dlpack(x.__dlpack__()) if is_early else None
    loss = (weight * x.T).sum()
    other = other if is_early else tg.from_dlpack(x.__dlpack__())
    loss.backward(retain_graph=True)
    other[1, 1] += 1
    with pytest.raises(RuntimeError, match="through an array"):
        loss.backward()
