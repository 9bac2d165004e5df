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
        ({"extra": IDS}, "Unexpected key"),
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
    with pytest.raises(RuntimeError, match="cuda: "):
        model.cuda(99)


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


def test_a_copy_has_hooks_and_handles_of_its_own():
    layer = nn.Identity()
    layer.handle = layer.register_forward_hook(lambda module, args, output: output + 1)
    twin = copy.deepcopy(layer)
    twin.register_forward_hook(lambda module, args, output: output * 10)
    assert twin(1) == 20
    twin.handle.remove()
    assert (twin(1), layer(1)) == (10, 2)


def test_global_hooks_run_for_every_module():
    model, seen = nn.Sequential(nn.ReLU(), nn.Tanh()), []
    with nn.modules.module.register_module_forward_hook(lambda module, args, output: seen.append(module)):
        model(tg.ones(1))
    model(tg.ones(1))
    assert seen == [*model, model]


class Product(nn.Module):
    def forward(self, a, factor, b):
        return a * b * factor, "text", a.detach()


def test_backward_hooks_get_gradients_by_position():
    layer, seen = Product(), []
    a, b = tg.tensor(2.0, requires_grad=True), tg.tensor(3.0, requires_grad=True)
    layer.register_full_backward_pre_hook(lambda module, grad_output: (grad_output[0] * 10, None, None))
    layer.register_full_backward_hook(
        lambda module, grad_input, grad_output: seen.append((grad_input, grad_output))
    )
    handle = layer.register_full_backward_hook(
        lambda module, grad_input, _: (-grad_input[0], None, grad_input[2])
    )
    layer(a, 2, b)[0].backward()
    assert seen == [((60, None, 40), (10, None, None))] and (a.grad, b.grad) == (-60, 40)
    handle.remove()
    layer.register_full_backward_hook(lambda module, grad_input, _: grad_input[:1])
    with pytest.raises(RuntimeError, match="3 gradients"):
        layer(a, 2, b)[0].backward()


def test_a_backward_hook_runs_when_only_parameters_have_gradients():
    layer, seen = nn.Linear(2, 1), []
    layer.register_full_backward_hook(
        lambda module, grad_input, grad_output: seen.append((grad_input, grad_output))
    )
    (3 * layer(tg.ones(2))).backward()
    assert seen == [((None,), (3,))]


def test_backward_hooks_leave_every_derivative_right():
    model = nn.Sequential(nn.Linear(3, 3), nn.ReLU(inplace=True), nn.Linear(3, 2), nn.Tanh()).double()
    x = tg.randn(4, 3, dtype=tg.float64, requires_grad=True)
    expected = tg.func.hessian(lambda x: model(x).sum())(x)
    for module in model:
        module.register_full_backward_hook(lambda *_: None)
    assert tg.autograd.gradcheck(model, [x], check_forward_ad=True) and tg.autograd.gradgradcheck(model, [x])
    assert tg.allclose(tg.func.hessian(lambda x: model(x).sum())(x), expected)


def test_a_hooked_module_that_writes_to_its_argument_gives_no_wrong_gradient():
    layer, x = nn.ReLU(inplace=True), tg.tensor([-1.0, 1.0], requires_grad=True)
    layer.register_full_backward_hook(lambda *_: None)
    y = x * 1
    layer(y)
    y.sum().backward()
    assert y.tolist() == [0, 1] and x.grad.tolist() == [0, 1]


class Renamed(nn.Linear):
    """Reads an older key, and keeps a note and a value derived from the weight."""

    note = None

    def get_extra_state(self):
        return self.note

    def set_extra_state(self, state):
        self.note = state

    def _load_from_state_dict(self, state, prefix, *rest):
        if prefix + "kernel" in state:
            state[prefix + "weight"] = state.pop(prefix + "kernel")
        super()._load_from_state_dict(state, prefix, *rest)
        self.total = self.weight.sum().item()


def test_a_module_can_change_how_it_is_saved_and_loaded():
    model = nn.Sequential(Renamed(2, 1, bias=False))
    given = {"0.kernel": tg.ones(1, 2), "0._extra_state": {"epoch": 3}}
    model.load_state_dict(given)
    assert (
        model[0].total == 2 and model.state_dict()["0._extra_state"] == {"epoch": 3} and "0.kernel" in given
    )


