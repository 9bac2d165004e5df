import copy

import pytest

import tapegrad as tg
from tapegrad import nn


def lazy_model():
    return nn.Sequential(
        nn.LazyConv2d(4, 3, groups=2),
        nn.LazyBatchNorm2d(),
        nn.LazyConvTranspose2d(3, kernel_size=2, bias=False),
        nn.Flatten(),
        nn.LazyLinear(5),
    ).double()


def test_the_first_call_makes_plain_layers_that_an_earlier_optimizer_trains():
    model = copy.deepcopy(lazy_model())
    optimizer = tg.optim.SGD(model.parameters(), lr=0.1)
    model(tg.randn(2, 6, 4, 4).double()).square().sum().backward()
    plain = [nn.Conv2d(6, 4, 3, groups=2), nn.BatchNorm2d(4), nn.ConvTranspose2d(4, 3, 2, bias=False)]
    assert repr(model) == repr(nn.Sequential(*plain, nn.Flatten(), nn.Linear(27, 5)))
    before = model[4].weight.clone()
    optimizer.step()
    assert not tg.equal(model[4].weight, before) and before.dtype == model[1].running_mean.dtype == tg.float64


def test_a_loaded_state_gives_the_sizes():
    source, model, x = lazy_model(), lazy_model(), tg.randn(2, 6, 4, 4).double()
    model.load_state_dict(source.state_dict())
    expected = source(x)
    model.load_state_dict(source.state_dict())
    assert tg.equal(model(x), expected)


def test_a_parameter_without_a_size_is_not_counted_or_filled():
    layer = nn.LazyLinear(2)
    for use in (
        layer.weight.numel,
        lambda: nn.init.xavier_uniform_(layer.weight),
        lambda: nn.init.zeros_(layer.bias),
    ):
        with pytest.raises(ValueError, match="no size yet"):
            use()


def test_a_parameter_that_was_removed_or_tied_stays_so():
    first, second, x = nn.LazyLinear(2), nn.LazyLinear(2), tg.ones(3)
    first.bias, second.bias, second.weight = None, None, first.weight
    assert tg.equal(first(x), second(x))
