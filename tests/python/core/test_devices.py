"""Devices without a GPU: their names, the default one, the meta device, and what a missing piece says."""

import copy
import io
import os
import pickle
import threading
from pathlib import Path

import pytest

import tapegrad as tg
from tapegrad import distributions, models, nn
from tapegrad.utils import data

STORED = Path(__file__).parents[1] / "stored"
NO_GPU = os.environ | {"CUDA_VISIBLE_DEVICES": ""}


def test_a_device_is_a_value():
    device = tg.device("cuda", 1)
    assert (
        device == tg.device("cuda:1") == tg.device(1) == tg.device(device) == tg.device(type="cuda", index=1)
    )
    assert device not in (tg.device("cuda"), tg.device("cpu:1"), "cuda:1")
    assert (device.type, device.index, str(device)) == ("cuda", 1, "cuda:1")
    assert repr(device) == "device(type='cuda', index=1)" and len({device, tg.device(1)}) == 1
    assert pickle.loads(pickle.dumps(device)) == copy.deepcopy(device) == device
    with pytest.raises(AttributeError):
        device.index = 2
    with pytest.raises(TypeError, match="cannot be changed"):
        tg.ones(1).device.__init__("meta")


def test_a_device_from_an_older_pickle_opens():
    older = b"\x80\x02ctapegrad._types\ndevice\n)\x81}(X\x04\0\0\0typeX\x04\0\0\0cudaX\x05\0\0\0indexK\x01ub."
    assert pickle.loads(older) == tg.device("cuda:1")


@pytest.mark.parametrize(
    "arguments", [("",), ("cuda:",), ("cuda:-1",), ("cuda:x",), ("a b",), (-1,), ("cuda:0", 1)]
)
def test_a_bad_name_is_refused(arguments):
    with pytest.raises(RuntimeError, match="device: "):
        tg.device(*arguments)


@pytest.mark.parametrize("arguments", [(), (None,), (1.5,), (True,), ("cuda", "0")])
def test_a_name_of_another_type_is_refused(arguments):
    with pytest.raises(TypeError, match="device"):
        tg.device(*arguments)


def test_without_a_gpu_everything_says_why_and_seeding_works(python):
    program = f"""
import sys, pytest, tapegrad as tg
assert "tapegrad.cuda" not in sys.modules and "libcuda" not in open("/proc/self/maps").read()
tg.manual_seed(3)
state = tg.cuda.get_rng_state()
tg.cuda.manual_seed_all(4), tg.cuda.set_rng_state(state), tg.cuda.synchronize(), tg.cuda.empty_cache()
assert tg.cuda.initial_seed() == 3 and "libcuda" not in open("/proc/self/maps").read()
assert not (tg.cuda.is_available() or tg.cuda.is_initialized() or tg.cuda.is_bf16_supported())
assert tg.cuda.device_count() == tg.cuda.max_memory_allocated() == 0 and tg.cuda.get_rng_state_all() == []
for code in [
    "ones(1).cuda()", "empty(0, device='cuda')", "nn.ReLU().cuda()", "Generator('cuda')", "cuda.current_device()",
    "cuda.get_device_name()", "cuda.Event()", "cuda.set_device(0)", "cuda.LongTensor(1)", "set_default_device(0)",
]:
    with pytest.raises(RuntimeError) as caught:
        eval("tg." + code)
    assert tg.cuda.why_unavailable() in str(caught.value), code
x = tg.ones(2, pin_memory=True)
assert x.pin_memory() is x and not x.is_pinned() and not tg.amp.GradScaler().is_enabled()
with tg.autocast("cuda"):
    assert (x @ x).dtype is tg.float32
stored = tg.load({str(STORED / "checkpoint-2.safetensors")!r})
assert stored["weight"].is_cpu and stored["weight"].tolist() == [[0, 1, 2], [3, 4, 5]] and stored["outline"].is_meta
assert stored["row"].data_ptr() == stored["weight"][1].data_ptr() and stored["generator"].initial_seed() == 7
"""
    python(program, env=NO_GPU)


def test_the_command_names_the_missing_piece_in_one_line(python):
    program = """
import contextlib, sys
from tapegrad.cli import main
with contextlib.redirect_stderr(sys.stdout):
    assert main(["generate", "nowhere", "--device", "cuda"]) == 1
"""
    (line,) = python(program, env=NO_GPU).splitlines()
    assert line.startswith("tapegrad: --device cuda: ")


def test_the_default_device_belongs_to_a_scope_and_a_thread():
    elsewhere = []
    with tg.device("meta"):
        thread = threading.Thread(target=lambda: elsewhere.append(tg.ones(1)))
        thread.start(), thread.join()
        with tg.device("cpu"):
            x = tg.ones(2)
        made = [tg.ones(1), tg.tensor([1]), tg.as_tensor([1]), tg.randn(2), tg.arange(3), tg.eye(2)]
        kept = [
            tg.zeros_like(x),
            x.new_ones(1),
            tg.as_tensor(x),
            tg.Tensor(2),
            tg.rand(2, out=x),
            x + 1,
            *elsewhere,
        ]
        assert tg.get_default_device() == tg.device("meta")
    assert all(y.is_meta for y in made) and all(y.is_cpu for y in kept) and tg.ones(1).is_cpu


