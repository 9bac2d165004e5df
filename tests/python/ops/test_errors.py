"""Bad input gets an error of the type that PyTorch's users catch, naming the op and the values."""

import re

import numpy as np
import pytest

import tapegrad as tg
from tapegrad import linalg
from tapegrad.nn import functional as F

ERRORS = [
    (
        "tg.ones(32, 784) @ tg.ones(512, 10)",
        RuntimeError,
        "matmul: cannot multiply (32, 784) by (512, 10): 784 != 512",
    ),
    ("x @ x.T.double()", RuntimeError, "float32 and float64"),
    ("x + tg.ones(2)", RuntimeError, "add: cannot broadcast (2, 3) with (2,)"),
    ("x.addcmul(x, tg.ones(2))", RuntimeError, "addcmul: "),
    ("x.bool() - x.bool()", RuntimeError, "sub: is not defined for bool"),
    ("x & x", RuntimeError, "not defined for float32"),
    ("x.cfloat() < 1", RuntimeError, "not defined for complex64"),
    ("x.long().add_(0.5)", RuntimeError, "add_: a result of float32 cannot be stored in place in int64"),
    ("x[0].mul_(x)", RuntimeError, "mul_: a result of shape (2, 3) does not fit"),
    ("x[:1].expand(2, 3).zero_()", RuntimeError, "share memory"),
    ("x.half().fill_(1e9)", RuntimeError, "without overflow"),
    ("x.byte().clamp(min=300)", RuntimeError, "the value 300 cannot be converted to uint8"),
    ("tg.where(x > 0, x.char(), -200)", RuntimeError, "the value -200"),
    ("x.view(tg.float64)", RuntimeError, "cannot be seen as float64"),
    ("x.view('a')", TypeError, "not this str"),
    ("F.ctc_loss(x, tg.tensor([3]), 2, 1)", IndexError, "outside the 3 classes"),
    ("F.ctc_loss(x, tg.tensor([1]), 3, 1)", RuntimeError, "input_lengths must lie in [0, 2]"),
    ("tg.ones(1, layout='sparse')", TypeError, "'layout' must be layout"),
    ("tg.combinations(x)", RuntimeError, "combinations: needs a vector"),
    ("linalg.multi_dot([x, x[0], x])", RuntimeError, "vectors at the ends"),
    ("F.max_unpool1d(x, x.long(), 2, output_size=[9])", ValueError, "within a stride of (6,)"),
    ("x.sum(2)", IndexError, "sum: dimension 2 is out of range"),
    ("x.sum((0, -2))", RuntimeError, "appears twice"),
    ("x.long().mean()", RuntimeError, "mean: needs a floating"),
    ("x[:0].amax(0)", IndexError, "no elements"),
    ("x.view(4, -1)", RuntimeError, "view: cannot give the 6 elements of (2, 3) the shape (4, -1)"),
    ("x.T.view(6)", RuntimeError, "use reshape"),
    ("x.T.reshaped(6)", RuntimeError, "reshaped: "),
    ("tg.cat([x, x.T])", RuntimeError, "cat: tensor 1 has shape (3, 2)"),
    ("x[2]", IndexError, "index 2 is outside dimension 0 of size 2"),
    ("x[:, [0, -4]]", IndexError, "index -4"),
    ("x[[0], [3]]", IndexError, "index 3"),
    ("x[[5]][:, :0]", IndexError, "index 5"),
    ("x[:, :0][[5]]", IndexError, "index 5"),
    ("x[0, 0, 0]", IndexError, "too many"),
    ("x[x[0] > 0]", IndexError, "a mask of shape (3,)"),
    ("x[0.5]", IndexError, "not float32"),
    ("x[10**30]", IndexError, "cannot fit"),
    ("x[[0, 1], [0, 1, 2]]", IndexError, "cannot broadcast"),
    ("x.gather(0, tg.tensor([[-1]]))", IndexError, "gather: index -1"),
    ("x.scatter_(1, tg.tensor([[0, 3]]), 9)", IndexError, "index 3"),
    (
        "F.embedding(tg.tensor([[0, 0], [0, 70]]), tg.ones(65, 2))",
        IndexError,
        "embedding: index 70 at position (1, 1) is outside a table of 65 rows",
    ),
    ("F.cross_entropy(x, tg.tensor([0, 3]))", IndexError, "target 3 at position 1"),
    ("F.cross_entropy(x, tg.tensor([0]))", ValueError, "need a target of shape (2,)"),
    ("F.layer_norm(x, (2,))", RuntimeError, "does not end in the normalized shape (2,)"),
    ("F.dropout(x, 1.5)", ValueError, "1.5"),
    ("F.scaled_dot_product_attention(x, x.T, x)", RuntimeError, "key (3, 2)"),
    ("F.rope(x)", RuntimeError, "even"),
    ("tg.einsum('ij,jk', x, x)", RuntimeError, "subscript j has sizes 3 and 2"),
    ("tg.einsum('i1', x)", RuntimeError, "not a term"),
    ("linalg.inv(x)", RuntimeError, "square"),
    ("linalg.inv(tg.ones(1).expand(23001, 23001))", RuntimeError, "too large for LAPACK"),
    ("linalg.svd(x, driver='gesvd')", RuntimeError, "is a GPU's"),
    ("tg.inner(x, x[:, :1])", RuntimeError, "last sizes of (2, 3) and (2, 1) differ"),
    ("tg.zeros(-1)", RuntimeError, "negative"),
    ("tg.zeros(2**40, 2**40)", RuntimeError, "too many elements"),
    ("tg.zeros(2**50)", MemoryError, "out of memory"),
    ("tg.arange(0, 1, 0)", RuntimeError, "steps of 0"),
    ("tg.tensor([[1, 2], [3]])", ValueError, "length 2"),
    ("tg.tensor(['a'])", TypeError, "from str"),
    ("tg.tensor([300], dtype=tg.uint8)", RuntimeError, "without overflow"),
    ("tg.from_numpy(np.array(['a']))", TypeError, "no dtype"),
    ("tg.zeros(2, device='cuda:99')", RuntimeError, "cuda: "),
    ("x.to('mps')", RuntimeError, "'cpu', 'cuda' and 'meta', not 'mps'"),
    ("tg.zeros(2, layout=0)", TypeError, "layout"),
    ("x.sum('0')", TypeError, "sum: the argument 'dim'"),
    ("x.normal_(tg.ones(1, requires_grad=True))", TypeError, "'mean'"),
    ("bool(x)", RuntimeError, "ambiguous"),
    ("x.item()", RuntimeError, "one element"),
]


@pytest.mark.parametrize(("program", "kind", "message"), ERRORS, ids=[row[0] for row in ERRORS])
def test_error(program, kind, message):
    x = tg.ones(2, 3)
    with pytest.raises(kind, match=re.escape(message)):
        eval(program, {"tg": tg, "F": F, "linalg": linalg, "np": np, "x": x})
    assert x.tolist() == [[1] * 3] * 2


def test_einsum_picks_an_order_that_stays_small():
    """From left to right, the first product alone would take 40 GB."""
    column, row = tg.ones(100_000, 1), tg.ones(1, 100_000)
    assert tg.einsum("ia,aj,j->i", column, row, row[0])[0] == 100_000
    ring = ",".join(a + b for a, b in zip("abcdefghijklmn", "bcdefghijklmna", strict=True))
    assert tg.einsum(ring, *[tg.ones(3, 3)] * 14) == 3**14
