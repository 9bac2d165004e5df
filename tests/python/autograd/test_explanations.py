"""What the library tells a student about a graph, and about a gradient that is not there."""

import re

import pytest

import tapegrad as tg
from tapegrad import nn
from tapegrad.autograd import why_no_grad


def labels(tape, *names, **options):
    return re.findall(r'label="(.*?)"', tape.to_dot(*names, **options))


def test_a_drawing_shows_small_values_their_gradients_and_constants():
    x = tg.tensor(3.0, requires_grad=True)
    with tg.Tape() as tape:
        y = (2 * x).square()
    assert labels(tape, {"x": x})[:2] == ["2", r"x\n3"]
    y.backward()
    x.detach().add_(1)
    assert labels(tape, {"x": x, "y": y}) == [
        "2",
        r"x\n3\ngrad 24",
        r"mul\n6\ngrad 12",
        r"y = square\n36\ngrad 1",
    ]


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.inner = nn.Linear(8, 8)

    def forward(self, x):
        return self.inner(x).relu().add_(x)


def test_a_drawing_groups_by_module_and_folds_repeats():
    def drawn(depth, **options):
        model = nn.Sequential(*(Block() for _ in range(depth)))
        with tg.Tape() as tape:
            model(tg.ones(2, 8))
        return [label.partition(r"\n(")[0] for label in labels(tape, **options)]

    assert sorted(drawn(1)) == sorted(
        ["0: Block", "0.inner: Linear", "input", "0.inner.weight", "0.inner.bias", "linear", "relu", "add"]
    )
    assert drawn(30) == [
        "0: Block",
        "input",
        "0.inner: Linear",
        "relu",
        "add",
        r"Block 29 more times\nup to 29",
    ]
    assert drawn(30, max_boxes=None).count("relu") == 30


def test_a_drawing_folds_a_loop_of_ops():
    x = tg.ones(9, requires_grad=True)
    with tg.Tape() as tape:
        for _ in range(500):
            x = x.sin().exp()
    assert labels(tape)[1:] == [r"sin\n(9,)", r"exp\n(9,)", r"the last 2 steps 499 more times\n(9,)"]
    tape.clear()
    assert labels(tape) == []


class Same(tg.autograd.Function):
    forward = staticmethod(lambda ctx, x: x * 1)
    backward = staticmethod(lambda ctx, seed: seed)


def without_grad(x):
    with tg.no_grad():
        return x * 2


def into_a_buffer(x):
    buffer = tg.zeros(2, 2)
    buffer[0] = x.data
    return buffer


@pytest.mark.parametrize(
    ("use", "reason"),
    [
        (lambda x: x.exp().detach(), r"detach\(\) cuts the graph\n  at .*x.exp\(\).detach\(\)"),
        (lambda x: Same.apply(x).sin().detach(), r"detach\(\) cuts"),
        (into_a_buffer, r"\.data cuts the graph\n  at .*buffer\[0\] = x.data"),
        (without_grad, r"under no_grad\n  at .*return x \* 2"),
        (lambda x: (3 * x).long().float(), "long gives int64"),
        (lambda x: x.max(0).indices, "never reaches the loss"),
        (lambda x: (x.detach().sum(), x > 0)[1], "gives bool"),
        (lambda x: tg.tensor(x.sum().item()), r"item\(\) takes its value out"),
        (lambda x: tg.ones_like(x) * x.shape[0], "never uses it"),
        (lambda x: (x.exp(), tg.ones(2))[1], "never reaches the loss"),
        (lambda x: x.round(), "of zeros"),
        (lambda x: x.detach() * x, "every tensor gets a gradient"),
    ],
)
def test_why_no_grad(use, reason):
    x, other = tg.ones(2, requires_grad=True), tg.ones((), requires_grad=True)
    assert re.search(reason, why_no_grad(lambda: (use(x) * other).sum(), {"x": x, "other": other}))
    assert x.grad is None and other.grad is None


def test_why_no_grad_tells_of_frozen_and_computed_tensors():
    layer = nn.Linear(2, 2)
    layer.bias.requires_grad_(False)
    assert (
        why_no_grad(lambda: layer(tg.ones(2)).sum(), layer)
        == "bias has no gradient: its requires_grad is False"
    )
    scaled = layer.weight * 2
    assert "not a leaf" in why_no_grad(scaled.sum, scaled)


def test_the_gradient_of_a_computed_tensor_explains_itself():
    y = tg.ones(2, requires_grad=True) * 2
    with pytest.warns(UserWarning, match="not a leaf: mul computed it.*retain_grad"):
        assert y.grad is None
    y.retain_grad()
    assert y.grad is None


@pytest.mark.parametrize("loss", [nn.CrossEntropyLoss, nn.MSELoss, nn.BCEWithLogitsLoss, nn.NLLLoss])
def test_a_loss_class_that_is_called_like_a_function_explains_itself(loss):
    with pytest.raises(TypeError, match=rf"nn.{loss.__name__}\(\)\(input, target\)"):
        loss(tg.ones(2, 3), tg.zeros(2))


def test_a_detour_through_numpy_is_blamed_on_its_detach():
    w = tg.ones(2, requires_grad=True)
    assert "detach() cuts the graph" in why_no_grad(lambda: tg.from_numpy((2 * w).detach().numpy()).sum(), w)


def test_why_no_grad_takes_what_an_optimizer_does():
    layer = nn.Linear(1, 1)
    unused = " has no gradient: the function never uses it"
    assert why_no_grad(layer.weight.sum, layer.parameters()) == f"tensor 1{unused}"
    assert why_no_grad(layer.weight.sum, layer.named_parameters()) == f"bias{unused}"
    with pytest.raises(TypeError, match="needs a function"):
        why_no_grad(layer.weight.sum(), layer)


@pytest.mark.parametrize("name", ["HuberLoss", "CTCLoss", "MultiMarginLoss", "PoissonNLLLoss"])
def test_each_kind_of_loss_refuses_to_be_called_as_a_function(name):
    with pytest.raises(TypeError, match=rf"nn\.{name}\(\)\(input, target\)"):
        getattr(nn, name)(tg.ones(2, 3), tg.ones(2))


@pytest.mark.parametrize("name", ["ReLU", "LeakyReLU", "GELU", "Softmax", "Dropout", "Flatten"])
def test_a_layer_refuses_to_be_called_as_a_function(name):
    with pytest.raises(TypeError, match=rf"nn\.{name}\(\)\(input\)"):
        getattr(nn, name)(tg.ones(2, 3))
