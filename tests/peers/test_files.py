import io
import random

import numpy as np
import pytest
import safetensors.torch
import torch

import tapegrad as tg
from checkpoints import assert_is_everything, assert_same, everything


def through_pytorch(value, **options):
    file = io.BytesIO()
    torch.save(value, file, **options)
    file.seek(0)
    return tg.load(file)


@pytest.mark.parametrize("protocol", [2, 3, 4, 5])
@pytest.mark.parametrize("is_zip", [True, False])
def test_everything_that_pytorch_saved_loads(protocol, is_zip):
    options = {"pickle_protocol": protocol, "_use_new_zipfile_serialization": is_zip}
    assert_is_everything(through_pytorch(everything(torch), **options))


def test_a_training_checkpoint_loads():
    model = torch.nn.Sequential(torch.nn.Linear(3, 4), torch.nn.LayerNorm(4))
    optimizer = torch.optim.AdamW(model.parameters())
    schedule = torch.optim.lr_scheduler.MultiStepLR(optimizer, [2, 4])
    model(torch.ones(3)).square().sum().backward()
    optimizer.step()
    plain = [schedule.state_dict(), random.getstate(), np.random.RandomState(0).get_state()]
    found = through_pytorch([model.state_dict(), optimizer.state_dict(), torch.__version__, plain])
    ours = tg.nn.Sequential(tg.nn.Linear(3, 4), tg.nn.LayerNorm(4))
    ours.load_state_dict(found[0])
    np.testing.assert_allclose(ours(tg.ones(3)).tolist(), model(torch.ones(3)).tolist(), atol=1e-5)
    assert found[1]["state"][0]["exp_avg"].tolist() == optimizer.state[model[0].weight]["exp_avg"].tolist()
    assert found[2] == torch.__version__
    assert_same(found[3], plain)


def test_rare_tensors_load():
    marked = torch.ones(1)
    marked.role = "mask"
    rare = [
        torch.tensor([1 + 2j]).conj().imag,
        torch.tensor([65535], dtype=torch.uint16),
        torch.tensor([1.5]).to(torch.float8_e5m2),
        torch.arange(24.0).reshape(1, 2, 3, 4).contiguous(memory_format=torch.channels_last),
        torch.tensor([2, 0, 255], dtype=torch.uint8).view(torch.bool),
        marked,
    ]
    found = through_pytorch(rare)
    assert [tensor.tolist() for tensor in found] == [tensor.tolist() for tensor in rare]
    assert found[-1].role == "mask"


def test_values_with_their_indices_load():
    found = through_pytorch(torch.tensor([3.0, 7.0, 5.0]).topk(2))
    assert (found.values.tolist(), found.indices.tolist()) == ([7, 5], [1, 2])


def test_a_transposed_array_loads_from_protocol_5():
    array = np.arange(30).reshape(2, 3, 5).transpose(1, 2, 0)
    assert through_pytorch(array, pickle_protocol=5).tolist() == array.tolist()


def test_a_bare_storage_is_refused():
    tensor = torch.ones(1, dtype=torch.uint8)
    with pytest.raises(RuntimeError, match="bare storage"):
        through_pytorch([tensor, tensor.untyped_storage()])


def test_a_checkpoint_without_checksums_loads():
    torch.serialization.set_crc32_options(False)
    try:
        assert through_pytorch(torch.ones(2)).tolist() == [1, 1]
    finally:
        torch.serialization.set_crc32_options(True)


@pytest.mark.parametrize("is_zip", [True, False])
def test_a_whole_module_is_refused(is_zip):
    with pytest.raises(RuntimeError, match="state_dict"):
        through_pytorch(torch.nn.Linear(1, 1), _use_new_zipfile_serialization=is_zip)


def test_pytorch_reads_a_saved_state_dict_through_safetensors(tmp_path):
    state = tg.nn.Linear(3, 2).bfloat16().state_dict()
    tg.save(state, tmp_path / "a")
    model = torch.nn.Linear(3, 2).bfloat16()
    model.load_state_dict(safetensors.torch.load_file(tmp_path / "a"))
    assert model.weight.tolist() == state["weight"].tolist()