def test_hooks_on_the_state():
    layer, calls = nn.Linear(1, 1), []
    model = nn.ModuleDict({"a": layer})
    layer.register_state_dict_pre_hook(lambda module, prefix, keep_vars: calls.append(prefix))
    layer.register_state_dict_post_hook(lambda module, state, prefix, _: state.__delitem__(prefix + "bias"))
    layer.register_load_state_dict_pre_hook(
        lambda module, state, *_: state.update({"a.weight": tg.ones(1, 1)})
    )
    layer.register_load_state_dict_post_hook(lambda module, keys: keys.missing_keys.remove("a.bias"))
    assert list(model.state_dict()) == ["a.weight"] and calls == ["a."]
    assert model.load_state_dict({}) == ([], []) and layer.weight == 1


def test_keys_below_a_tensor_or_a_missing_child_are_unexpected():
    model = nn.Sequential(nn.Linear(1, 1))
    strays = ["0", "0.weight.extra", "1.weight"]
    keys = model.load_state_dict(model.state_dict() | dict.fromkeys(strays, IDS), strict=False)
    assert sorted(keys.unexpected_keys) == strays


def test_members_by_dotted_name():
    model, other = Tied(), nn.ReLU()
    model.set_submodule("body.1", other, strict=True)
    assert model.body[1] is other and model.get_parameter("body.0.bias") is model.body[0].bias
    assert model.get_buffer("scale") is model.scale
    for find, name in [
        (model.get_parameter, "scale"),
        (model.get_buffer, "body.0.bias"),
        (model.get_submodule, "count"),
    ]:
        with pytest.raises(AttributeError, match=name.rpartition(".")[2]):
            find(name)


def test_buffers_by_assignment_and_conversions():
    class Cached(nn.Module):
        def _apply(self, fn):
            self.cache = fn(self.cache)
            return super()._apply(fn)

    model = nn.Sequential(Cached(), nn.Linear(1, 1))
    model[0].cache = tg.ones(1)
    model[0].kept = model[1].kept = nn.Buffer(tg.ones(1))
    model.count = nn.Buffer(IDS, persistent=False)
    model.double()
    assert (
        list(model.state_dict()) == ["0.kept", "1.weight", "1.bias", "1.kept"]
        and model[0].kept is model[1].kept
    )
    assert (model[0].cache.dtype, model[0].kept.dtype, model.count.dtype) == (
        tg.float64,
        tg.float64,
        tg.int64,
    )
    assert model.type(tg.FloatTensor).count.dtype == tg.float32 == model[1].weight.dtype


def test_data_parallel_only_wraps():
    layer = nn.Linear(2, 2)
    wrapped = nn.DataParallel(layer, device_ids=[0, 1])
    assert list(wrapped.state_dict()) == ["module.weight", "module.bias"]
    assert tg.equal(wrapped(input=tg.ones(2)), layer(tg.ones(2)))


def test_more_of_the_containers():
    assert repr(nn.ModuleList([nn.Tanh(), nn.Tanh(), nn.Sigmoid()])).split("\n")[1:3] == [
        "  (0-1): 2 x Tanh()",
        "  (2): Sigmoid()",
    ]
    assert len(2 * nn.Sequential(nn.Tanh(), nn.Sigmoid())) == 4
    named = nn.ParameterDict({"b": tg.ones(1), "a": tg.ones(2)})
    assert list(named) == ["a", "b"] and list(reversed(named)) == ["b", "a"] and named.get("c") is None
    assert named.copy().setdefault("a") is named["a"] and isinstance(
        named.setdefault("c", tg.ones(1)), nn.Parameter
    )


@pytest.mark.parametrize(("a", "b", "mean"), [(-1, 2, 0.229637), (3, 9, 3.283099), (-30, -20, -20.049753)])
def test_a_truncated_normal_has_its_mean_far_out_too(a, b, mean):
    values = nn.init.trunc_normal_(nn.Parameter(tg.empty(40000)), 1, 2, 1 + 2 * a, 1 + 2 * b)
    standard = (values - 1) / 2
    assert a <= standard.min() and standard.max() <= b
    assert standard.mean().item() == pytest.approx(mean, abs=standard.std().item() / 50)


