"""What the test suites of other libraries turned out to count on."""

import copy
import pickle
from collections import OrderedDict

import pytest

import tapegrad as tg
from tapegrad import nn


@pytest.mark.parametrize("kind", [nn.GRUCell, nn.LSTMCell, nn.GRU, nn.RNN])
def test_a_recurrent_output_may_be_changed_in_place(kind):
    layer, x = kind(2, 3), tg.randn(4, 2)

    def gradient(activation):
        result = layer(x)
        output = result if isinstance(result, tg.Var) else result[0]
        return tg.autograd.grad(activation(output).sum(), next(layer.parameters()))

    tg.testing.assert_close(gradient(tg.Var.relu_), gradient(tg.relu))


def test_a_stack_of_layers_as_a_function():
    layer, x, h = nn.GRU(2, 3, 2, bidirectional=True, batch_first=True), tg.randn(5, 4, 2), tg.randn(4, 5, 3)
    weights = list(layer.parameters())
    tg.testing.assert_close(tg.gru(x, h, weights, True, 2, 0.0, False, True, True), layer(x, h))
    with pytest.raises(RuntimeError, match="need 16 params"):
        tg.gru(x, h, weights[1:], True, 2, 0.0, False, True, True)


def test_a_handle_removes_its_key_from_the_callers_dicts():
    kind, hooks, flags = type(nn.Identity().register_forward_hook(print)), OrderedDict(), {}
    first, second = kind(hooks, extra_dict=flags), kind(hooks)
    hooks[first.id], flags[first.id], hooks[second.id] = "a", True, "b"
    twin_hooks, twin = copy.deepcopy((hooks, second))
    first.remove()
    twin.remove()
    assert (list(hooks.values()), flags, list(twin_hooks.values())) == (["b"], {}, ["a"])


def test_the_top_level_samplers():
    def draw(name, *args):
        return getattr(tg, name)(*(x.expand(4000, -1) for x in args), tg.Generator().manual_seed(1))

    sizes = tg.tensor([1.0, 3.0])
    for name, args, means in [
        ("binomial", (10 * sizes, tg.tensor([0.5, 0.1])), [5, 3]),
        ("_standard_gamma", (sizes,), [1, 3]),
        ("_sample_dirichlet", (sizes,), [0.25, 0.75]),
    ]:
        assert tg.equal(draw(name, *args), draw(name, *args))
        assert draw(name, *args).mean(0).tolist() == pytest.approx(means, rel=0.05)


@pytest.mark.parametrize(
    ("dtype", "limits", "ends"),
    [(tg.uint8, {}, (0, 9)), (tg.int8, {"low": -500, "high": 500}, (-128, 127)), (tg.bool, {}, (0, 1))],
)
def test_make_tensor_fills_its_range(dtype, limits, ends):
    x = tg.testing.make_tensor(100, 100, dtype=dtype, device="cpu", noncontiguous=True, **limits)
    assert (x.min().item(), x.max().item(), x.dtype, x.is_contiguous()) == (*ends, dtype, False)


def test_make_tensor_of_floats():
    x = tg.testing.make_tensor((999,), dtype=tg.float32, device="cpu", low=1, high=2, requires_grad=True)
    assert x.is_leaf and 1 <= x.min() < 1.1 and 1.9 < x.max() <= 2
    tg.testing.assert_allclose(x, x.double() * (1 + 5e-5))
    with pytest.raises(AssertionError):
        tg.testing.assert_allclose(x, x * 1.001)


@pytest.mark.parametrize("dtype", [tg.float64, tg.complex128])
def test_a_fast_gradcheck_takes_few_calls_and_still_names_a_wrong_entry(dtype):
    calls, x = [], tg.randn(30, dtype=dtype, requires_grad=True)
    assert tg.autograd.gradcheck(
        lambda x: calls.append(0) or x.sin(), x, fast_mode=True, check_forward_ad=True
    )
    assert len(calls) < 10
    with pytest.raises(tg.autograd.GradcheckError, match=r"by input 0 at \(0,\)"):
        tg.autograd.gradcheck(lambda x: x + x[0].detach(), x, fast_mode=True)


def test_foreach_takes_its_operands_by_name():
    xs = [tg.ones(1)]
    tg._foreach_mul_(xs, scalar=4)
    tg._foreach_lerp_(xs, weight=0.5, tensors1=[tg.zeros(1)])
    assert xs[0].item() == 2


