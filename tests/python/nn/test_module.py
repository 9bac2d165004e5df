import copy
import gc
import pickle
import weakref

import pytest

import tapegrad as tg
from tapegrad import nn


class Tied(nn.Module):
    def __init__(self):
        super().__init__()
        self.tokens = nn.Embedding(5, 3, padding_idx=-1)
        self.body = nn.Sequential(nn.Linear(3, 3), nn.GELU(), nn.Dropout(0.5), nn.LayerNorm(3))
        self.head = nn.Linear(3, 5, bias=False)
        self.head.weight = self.tokens.weight
        self.register_buffer("count", tg.zeros((), dtype=tg.int64))
        self.register_buffer("scale", tg.ones(1), persistent=False)

    def forward(self, ids):
        return self.head(self.body(self.tokens(ids))) * self.scale


IDS = tg.tensor([0, 1, 4])


def test_members_are_found_once_and_in_order():
    model = Tied()
    names = ["tokens.weight", "body.0.weight", "body.0.bias", "body.3.weight", "body.3.bias"]
    assert [name for name, _ in model.named_parameters()] == names
    assert list(model.state_dict()) == ["count", *names, "head.weight"]
    assert [name for name, _ in model.named_buffers()] == ["count", "scale"]
    assert len(list(model.modules())) == 8 and [name for name, _ in model.named_children()] == [
        "tokens",
        "body",
        "head",
    ]
    assert model.get_submodule("body.3") is model.body[-1] and not model.tokens.weight[4].any()


def test_assignment_and_the_registries_agree():
    layer, other = nn.Linear(2, 2), nn.Parameter(tg.eye(2))
    layer._parameters["weight"] = other
    assert layer.weight is other
    layer.bias = None
    assert layer._parameters == {"weight": other, "bias": None}
    with pytest.raises(TypeError, match="Parameter"):
        layer.weight = tg.eye(2)
    del layer.weight
    assert not hasattr(layer, "weight") and not list(layer.parameters())
    with pytest.raises(AttributeError, match="__init__"):
        nn.Module.__new__(nn.Module).weight = other
    with pytest.raises(KeyError, match="forward"):
        layer.register_buffer("forward", None)


def test_a_module_dies_without_the_collector():
    gc.disable()
    try:
        alive = weakref.ref(Tied().head.weight)
        assert alive() is None
    finally:
        gc.enable()


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda model: pickle.loads(pickle.dumps(model))])
def test_copies_stay_tied_and_independent(duplicate):
    model = Tied().eval()
    twin = duplicate(model)
    assert tg.equal(twin(IDS), model(IDS)) and twin.head.weight is twin.tokens.weight is not model.head.weight
    twin.head._parameters["weight"] = nn.Parameter(tg.zeros(5, 3))
    assert not twin(IDS).any() and model(IDS).any()


def test_loading_a_state_is_all_or_nothing():
    model, source = Tied().eval(), Tied().eval()
    before = model(IDS)
    for change, message in [
        ({"head.weight": tg.ones(2)}, r"head.weight: \(2,\) given"),
        ({"extra": IDS}, "unexpected"),
    ]:
        with pytest.raises(RuntimeError, match=message):
            model.load_state_dict(source.state_dict() | change)
    assert tg.equal(model(IDS), before)
    assert model.load_state_dict({}, strict=False).missing_keys == list(model.state_dict())
    model.load_state_dict(source.state_dict())
    assert tg.equal(model(IDS), source(IDS)) and model.head.weight.data_ptr() != source.head.weight.data_ptr()
    model.load_state_dict(source.state_dict(), assign=True)
    assert model.head.weight.data_ptr() == source.head.weight.data_ptr()