def test_structured_initial_values():
    for shape in [(3, 2, 4), (9, 4)]:
        matrix = nn.init.orthogonal_(nn.Parameter(tg.empty(shape)), gain=2).flatten(1)
        gram = matrix @ matrix.T if shape[0] == 3 else matrix.T @ matrix
        assert tg.allclose(gram, 4 * tg.eye(len(gram)), atol=1e-5)
    assert abs(sum(nn.init.orthogonal_(tg.empty(2, 2))[0, 0].sign() for _ in range(200))) < 60
    assert (nn.init.sparse_(tg.empty(10, 4), 0.25) == 0).sum(0).tolist() == [3] * 4
    for fill in (nn.init.orthogonal_, nn.init.eye_, nn.init.dirac_):
        with pytest.raises(ValueError, match="dimensions"):
            fill(tg.empty(3))


def test_a_module_may_let_a_state_lack_a_key():
    layer = nn.Linear(1, 1)
    layer._optional_state = ("bias",)
    assert nn.Sequential(layer).load_state_dict({}, strict=False).missing_keys == ["0.weight"]


def test_a_vector_of_one_loads_into_a_scalar():
    norm = nn.BatchNorm1d(2)
    norm.load_state_dict(norm.state_dict() | {"num_batches_tracked": tg.tensor([3])})
    assert norm.num_batches_tracked.tolist() == 3


def test_errors_for_a_class_or_a_module_in_the_wrong_place():
    with pytest.raises(TypeError, match="cannot assign the class ReLU itself"):
        nn.Sequential(nn.ReLU)
    for params in (nn.Linear(1, 1), [{"params": nn.Linear(1, 1)}]):
        with pytest.raises(
            TypeError, match=r"Adam: needs tensors, such as model\.parameters\(\), not Linear"
        ):
            tg.optim.Adam(params)


def test_containers_of_parameters_keep_other_values_too():
    layer = nn.Linear(1, 1, bias=False)
    listed = nn.ParameterList([2.5, tg.ones(1), layer, None])
    assert [name for name, _ in listed.named_parameters()] == ["1", "2.weight"]
    listed[0], listed[1], listed[2] = tg.ones(2), "note", 3
    assert list(listed.state_dict()) == ["0"] and list(copy.deepcopy(listed))[1:] == ["note", 3, None]
    del listed[0]
    assert list(reversed(listed)) == [None, 3, "note"] and not listed.state_dict()
    named = nn.ParameterDict({"scale": 2, "bias": tg.ones(1)})
    assert named.get("scale") == named.scale == 2 and list(named.state_dict()) == ["bias"]
    assert named.popitem() == ("scale", 2) and "scale" not in named


def test_functional_call_hands_back_a_buffer_that_the_module_assigns():
    class Counter(nn.Module):
        def forward(self):
            self.count = self.count + 1

    counter, state = Counter(), {"count": tg.tensor(5)}
    counter.register_buffer("count", tg.tensor(0))
    tg.func.functional_call(counter, state)
    assert state["count"] == 6 and counter.count == 0


def test_a_slice_of_a_sequential_keeps_its_subclasss_forward():
    class Residual(nn.Sequential):
        def forward(self, x):
            return x + super().forward(x)

    class Block(nn.Sequential):
        def __init__(self, width):
            super().__init__(nn.ReLU(), nn.Linear(width, width))

    x = tg.tensor([-1.0, 2.0])
    assert Residual(nn.ReLU(), nn.Tanh())[:1](x).tolist() == [-1, 4]
    assert Block(2)[:1](x).tolist() == [0, 2]
    assert (Residual(nn.ReLU()) + nn.Sequential(nn.ReLU()))(x).tolist() == [0, 2]


def test_a_sequential_is_indexed_by_position_whatever_its_names():
    layers = [nn.ReLU(), nn.Tanh(), nn.GELU()]
    assert (
        nn.Sequential(*layers)[1:][1]
        is nn.ModuleList(layers)[1:][1]
        is nn.ModuleList(layers)[-1]
        is layers[2]
    )