def test_a_loader_lets_its_subclass_replace_the_sampler():
    loader = tg.utils.data.DataLoader([5, 6], batch_size=2)
    loader._DataLoader__initialized = False
    loader.batch_sampler = [[1], [0, 0]]
    assert [batch.tolist() for batch in loader] == [[6], [5, 5]]


class Labelled(tg.Var):
    label = None


def test_an_attribute_with_a_default_in_its_class_is_loaded(tmp_path):
    x = tg.ones(1).as_subclass(Labelled)
    x.label = 3
    tg.serialization.save_for_pytorch(x, tmp_path / "x.pt")
    assert tg.serialization.load_objects(tmp_path / "x.pt", allowed=[Labelled]).label == 3


def test_tensors_are_called_tensors_and_their_pickles_need_no_binding(passes):
    script = """
    import pickle, torch
    assert torch.Tensor.__qualname__ == "Tensor"
    sparse = torch.eye(2).to_sparse()
    assert len(sparse) == 2 and sparse[0].to_dense().tolist() == [1, 0]
    import tapegrad
    step = tapegrad.replay(lambda x: torch.Tensor.sin(x) if isinstance(x, torch.Tensor) else x)
    assert [step(torch.zeros(1)).item() for _ in range(3)] == [0, 0, 0]
    print(pickle.dumps(torch.ones(1)).hex())
    """
    assert pickle.loads(bytes.fromhex(passes(script))).tolist() == [1]


class Migrating(tg.optim.Optimizer):
    def __setstate__(self, state):
        super().__setstate__(state)
        for group in self.param_groups:
            group.setdefault("scale", group.pop("percent") / 100)


def test_another_optimizer_sees_its_checkpoint_as_it_was_saved():
    weight = nn.Parameter(tg.ones(1, dtype=tg.bfloat16))
    optimizer = Migrating([weight], {"scale": 1, "lr": 2})
    state = {"low": tg.ones(1, dtype=tg.bfloat16), "high": tg.ones(1)}
    optimizer.load_state_dict({"state": {0: state}, "param_groups": [{"params": [0], "percent": 50}]})
    assert (optimizer.param_groups[0]["scale"], optimizer.param_groups[0]["lr"]) == (0.5, 2)
    assert [x.dtype for x in optimizer.state[weight].values()] == [tg.bfloat16, tg.float32]


@pytest.mark.parametrize("base", [tg.distributions.Transform, tg.distributions.Distribution])
def test_a_transform_or_a_distribution_may_be_a_module_too(base):
    both = type("Both", (base, nn.Module), {"__hash__": object.__hash__})()
    both.weight = nn.Parameter(tg.ones(1))
    assert list(both.state_dict()) == ["weight"]


def test_register_kl_takes_a_class_that_is_only_mixed_in():
    mixin = type("Mixin", (), {})
    tg.distributions.register_kl(mixin, mixin)(lambda p, q: p.loc)
    p = type("Mixed", (mixin, tg.distributions.Normal), {})(3.0, 1.0)
    assert tg.distributions.kl_divergence(p, p) == 3


def test_a_modules_own_getattr_sees_its_members(passes):
    script = """
    import copy, torch
    from torch import nn

    class Doubling(nn.Linear):
        def __getattr__(self, name):
            found = super().__getattr__(name)
            return 2 * found if name == "weight" else found

    turned = nn.Linear(1, 1)
    turned.__class__ = Doubling
    for layer in (Doubling(1, 1), turned):
        layer.weight, layer.bias = nn.Parameter(torch.ones(1, 1)), None
        layer.register_buffer("count", torch.zeros(1))
        layer.count = layer.count + 1
        assert copy.deepcopy(layer)(torch.ones(1)).item() == 2
        assert {name: x.item() for name, x in layer.state_dict().items()} == {"weight": 1, "count": 1}
        del layer.count
        assert not hasattr(layer, "count")
    """
    passes(script)


def test_pytree_walks_a_shape(passes):
    script = """
    import torch
    from torch.utils._pytree import tree_map
    print(tree_map(lambda n: n + 1, torch.Size([1, 2])), tree_map(str, torch.Size([1])))
    """
    assert passes(script) == "torch.Size([2, 3]) ('1',)"


def test_a_subclass_with_other_parameters_expands_those_of_its_base():
    class Coin(tg.distributions.Categorical):
        arg_constraints = {}  # noqa: RUF012

        def __init__(self, heads):
            super().__init__(tg.stack([1 - heads, heads], -1))

        def expand(self, batch_shape, _instance=None):
            return super().expand(batch_shape, self._get_checked_instance(Coin, _instance))

    assert Coin(tg.tensor(1.0)).expand([3]).sample().tolist() == [1, 1, 1]
