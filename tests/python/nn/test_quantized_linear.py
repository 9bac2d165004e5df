"""`QuantizedLinear`, and the function that puts it into a model."""

import copy
import pickle
from pathlib import Path

import pytest

import tapegrad as tg
from tapegrad import nn
from tapegrad.nn.utils import quantize_linear_layers

STORED = Path(__file__).parents[1] / "stored" / "quantized-1.safetensors"


def network():
    return nn.Sequential(nn.Linear(70, 20), nn.Tanh(), nn.Linear(20, 3, bias=False))


def distance(found, expected):
    return ((found - expected).norm() / expected.norm()).item()


@pytest.mark.parametrize(("bits", "allowed"), [(8, 0.02), (4, 0.2)])
def test_a_converted_model_has_nearly_the_same_results_and_gradients(bits, allowed):
    model, x = network(), tg.randn(50, 70, requires_grad=True)
    converted = quantize_linear_layers(copy.deepcopy(model), bits)
    assert [name for name, _ in converted.named_parameters()] == ["0.bias"]
    assert 0 < distance(converted(x), model(x)) < allowed
    gradients = [tg.autograd.grad(m(x).sum(), [x, m[0].bias]) for m in (converted, model)]
    assert max(map(distance, *gradients)) < allowed


def test_what_stays_and_what_is_shared():
    class Doubled(nn.Linear):
        def forward(self, x):
            return 2 * super().forward(x)

    shared, hooked = nn.Linear(4, 4), nn.Linear(4, 4)
    hooked.register_forward_hook(lambda layer, args, y: -y)
    model = nn.Sequential(shared, hooked, Doubled(4, 4), nn.Linear(4, 4), nn.Sequential(shared)).eval()
    quantize_linear_layers(model, where=lambda name: name != "3")
    assert [type(layer) for layer in model[:4]] == [nn.QuantizedLinear, nn.Linear, Doubled, nn.Linear]
    assert model[4][0] is model[0]
    assert not model[0].training
    with pytest.raises(ValueError, match=r"no nn\.Linear to replace inside Linear"):
        quantize_linear_layers(shared)


@pytest.mark.parametrize("dtype", [tg.float32, tg.float64, tg.bfloat16])
def test_code_that_reads_the_weight_still_works(dtype):
    layer, x = nn.TransformerEncoderLayer(32, 2, 64).eval(), tg.randn(5, 2, 32)
    expected = layer(x)
    found = quantize_linear_layers(layer).to(dtype)(x.to(dtype))
    assert found.dtype == dtype
    assert distance(found, expected) < 0.02


def test_the_state_goes_through_a_file_into_a_model_built_without_memory(tmp_path):
    model, x = quantize_linear_layers(network(), 4), tg.randn(2, 70)
    tg.save(model.state_dict(), tmp_path / "state")
    with tg.device("meta"):
        blank = quantize_linear_layers(network(), 4)
    blank.to_empty(device="cpu").load_state_dict(tg.load(tmp_path / "state"))
    for other in (blank, pickle.loads(pickle.dumps(model)), tg.replay(model)):
        assert other(x).equal(model(x))


@pytest.mark.parametrize("wrong", [[2, 8, 3, 40], [1, 8, 3, 41], [1, 8, 4, 40]])
def test_another_version_or_size_is_refused_though_the_bytes_would_fit(wrong):
    layer = nn.QuantizedLinear(40, 3, bias=False)
    with pytest.raises(RuntimeError, match=r"format \(version, bits, outputs, inputs\) is"):
        layer.load_state_dict({"packed": layer.packed + 1, "format": tg.tensor(wrong)})
    assert not layer.packed.any()
    with pytest.raises(RuntimeError, match="expected 40 input features"):
        layer(tg.ones(41))


def test_the_stored_sample_still_loads():
    layers = nn.ModuleList(nn.QuantizedLinear(70, 18, bias=False, bits=bits) for bits in (8, 4))
    layers.load_state_dict(tg.load(STORED))
    weight = tg.arange(18 * 70.0).square().remainder(101).view(18, 70) - 50
    assert distance(layers[0].weight, weight) < 0.005
    assert distance(layers[1].weight, weight) < 0.08
