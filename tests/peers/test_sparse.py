"""Sparse tensors, their files and their optimizers, against PyTorch."""

import io

import numpy as np
import pytest
import torch

import tapegrad as tg
from tapegrad.serialization import save_for_pytorch

pytestmark = pytest.mark.filterwarnings("ignore:.*[Ss]parse")


def tensors(lib):
    values = lib.arange(12.0).sin()
    places = lib.tensor([[2, 0, 0, 2, 3, 0], [1, 4, 0, 1, 3, 2]])
    a = lib.sparse_coo_tensor(places, values[:6], (4, 5))
    return {
        "a": a,
        "h": lib.sparse_coo_tensor(places, values.view(6, 2), (4, 5, 2)),
        "r": a.to_sparse_csr(),
        "c": a.to_sparse_csc(),
        "batch": lib.stack([a.to_dense()] * 2).to_sparse_csr(),
        "d": lib.arange(20.0).cos().view(4, 5),
    }


def assert_same(ours, theirs):
    assert str(ours.layout).split(".")[1] == str(theirs.layout).split(".")[1]
    assert (ours.shape, ours.sparse_dim(), ours.dense_dim()) == (
        theirs.shape,
        theirs.sparse_dim(),
        theirs.dense_dim(),
    )
    np.testing.assert_allclose(
        ours.to_dense().detach().numpy(), theirs.to_dense().detach().numpy(), 1e-5, 1e-6, strict=True
    )


@pytest.mark.parametrize(
    "program",
    [
        *("a.coalesce().indices()", "h.coalesce().values()", "r.crow_indices()", "c.row_indices()"),
        *(
            "batch.crow_indices()",
            "batch.col_indices()",
            "batch.values()",
            "c.to_sparse_coo()",
            "d.to_sparse(1)",
        ),
        *("a.sum()", "a.sum(0)", "a.sum((0, 1))", "h.sum(1, keepdim=True)", "r.sum(1, keepdim=True)"),
        *(
            "lib.sparse.sum(h, (0, 1))",
            "lib.sparse.sum(h, (0, 2))",
            "lib.sparse.sum(h, 2)",
            "a.long().sum(1)",
        ),
        *("lib.sparse.softmax(h, 0)", "lib.sparse.log_softmax(a, 1)", "a.norm()", "a.isnan()", "r.sqrt()"),
        *(
            "a + a",
            "r + r",
            "d + a",
            "a * d",
            "r * d",
            "a * a",
            "a / 2",
            "d.sparse_mask(r)",
            "r.t()",
            "h.transpose(0, 1)",
        ),
        *(
            "a @ a.t()",
            "r @ r.t()",
            "d @ a.t()",
            "lib.sparse.mm(r, d.T, 'amax')",
            "lib.sparse.mm(r, d.T, 'mean')",
        ),
        *("lib.smm(a, d.T)", "lib.hspmm(a, d.T)", "lib.sspaddmm(a @ a.t(), a, d.T, beta=2)"),
        *("a[0]", "h[2, 1]", "h.unsqueeze(2)", "lib.cat([a, a])", "lib.zeros_like(r)", "a.new_zeros(2, 3)"),
        "lib.sparse.spdiags(d[:3], lib.tensor([0, 2, -1]), (4, 6))",
    ],
)
def test_a_result_has_pytorchs_layout_and_values(program):
    assert_same(*(eval(program, {"lib": lib, **tensors(lib)}) for lib in (tg, torch)))


def test_files_go_both_ways():
    ours, theirs = ({**tensors(lib), "p": lib.nn.Parameter(tensors(lib)["a"])} for lib in (tg, torch))
    for is_zip in (True, False):
        torch.save(theirs, file := io.BytesIO(), _use_new_zipfile_serialization=is_zip)
        for name, tensor in tg.load(io.BytesIO(file.getvalue())).items():
            assert_same(tensor, theirs[name])
    save_for_pytorch(ours, file := io.BytesIO())
    loaded = torch.load(io.BytesIO(file.getvalue()), weights_only=True)
    assert isinstance(loaded["p"], torch.nn.Parameter) and loaded["p"].requires_grad
    for name, tensor in loaded.items():
        assert_same(ours[name], tensor)


@pytest.mark.parametrize(
    ("name", "options"),
    [("SGD", {"momentum": 0.9}), ("Adagrad", {"lr_decay": 0.1}), ("SparseAdam", {"eps": 0.01})],
)
def test_optimizers(name, options):
    def train(lib):
        layer = lib.nn.Embedding.from_pretrained(
            lib.arange(24.0).sin().view(8, 3), False, padding_idx=2, sparse=True
        )
        optimizer = getattr(lib.optim, name)(layer.parameters(), 0.1, **options)
        for ids in ([1, 4, 1], [2, 3], [4, 7]):
            optimizer.zero_grad()
            layer(lib.tensor(ids)).cos().sum().backward()
            optimizer.step()
        return layer.weight, layer.weight.grad

    for ours, theirs in zip(train(tg), train(torch), strict=True):
        assert_same(ours, theirs)