def test_the_library_is_not_thrown_by_the_default_device():
    model, x = nn.Sequential(nn.Linear(3, 3), nn.BatchNorm1d(3)), tg.randn(6, 3)
    file = io.BytesIO()
    with tg.device("meta"):
        for optimizer in (tg.optim.NAdam(model.parameters()), tg.optim.ASGD(model.parameters())):
            for (batch,) in data.DataLoader(data.TensorDataset(x), 3, shuffle=True):
                distributions.Normal(model(batch), 1.0).rsample().sum().backward()
                optimizer.step()
            optimizer.load_state_dict(optimizer.state_dict())
            assert all(value.is_cpu for state in optimizer.state.values() for value in state.values())
        assert next(iter(data.DataLoader([1.0, 2.0], 2, num_workers=1))).tolist() == [1, 2]
        assert (
            len(list(data.WeightedRandomSampler([1, 2], 3))) == 3
            and len(data.random_split(x, [2, 4])[0][0]) == 3
        )
        tg.save(x, file), file.seek(0)
        assert tg.load(file).equal(x) and pickle.loads(pickle.dumps(x)).equal(x) and "tensor([[" in repr(x)
        assert nn.utils.rnn.pack_padded_sequence(x, [6, 2, 1]).data.is_cpu


def test_a_meta_tensor_has_everything_but_values():
    x = tg.ones(2, 3, device="meta", requires_grad=True)
    (x @ x.T).relu().sum().backward()
    assert x.grad.is_meta and x.grad.shape == (2, 3) and x.data_ptr() == 0
    assert repr(x.detach().long()) == "tensor(..., device='meta', size=(2, 3), dtype=tapegrad.int64)"
    file = io.BytesIO()
    tg.save(x, file), file.seek(0)
    for twin in (copy.deepcopy(x), pickle.loads(pickle.dumps(x)), tg.load(file)):
        assert twin.is_meta and twin.shape == x.shape and twin.requires_grad
    y = x.detach()
    for read in (
        y.tolist,
        y.sum().item,
        y.numpy,
        y.cpu,
        y.share_memory_,
        y.pin_memory,
        lambda: tg.ones(2, 3).copy_(y),
    ):
        with pytest.raises(RuntimeError, match="meta"):
            read()
    with pytest.raises(BufferError, match="meta"):
        y.__dlpack__()


def test_a_model_of_seven_billion_parameters_takes_no_memory_on_meta():
    config = models.DecoderConfig(vocabulary_size=32000, width=4096, layers=35, heads=32, block="llama")
    tg._C._reset_peak_memory()
    before = tg._C._memory_in_use()
    with tg.device("meta"):
        model = models.Decoder(config)
        assert model(tg.zeros(1, 8, dtype=tg.int64)).shape == (1, 8, 32000)
    assert sum(parameter.numel() for parameter in model.parameters()) > 7e9
    assert tg._C._peak_memory() - before < 1 << 20


LAYERS = {
    "Linear": (2, 3),
    "Bilinear": (2, 3, 4),
    "Conv2d": (2, 3, 1),
    "ConvTranspose1d": (2, 3, 1),
    "BatchNorm1d": (2,),
    "SyncBatchNorm": (2,),
    "GroupNorm": (1, 2),
    "LayerNorm": (2,),
    "RMSNorm": (2,),
    "PReLU": (),
    "Embedding": (3, 2, 0),
    "EmbeddingBag": (3, 2),
    "LSTM": (2, 3),
    "GRUCell": (2, 3),
    "MultiheadAttention": (4, 2),
    "Transformer": (4, 2, 1, 1, 8),
}


@pytest.mark.parametrize("name", LAYERS)
def test_a_layer_is_built_on_meta_and_filled_later(name):
    def build(**options):
        return getattr(nn, name)(*LAYERS[name], **options)

    state, random_state = build().state_dict(), tg.get_rng_state()
    assigned, copied = build(device="meta"), nn.utils.skip_init(getattr(nn, name), *LAYERS[name])
    assert all(x.is_meta for x in assigned.state_dict().values()) and tg.get_rng_state().equal(random_state)
    with pytest.warns(UserWarning, match="assign=True"):
        assigned.load_state_dict(state)
    with pytest.raises(NotImplementedError, match="to_empty"):
        assigned.to("cpu")
    with pytest.raises(RuntimeError, match="no values"):
        copied.load_state_dict(assigned.state_dict())
    assigned.load_state_dict(state, assign=True)
    copied.load_state_dict(state)
    for layer in (assigned, copied):
        assert all(x.equal(state[key]) for key, x in layer.state_dict().items())
        assert all(parameter.requires_grad for parameter in layer.parameters())


def test_the_switches_for_tf32_agree_under_every_name(python):
    python("""
import tapegrad as tg
tg.compat.install()
import torch, torch.backends.cudnn as cudnn
matmul = torch.backends.cuda.matmul
assert (matmul.allow_tf32, cudnn.allow_tf32, torch.get_float32_matmul_precision()) == (False, False, "highest")
torch.set_float32_matmul_precision("medium")
assert matmul.allow_tf32 and torch.get_float32_matmul_precision() == "medium" and tg._C._allows_tf32() == (True, False)
matmul.allow_tf32, cudnn.allow_tf32 = False, True
assert torch.get_float32_matmul_precision() == "highest" and tg._C._allows_tf32() == (False, True)
with cudnn.flags(allow_tf32=False):
    assert not cudnn.allow_tf32
assert cudnn.allow_tf32
cudnn.conv.fp32_precision = "ieee"
assert not (cudnn.allow_tf32 or tg.backends.cudnn.allow_tf32)
""")
