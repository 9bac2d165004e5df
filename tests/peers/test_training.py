"""Promotion, exchange, modules and optimizers against PyTorch."""

import itertools
import operator

import pytest
import torch

import tapegrad as tg
from cases.checks import assert_close

DTYPES = list(tg._types.DTYPES)
STORAGE_ONLY = ("uint16", "uint32", "uint64", "float8", "complex32")
COMPUTING_DTYPES = [name for name in DTYPES if not name.startswith(STORAGE_ONLY)]


@pytest.mark.filterwarnings("ignore:ComplexHalf")
@pytest.mark.parametrize("op", [operator.add, operator.mul, operator.truediv, operator.eq])
def test_promotion(op):
    def operands(library):
        tensors = [
            library.ones(shape, dtype=getattr(library, name))
            for name in COMPUTING_DTYPES
            for shape in [(), (2,)]
        ]
        return itertools.product(tensors, [*tensors, True, 2, 2.5, 2j])

    for ours, theirs in zip(operands(tg), operands(torch), strict=True):
        if torch.result_type(*theirs) != torch.complex32:  # which we give as complex64
            assert op(*ours).dtype._name == str(op(*theirs).dtype).removeprefix("torch."), theirs


@pytest.mark.parametrize("name", DTYPES)
def test_dlpack_both_ways(name):
    theirs = torch.zeros(2, 3, dtype=getattr(torch, name)).T
    ours = tg.from_dlpack(theirs)
    ours[0, 1] = 1
    assert theirs[0, 1] == 1 and torch.from_dlpack(ours).data_ptr() == theirs.data_ptr()


@pytest.mark.parametrize("name", [name for name in DTYPES if name != "bool"])
def test_limits(name):
    kind, fields = (
        ("iinfo", "bits min max") if "int" in name else ("finfo", "bits min max eps tiny resolution")
    )
    ours, theirs = (getattr(library, kind)(getattr(library, name)) for library in (tg, torch))
    if name == "float8_e5m2fnuz":  # PyTorch's eps is half of the step from 1 to its own next value
        one = torch.ones(1, dtype=torch.float8_e5m2fnuz)
        assert ours.eps == (one.view(torch.uint8) + 1).view(one.dtype).item() - 1
        fields = fields.replace("eps", "")
    assert [getattr(ours, field) for field in fields.split()] == pytest.approx(
        [getattr(theirs, field) for field in fields.split()], abs=0
    )


def model_in(library):
    nn = library.nn
    layers = [
        nn.Embedding(7, 6, padding_idx=2),
        nn.LayerNorm(6),
        nn.Linear(6, 5),
        nn.GELU("tanh"),
        nn.RMSNorm(5),
        nn.SiLU(True),
    ]
    return nn.Sequential(*layers, nn.Flatten(), nn.Linear(15, 4, bias=False)).double()


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("SGD", {"momentum": 0.9, "dampening": 0.1, "weight_decay": 0.01}),
        ("SGD", {"momentum": 0.5, "nesterov": True, "maximize": True}),
        ("AdamW", {}),
        ("AdamW", {"betas": (0.6, 0.7), "eps": 1e-3, "weight_decay": 0.2, "amsgrad": True}),
        ("Adam", {"weight_decay": 0.2}),
    ],
)
def test_training_follows_pytorch(name, options):
    ours, theirs = model_in(tg), model_in(torch)
    ours.load_state_dict({key: tg.from_dlpack(value) for key, value in theirs.state_dict().items()})
    for library, model in ((tg, ours), (torch, theirs)):
        optimizer = getattr(library.optim, name)(model.parameters(), lr=0.05, **options)
        criterion = library.nn.CrossEntropyLoss(ignore_index=3, label_smoothing=0.1)
        for step in range(8):
            optimizer.zero_grad()
            criterion(model((library.arange(15).view(5, 3) + step) % 7), library.arange(5) % 4).backward()
            library.nn.utils.clip_grad_norm_(model.parameters(), 0.8)
            optimizer.step()
    assert_close(list(ours.parameters()), list(theirs.parameters()))


def test_ctc_loss_at_full_size():
    logits, targets = torch.randn(120, 7, 30), torch.randint(1, 30, (7, 40))
    lengths = [120, 119, 90, 81, 120, 100, 1], [40, 1, 33, 20, 0, 39, 1]
    results = []
    for library in (tg, torch):
        x = library.from_dlpack(logits).double().requires_grad_()
        loss = library.nn.CTCLoss()(x.log_softmax(2), library.from_dlpack(targets), *lengths)
        results.append([loss, *library.autograd.grad(loss, x)])
    assert_close(*results)
