"""Calls that name their arguments as PyTorch's parser does, which is not always as its manual does."""

import pytest

import tapegrad as tg
from tapegrad import linalg
from tapegrad.nn import functional as F


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        ("linalg.cholesky(input=x)", [[2]]),
        ("linalg.eigvalsh(input=x)", [4]),
        ("linalg.lstsq(input=x, b=x).solution", [[1]]),
        ("linalg.solve_triangular(input=x, B=x, upper=True)", [[1]]),
        ("linalg.pinv(input=x) + linalg.inv(A=x)", [[0.5]]),
        ("linalg.norm(input=x) + linalg.matrix_norm(input=x) + linalg.vector_norm(x=x)", 12),
        ("linalg.svdvals(A=x, driver=None)", [4]),
        ("F.one_hot(input=tg.tensor(1))", [0, 1]),
        ("x.copy_(other=x + 1).to(tensor=tg.tensor(1))", [[5]]),
        ("x.to(tg.result_type(tensor=x, other=1))", [[4]]),
        ("tg.split(tensor=x, split_size_or_sections=1)[0] + x.split(split_size=[1])[0]", [[8]]),
        ("x.hsplit(sections=1)[0] + x.vsplit(indices=[0])[1]", [[8]]),
        ("x.tensor_split(tensor_indices_or_sections=tg.tensor([0]))[1]", [[4]]),
        ("x.swapaxes_(axis0=0, axis1=1).gather(0, tg.tensor([[0]]), sparse_grad=True)", [[4]]),
        ("tg.isin(x, x, assume_unique=True)", [[True]]),
        ("tg.add(x1=x, x2=x) + tg.sum(a=x, axis=0, keepdims=True)", [[12]]),
    ],
)
def test_keyword(call, expected):
    assert eval(call, {"tg": tg, "F": F, "linalg": linalg, "x": tg.tensor([[4.0]])}).tolist() == expected
