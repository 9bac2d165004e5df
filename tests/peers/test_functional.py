"""Activations, losses, padding, resizing and embeddings, trained side by side with PyTorch's."""

import itertools

import numpy as np
import pytest
import torch

import tapegrad as tg
from cases.checks import assert_close
from cases.modules import LOSSES, MODULES

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

ROWS = MODULES + [
    (module.format(f"reduction={reduction!r}"), arguments)
    for module, arguments in LOSSES
    for reduction in ("mean", "sum", "none")
]


def operands(library, features):
    x, y, z = (part.clone() for part in features.unbind())
    ids = library.tensor(np.random.default_rng(1).integers(0, 6, (4, 6)))
    fixed = {"ids": ids, "labels": library.tensor([0, 5, 2, 2]), "w": library.arange(1, 7).double() / 4}
    return fixed | {
        "x": x,
        "y": y,
        "z": z,
        "image": x.view(1, 4, 2, 3),
        "nn": library.nn,
        "T": library.tensor,
    }


@pytest.mark.parametrize(("module", "arguments"), ROWS)
def test_trains_as_in_pytorch(module, arguments):
    data = np.random.default_rng(0).standard_normal((4, 3, 4, 6))

    def build(library):
        made = eval(f"nn.{module}", operands(library, library.tensor(data[0])))
        return library.nn.Sequential(library.nn.Linear(6, 6), made).double()

    def train(library, model):
        optimizer = library.optim.SGD(model.parameters(), lr=0.02)
        results = []
        for batch in data:
            optimizer.zero_grad()
            results.append(
                model[1](*eval(f"[{arguments}]", operands(library, model[0](library.tensor(batch)))))
            )
            results[-1].sin().sum().backward()
            optimizer.step()
        return [*results, *model.state_dict().values()]

    torch.manual_seed(0)
    ours, theirs = build(tg), build(torch)
    assert list(ours.state_dict()) == list(theirs.state_dict())
    assert type(ours[1]).__name__ == repr(ours[1]).partition("(")[0]
    ours.load_state_dict({name: tg.tensor(value.numpy()) for name, value in theirs.state_dict().items()})
    assert_close(train(tg, ours), train(torch, theirs), 1e-7)


def assert_same(program, *arrays):
    """The values, and the gradients by all the arrays."""
    results = []
    for library in (tg, torch):
        leaves = [library.tensor(array, requires_grad=True) for array in arrays]
        result = program(library.nn.functional, *leaves)
        results.append([result, *library.autograd.grad(result.sin().sum(), leaves, materialize_grads=True)])
    assert_close(*results, message=str(result.shape))


RESIZINGS = [
    *((mode, rank, {}) for mode in ("nearest", "nearest-exact", "area") for rank in (1, 2, 3)),
    *(
        (mode, rank, {"align_corners": aligns})
        for mode, rank in [("linear", 1), ("bilinear", 2), ("bicubic", 2), ("trilinear", 3)]
        for aligns in (False, True)
    ),
    *((mode, 2, {"antialias": True}) for mode in ("bilinear", "bicubic")),
]


@pytest.mark.parametrize(("mode", "rank", "options"), RESIZINGS, ids=str)
def test_interpolate(mode, rank, options):
    x = np.random.default_rng(0).standard_normal((2, 3, 7, 6, 10)[: 2 + rank])
    targets = [{"size": size} for size in (2, 5, 7, 12, (11, 3, 20)[:rank])]
    for factor, recomputes in itertools.product((0.5, 0.75, 1.0, 1.5, 2, 2.75), (None, True)):
        targets.append({"scale_factor": factor, "recompute_scale_factor": recomputes})
    for target in targets:
        assert_same(lambda F, x, target=target: F.interpolate(x, mode=mode, **target, **options), x)


@pytest.mark.parametrize(("mode", "rank"), [("bilinear", 2), ("bilinear", 3), ("nearest", 2), ("bicubic", 2)])
@pytest.mark.parametrize("padding", ["zeros", "border", "reflection"])
@pytest.mark.parametrize("aligns", [False, True])
def test_spatial_transformer(mode, rank, padding, aligns):
    rng = np.random.default_rng(0)

    def transform(F, x, theta):
        return F.grid_sample(
            x, F.affine_grid(theta, (2, 3, 5, 4, 3)[: 2 + rank], aligns), mode, padding, aligns
        )

    assert_same(
        transform, rng.standard_normal((2, 3, 4, 6, 5)[: 2 + rank]), rng.standard_normal((2, rank, rank + 1))
    )


@pytest.mark.parametrize(
    "program",
    """
    hardswish(x) hardtanh(x) relu6(x+3) leaky_relu(x) elu(x,2.0) celu(x,2.0) selu(x) softshrink(x,1.0) softsign(x)
    hardshrink(x,1.0) threshold(x,1.0,5.0) softplus(x,1,1) l1_loss(x,x.detach()) huber_loss(x,x*0) prelu(x,x[:1])
    smooth_l1_loss(x,x*0) binary_cross_entropy(x.clamp(0,1),x.detach().clamp(0,1)) normalize(x*0,dim=0)
    margin_ranking_loss(x,x*0,x.detach().sign(),1.0) hinge_embedding_loss(x,-x.detach()**0)
    """.split(),  # noqa: SIM905
)
def test_kinks(program):
    assert_same(lambda F, x: eval(f"F.{program}", {"F": F, "x": x}), np.array([-3.0, -1, 0, 1, 3]))