def test_modes_dtypes_and_freezing():
    model = Tied()
    weight = model.head.weight
    assert not tg.equal(model(IDS.repeat(9)), model(IDS.repeat(9))) and not model.eval().body[2].training
    model(IDS).sum().backward()
    assert model.double().to("cpu").head.weight is weight
    assert (weight.dtype, weight.grad.dtype, model.scale.dtype, model.count.dtype) == (tg.float64,) * 3 + (
        tg.int64,
    )
    assert model.to(tg.bfloat16)(IDS).dtype == tg.bfloat16 and weight.grad.dtype == tg.float32
    model.zero_grad(set_to_none=False)
    assert not weight.grad.any() and not model.requires_grad_(False)(IDS).requires_grad
    with pytest.raises(RuntimeError, match="CPU"):
        model.cuda()


def test_hooks_change_arguments_and_results():
    layer, calls = nn.Identity(), []
    layer.register_forward_pre_hook(lambda module, args: args[0] + 1)
    layer.register_forward_hook(
        lambda module, args, kwargs, output: calls.append(output), with_kwargs=True, always_call=True
    )
    with layer.register_forward_hook(lambda module, args, output: output * 10, prepend=True):
        assert layer(1) == 20
    assert layer(1) == 2
    with pytest.raises(TypeError):
        layer("text")
    assert calls == [20, 2, None]


def test_lists_and_dicts_of_modules():
    first, second, third = nn.ReLU(), nn.Tanh(), nn.SiLU()
    for layers in (nn.ModuleList([first, third]), nn.Sequential(first, third)):
        layers.insert(1, second)
        assert list(layers) == list(layers.children()) == [first, second, third]
        assert type(layers[1:]) is type(layers) and list(layers[1:].append(first)) == [second, third, first]
        assert layers.pop(0) is first and list(layers._modules) == ["0", "1"] and len(layers + layers) == 4
        with pytest.raises(IndexError):
            layers[2]
    named = nn.ModuleDict({"a": first})
    named["b"] = second
    assert named.b is second and list(named) == ["a", "b"] and named.pop("a") is first and "a" not in named
    assert repr(named) == "ModuleDict(\n  (b): Tanh()\n)"


def test_lists_and_dicts_of_parameters():
    model = nn.Module()
    model.listed, model.named = (
        nn.ParameterList([tg.ones(1)]),
        nn.ParameterDict({"w": nn.Parameter(tg.ones(2))}),
    )
    assert list(model.state_dict()) == ["listed.0", "named.w"] and model.listed[0].requires_grad


def test_modules_call_their_functions():
    x, functional = tg.randn(2, 3, 4), nn.functional
    pairs = [
        (nn.RMSNorm(4), functional.rms_norm(x, (4,))),
        (nn.RotaryEmbedding(50, True), functional.rope(x, base=50, interleaved=True)),
        (nn.Sequential(nn.Sigmoid(), nn.Softmax(1), nn.Flatten()), x.sigmoid().softmax(1).flatten(1)),
        (nn.LogSoftmax(), x.log_softmax(0)),
    ]
    for module, expected in pairs:
        assert tg.equal(module(x), expected)


def test_initial_values_have_their_variance():
    weight = tg.empty(300, 200)
    for fill, variance in [
        (nn.init.xavier_uniform_, 2 / 500),
        (nn.init.xavier_normal_, 2 / 500),
        (nn.init.kaiming_uniform_, 2 / 200),
        (lambda w: nn.init.kaiming_normal_(w, mode="fan_out", nonlinearity="tanh"), 25 / 9 / 300),
        (lambda w: nn.Linear(200, 300).weight, 1 / 600),
    ]:
        assert fill(weight).var().item() == pytest.approx(variance, rel=0.03)


def test_clipping():
    a, b, unused = (nn.Parameter(tg.zeros(1)) for _ in range(3))
    a.grad, b.grad = tg.tensor([3e30]), tg.tensor([-4e30])
    assert nn.utils.clip_grad_norm_([a, b, unused, a], 10).item() == pytest.approx(5e30)
    assert nn.utils.clip_grad_norm_([a, b], 100, "inf").item() == pytest.approx(
        8
    ) and a.grad.item() == pytest.approx(6)
    nn.utils.clip_grad_value_([a, b], 7)
    assert b.grad == -7
    a.grad /= 0
    with pytest.raises(RuntimeError, match="inf"):
        nn.utils.clip_grad_norm_(a, 1, error_if_nonfinite=True)
