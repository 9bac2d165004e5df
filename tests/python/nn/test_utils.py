import copy
import pickle

import pytest

import tapegrad as tg
from tapegrad import nn
from tapegrad.nn.utils import parametrizations, parametrize


def test_parameters_as_a_vector():
    layer = nn.Linear(2, 2)
    nn.utils.vector_to_parameters(tg.arange(6.0), layer.parameters())
    assert layer.weight.tolist() == [[0, 1], [2, 3]] and layer.bias.tolist() == [4, 5]
    nn.utils.parameters_to_vector(layer.parameters()).square().sum().backward()
    assert layer.bias.grad.tolist() == [8, 10]
    with pytest.raises(RuntimeError, match="5 elements, the parameters 6"):
        nn.utils.vector_to_parameters(tg.zeros(5), layer.parameters())
    assert layer.weight.any()


@pytest.mark.parametrize(
    ("add", "remove"),
    [
        (nn.utils.weight_norm, nn.utils.remove_weight_norm),
        (parametrizations.weight_norm, lambda layer: parametrize.remove_parametrizations(layer, "weight")),
    ],
)
def test_weight_norm_keeps_the_function(add, remove):
    layer, x = nn.Linear(3, 2), tg.randn(3)
    expected = layer(x)
    assert tg.allclose(add(layer)(x), expected) and len(list(layer.parameters())) == 3
    assert tg.allclose(remove(layer)(x), expected) and list(layer.state_dict()) == ["bias", "weight"]
    assert type(layer) is nn.Linear
    with pytest.raises(ValueError, match="weight"):
        remove(layer)


def test_the_newer_weight_norm_loads_the_older_state():
    older, newer = nn.utils.weight_norm(nn.Linear(3, 2)), parametrizations.weight_norm(nn.Linear(3, 2))
    newer.load_state_dict(older.state_dict())
    assert tg.allclose(newer.weight, older.weight)


@pytest.mark.parametrize("add", [nn.utils.spectral_norm, parametrizations.spectral_norm])
def test_spectral_norm_converges_and_allows_two_calls_before_backward(add):
    layer, x = add(nn.Linear(5, 3)), tg.randn(5)
    sum(layer(x).sum() for _ in range(60)).backward()
    assert tg.linalg.svdvals(layer.weight)[0].item() == pytest.approx(1, abs=1e-4)
    assert all(parameter.grad.any() for parameter in layer.parameters())


class Positive(nn.Module):
    def forward(self, x):
        return x.exp()

    def right_inverse(self, x):
        return x.log()


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda model: pickle.loads(pickle.dumps(model))])
def test_a_parametrized_tensor_is_computed_assigned_cached_and_copied(duplicate):
    layer = nn.LayerNorm(2)
    weight = layer.weight
    parametrize.register_parametrization(layer, "weight", Positive())
    assert layer.parametrizations.weight.original is weight and weight.tolist() == [0, 0]
    twin = duplicate(layer)
    layer.weight = tg.tensor([2.0, 3.0])
    assert layer.weight.tolist() == pytest.approx([2, 3]) and twin.weight.tolist() == [1, 1]
    with parametrize.cached():
        assert layer.weight is layer.weight
    assert layer.weight is not layer.weight
    parametrize.remove_parametrizations(layer, "weight", leave_parametrized=False)
    assert (
        layer.weight is weight and not parametrize.is_parametrized(layer) and twin.weight.tolist() == [1, 1]
    )


def test_a_parametrization_that_changes_the_shape_is_refused_and_changes_nothing():
    layer = nn.Linear(2, 2)
    with pytest.raises(ValueError, match="unsafe"):
        parametrize.register_parametrization(layer, "weight", nn.Flatten(0))
    assert list(layer.state_dict()) == ["weight", "bias"]


def test_skip_init_draws_nothing():
    state = tg.get_rng_state()
    assert nn.utils.skip_init(nn.Linear, 2, 3).weight.shape == (3, 2) and tg.equal(state, tg.get_rng_state())


def test_a_parameter_cannot_hide_behind_a_parametrization():
    layer = parametrizations.weight_norm(nn.Linear(2, 2))
    names = list(layer.state_dict())
    with pytest.raises(KeyError, match="weight is a property"):
        layer.weight = nn.Parameter(tg.ones(2, 2))
    layer.weight = tg.ones(2, 2)
    assert list(layer.state_dict()) == names and layer.weight.allclose(tg.ones(2, 2))
