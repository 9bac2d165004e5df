"""Sparse tensors against the same programs on dense ones."""

import copy
import io
import pickle
from pathlib import Path

import numpy as np
import pytest

import tapegrad as tg
from tapegrad import func, nn
from tapegrad.autograd import forward_ad, gradcheck, gradgradcheck
from tapegrad.serialization import save_for_pytorch
from tapegrad.testing import assert_close

# Out of order, with a place that is listed twice, and an empty row.
PLACES = [[2, 0, 0, 2, 3, 0], [1, 4, 0, 1, 3, 2]]
LAYOUTS = [tg.sparse_coo, tg.sparse_csr, tg.sparse_csc]


def normal(*shape, seed=0, dtype=tg.float64):
    return tg.randn(shape, generator=tg.Generator().manual_seed(seed), dtype=dtype)


def matrix(values=None, layout=tg.sparse_coo):
    values = normal(6) if values is None else values
    return tg.sparse_coo_tensor(PLACES, values, (4, 5, *values.shape[1:])).to_sparse(layout=layout)


def dense_matrix(values):
    return values.new_zeros(4, 5, *values.shape[1:]).index_put(
        tuple(tg.tensor(PLACES)), values, accumulate=True
    )


PROGRAMS = [
    "a @ d.T",
    "d.T @ a",
    "a @ d[0]",
    "d[:, 0] @ a",
    "a @ tg.stack([d.T, -d.T])",
    "tg.stack([d.T, -d.T]) @ a",
    "a @ b.t()",
    "tg.stack([a, a * 2]).bmm(tg.stack([d.T, d.T.sin()]))",
    "tg.addmm(d[:, :4], a, d.T, beta=0.5, alpha=2)",
    "nn.functional.linear(a, d, d[:, 0])",
    "nn.functional.linear(d, a)",
    "a + b",
    "a - 2 * b",
    "a + d",
    "d - a",
    "a + d[0]",
    "d.clone().sub_(a, alpha=3)",
    "a.clone().add_(b).mul_(d)",
    "a * b",
    "a * d",
    "d[:, :1] * a",
    "a * tg.stack([d, d * d])",
    "-a / 4",
    "a.sin() + a.abs() + a.relu() + a**2 + a.clamp(-0.3, 0.3)",
    "a.clone().tanh_()",
    "a.sum() + a.norm() + a.max()",
    "a.sum(0)",
    "a.sum(1, keepdim=True)",
    "a.t()",
    "a[2]",
    "a[1:, ::2]",
    "a[..., 1]",
    "a[2, 1]",
    "a.index_select(1, tg.tensor([1, 1, 4]))",
    "a.narrow(0, 1, 2)",
    "tg.cat([a, b], 1)",
]


@pytest.mark.parametrize("layout", LAYOUTS, ids=str)
@pytest.mark.parametrize("program", PROGRAMS)
def test_values_and_derivatives_are_those_of_dense_tensors(program, layout):
    def run(is_sparse, values, d):
        a = matrix(values, layout) if is_sparse else dense_matrix(values)
        b = tg.sparse_coo_tensor([[0, 1, 2], [0, 1, 1]], d[0, :3], (4, 5)).to_sparse(layout=layout)
        return eval(
            program, {"tg": tg, "nn": nn, "a": a, "b": b if is_sparse else b.to_dense(), "d": d}
        ).to_dense()

    def results(is_sparse):
        def f(values, d):
            return run(is_sparse, values, d)

        x = normal(6), normal(4, 5, seed=1)
        return [
            f(*x),
            func.jacrev(f, (0, 1))(*x),
            func.jacfwd(f, (0, 1))(*x),
            func.hessian(lambda *x: f(*x).sin().sum(), (0, 1))(*x),
            func.vmap(f, (0, None))(normal(3, 6), x[1]),
            func.vmap(f, (None, 0))(x[0], normal(3, 4, 5)),
        ]

    assert_close(results(True), results(False))


@pytest.mark.parametrize(
    "dtype", [tg.float16, tg.bfloat16, tg.float32, tg.float64, tg.complex64, tg.int64], ids=str
)
@pytest.mark.parametrize("width", [0, 1, 7, 16, 37, 130, 300])
def test_products_of_every_width_and_dtype(dtype, width):
    rng = np.random.default_rng(width)
    places, values = rng.integers(0, 50, (2, 3000)), rng.integers(-1, 2, 3000)
    a, d = (
        tg.sparse_coo_tensor(places, values, (50, 60), dtype=dtype),
        tg.tensor(rng.integers(-1, 2, (60, width))),
    )
    whole = a.long().to_dense() if dtype is not tg.complex64 else a.real.long().to_dense()
    assert (a @ d.to(dtype)).equal((whole @ d).to(dtype))
    pattern = a.to_sparse_csr()
    sampled = tg.sparse.sampled_addmm(pattern, d[:50].to(dtype), d.T.to(dtype), beta=0)
    assert sampled.values().equal((d[:50] @ d.T)[tuple(a.coalesce().indices())].to(dtype))


def test_a_product_has_the_same_bits_on_any_number_of_threads():
    a = tg.sparse_coo_tensor(tg.randint(3000, (2, 100_000)), tg.randn(100_000))
    d, before, found = tg.randn(a.shape[1], 24), tg.get_num_threads(), []
    try:
        for count in (1, 2, 5):
            tg.set_num_threads(count)
            found.append(a @ d)
    finally:
        tg.set_num_threads(before)
    assert found[0].equal(found[1]) and found[0].equal(found[2])


@pytest.mark.parametrize("reduce", ["sum", "mean", "amax", "amin"])
def test_a_product_reduces_the_stored_terms(reduce):
    values, d = normal(6).requires_grad_(), normal(5, 3, seed=1).requires_grad_()

    def f(values, d):
        return tg.sparse.mm(matrix(values, tg.sparse_csr), d, reduce)

    rows = [
        getattr(tg, reduce)(row[row != 0, None] * d[row != 0], 0) if row.any() else tg.zeros_like(d[0])
        for row in dense_matrix(values)
    ]
    assert_close(f(values, d), tg.stack(rows))
    assert gradcheck(f, (values, d), check_forward_ad=True, check_batched_grad=True)
    assert gradgradcheck(f, (values, d), check_fwd_over_rev=True)


def test_sampled_products_in_every_mode():
    def f(values, a, b):
        return tg.sparse.sampled_addmm(matrix(values, tg.sparse_csr), a, b, beta=2, alpha=3)

    x = normal(6).requires_grad_(), normal(2, 4, 3).requires_grad_(), normal(2, 3, 5, seed=1).requires_grad_()
    whole = dense_matrix(x[0])
    assert_close(f(*x).to_dense(), (2 * whole + 3 * x[1] @ x[2]) * (whole != 0))
    assert f(*x).crow_indices().tolist() == [[0, 3, 3, 4, 5]] * 2
    assert gradcheck(f, x, check_forward_ad=True) and gradgradcheck(f, x, check_fwd_over_rev=True)


@pytest.mark.parametrize("name", ["softmax", "log_softmax"])
@pytest.mark.parametrize("dim", [0, 1, -1])
def test_softmax_leaves_out_what_is_not_stored(name, dim):
    values = normal(6, 2).requires_grad_()
    whole = dense_matrix(values)
    expected = getattr(tg, name)(whole.masked_fill(whole == 0, -tg.inf), dim).masked_fill(whole == 0, 0)
    assert_close(
        getattr(tg.sparse, name)(matrix(values + 500) - matrix(values * 0 + 500), dim).to_dense(), expected
    )
    assert gradcheck(lambda v: getattr(tg.sparse, name)(matrix(v), dim), values, check_forward_ad=True)


def test_indices_and_values():
    a = matrix(tg.arange(1.0, 7.0))
    assert (
        isinstance(a, tg.Tensor)
        and a.is_sparse
        and a.layout is tg.sparse_coo
        and a.device == tg.device("cpu")
    )
    assert (a.shape, a.sparse_dim(), a.dense_dim(), a._nnz(), a.is_coalesced()) == ((4, 5), 2, 0, 6, False)
    assert a.coalesce().indices().tolist() == [[0, 0, 0, 2, 3], [0, 2, 4, 1, 3]]
    assert a.coalesce().values().tolist() == [3, 6, 2, 5, 5]
    csr, csc = a.to_sparse_csr(), a.to_sparse_csc()
    assert (csr.crow_indices().tolist(), csr.col_indices().tolist()) == ([0, 3, 3, 4, 5], [0, 2, 4, 1, 3])
    assert (csc.ccol_indices().tolist(), csc.row_indices().tolist()) == ([0, 1, 2, 3, 4, 5], [0, 2, 0, 3, 0])
    assert csr.t().layout is tg.sparse_csc and not csr.is_sparse and csr.is_sparse_csr
    again = tg.sparse_csc_tensor(csc.ccol_indices().int(), csc.row_indices().int(), csc.values())
    assert again.equal(a) and again.row_indices().dtype is tg.int32
    hybrid = a.to_dense().to_sparse(1)
    assert hybrid.indices().tolist() == [[0, 2, 3]] and hybrid.values().shape == (3, 5)
    assert tg.sparse.sum(hybrid, 0).tolist() == [3, 5, 6, 5, 2] and tg.sparse.sum(
        hybrid, 1
    ).values().tolist() == [11, 5, 5]
    assert repr(tg.eye(2).to_sparse()) == (
        "tensor(indices=tensor([[0, 1],\n                       [0, 1]]),\n       values=tensor([1., 1.]),\n"
        "       size=(2, 2), nnz=2, layout=tapegrad.sparse_coo)"
    )


def test_entries_are_added_up_before_anything_that_is_not_linear():
    twice = tg.sparse_coo_tensor([[0, 0]], [0.6, 0.6], (2,))
    assert twice.long().to_dense().tolist() == [1, 0]
    assert twice._coalesced_(True).floor().to_dense().tolist() == [1, 0]
    assert (tg.sparse_coo_tensor([[0, 0]], [True, True]) * 2).to_dense().tolist() == [2]


@pytest.mark.parametrize("program", ["a.coalesce()", "a.to_sparse_csr()", "a.t()", "a.sum(1)"])
def test_a_write_to_a_result_leaves_its_source_alone(program):
    a = tg.sparse_coo_tensor([[0, 1], [0, 1]], [1.0, 2.0])
    eval(program).mul_(5)
    assert a._values().tolist() == [1, 2]


def test_a_huge_shape_takes_no_memory():
    n = 500_000_000
    a = tg.sparse_coo_tensor([[n - 1, 5, n - 1], [n - 2, 7, n - 2]], [1.0, 2.0, 3.0], (n, n))
    many = tg.sparse_coo_tensor(a._indices().repeat(1, 100), a._values().repeat(100))
    assert many.coalesce().values().tolist() == [200, 400]
    assert (a + a.t()).coalesce().values().tolist() == [2, 2, 4, 4]
    assert (a @ a.t()).values().tolist() == [4, 16] and tg.sparse.softmax(a, 1).values().tolist() == [1, 1]
    assert tg.zeros(n, n, layout=tg.sparse_coo)._nnz() == 0 and a[5, 7] == 2


def test_a_million_entries_fit_in_100_megabytes():
    before = tg._C._memory_in_use()
    tg._C._reset_peak_memory()
    a = tg.sparse_coo_tensor(tg.randint(100_000, (2, 1_000_000)), tg.rand(1_000_000), (100_000, 100_000))
    assert_close(a.to_sparse_csr() @ tg.ones(100_000, 4), a @ tg.ones(100_000, 4))
    assert tg._C._peak_memory() - before < 100e6


@pytest.mark.parametrize(
    ("program", "message"),
    [
        ("tg.sparse_coo_tensor([[0, 3]], [1, 2], (3,))", "index 3 is out of range"),
        ("tg.sparse_coo_tensor([[-1]], [1], (3,))", "index -1 is out of range"),
        ("tg.sparse_coo_tensor([[0.5]], [1])", "whole numbers"),
        ("tg.sparse_coo_tensor([[0, 1]], [1])", "a column of indices for each value"),
        ("tg.sparse_coo_tensor([[0]], [1], (3, 3))", "do not make the size"),
        ("tg.sparse_coo_tensor([[1, 0]], [1, 2], is_coalesced=True, check_invariants=True)", "not sorted"),
        ("tg.sparse_csr_tensor([0, 2, 1], [0], [1])", "never fall"),
        ("tg.sparse_csr_tensor([0, 1], [5], [1], (1, 5))", "index 5 is out of range"),
        ("tg.sparse_csr_tensor([0, 1], [0], [1], (2, 5))", "do not fit the size"),
        ("tg.tensor([[[1, 1]], [[0, 1]]]).to_sparse_csr()", "same number of entries"),
        ("a.values()", "coalesce"),
        ("a.crow_indices()", "needs the layout"),
        ("d.values()", "needs a sparse tensor"),
        ("a @ d", "cannot multiply shapes"),
        ("a @ d.T.float()", "cannot multiply tapegrad.float64"),
        ("(a._indices().fill_(9), a @ d.T)", "outside its matrix"),
        ("a.cos()", "cos: does not take sparse"),
        ("a + 1", "add: does not take"),
        ("a**0", "pow: does not take"),
        ("a.clamp(1, 2)", "clamp: does not take"),
        ("1 / a", "does not take"),
        ("a.view(20)", "view: does not take"),
        ("a.data_ptr()", "data_ptr: does not take"),
        ("a.tolist()", "tolist: does not take"),
        ("tg.softmax(a, 0)", "softmax: does not take"),
        ("tg.linalg.norm(a, 1)", "norm: does not take"),
        ("tg.tensor([a])", "tensor: does not take"),
        ("tg.Tensor(a)", "does not take"),
        ("tg.cat([a, d])", "cat: does not take"),
        ("d.__setitem__(..., a)", "does not take"),
        ("setattr(d, 'data', a)", "cannot take a sparse"),
        ("a.add_(d)", "the result is dense"),
        ("func.grad(tg.sum)(a)", "cannot hold a sparse"),
        ("func.vmap(tg.sum)(a)", "cannot map over a sparse"),
    ],
)
def test_refusals(program, message):
    with pytest.raises((RuntimeError, TypeError, IndexError), match=message):
        eval(program, {"tg": tg, "func": func, "a": matrix(), "d": normal(4, 5)})


def test_no_function_reads_the_outline_under_a_sparse_tensor():
    """Whatever takes one must give what it gives for the dense tensor."""
    a, d = tg.tensor([[1.0, 0], [0, 0.5]]).to_sparse(), tg.tensor([[1.0, 2], [3, 5]])
    others = {
        "is_contiguous",
        "empty_like",
        "sparse_dim",
        "dense_dim",
        "type",
        "values",
        "new",
        "sparse_mask",
    }
    spaces = (tg.Var, tg, tg.linalg, tg.special, nn.functional)
    taken = 0
    for function in {getattr(space, name) for space in spaces for name in dir(space) if name[0] != "_"}:
        if not isinstance(function, tg._C._Function | tg._C._Method) or function.__name__ in others:
            continue
        for args in ((a,), (a, d), (d, a), (a, a), (a, 1), (a, 2))[
            : 1 if function.__name__ == "relu" else None
        ]:
            try:
                found = function(*(x.clone() if isinstance(x, tg.Var) else x for x in args))
            except (RuntimeError, TypeError, ValueError, IndexError):
                continue
            if isinstance(found, tg.Var) and not function.__name__.startswith("new_"):
                expected = function(*(x.to_dense().clone() if isinstance(x, tg.Var) else x for x in args))
                if found.dtype == tg.complex32:  # which is for storage only
                    found, expected = found.cfloat(), expected.cfloat()
                assert_close(found.to_dense(), expected, equal_nan=True, msg=f"{function.__name__}{args}")
                taken += 1
    assert taken > 200


@pytest.mark.parametrize("layout", LAYOUTS, ids=str)
def test_a_sparse_leaf_has_a_sparse_gradient(layout):
    a, weights = matrix(layout=layout).requires_grad_(), normal(4, 5)
    expected = weights * (a.to_dense() != 0)
    (found,) = tg.autograd.grad(a * 2, a, weights / 2)
    (a.to_dense() * weights).sum().backward()
    assert a.is_leaf and a.grad.layout is layout and found.layout is layout
    assert_close([a.grad.to_dense(), found.to_dense()], [expected, expected])
    assert gradcheck(lambda a: tg.sparse.mm(a, weights.T), a, check_forward_ad=True)
    with forward_ad.dual_level():
        dual = forward_ad.make_dual(a.detach(), a.grad)
        assert_close(forward_ad.unpack_dual(dual * 2).tangent.to_dense(), 2 * expected)


class Graph(nn.Module):
    def __init__(self, layout):
        super().__init__()
        self.weight = nn.Parameter(matrix(layout=layout))
        self.register_buffer("edges", matrix(layout=layout))

    def forward(self, x):
        return self.edges.t() @ (self.weight @ x)


@pytest.mark.parametrize("layout", LAYOUTS, ids=str)
@pytest.mark.parametrize("kind", [tg.optim.SGD, tg.optim.Adam])
def test_a_sparse_parameter_trains_its_entries(layout, kind):
    model, x = Graph(layout).float(), normal(5, 2).float()
    twin = nn.Parameter(model.weight.detach().to_dense())
    optimizer, mask = kind([model.weight, twin], 0.1), twin != 0
    for _ in range(3):
        optimizer.zero_grad()
        (model(x).square().sum() + (model.edges.t() @ (twin * mask) @ x).square().sum()).backward()
        nn.utils.clip_grad_norm_([model.weight, twin], 1)
        optimizer.step()
    assert_close(model.weight.to_dense(), twin)
    fresh = Graph(layout).float()
    fresh.load_state_dict(model.state_dict())
    for other in (fresh, copy.deepcopy(model), pickle.loads(pickle.dumps(model))):
        assert (
            isinstance(other.weight, nn.Parameter)
            and other.weight.requires_grad
            and other.weight.layout is layout
        )
        assert_close(other(x), model(x))


def test_a_constant_goes_through_functions_checkpoints_and_replay():
    class Product(tg.autograd.Function):
        @staticmethod
        def forward(ctx, a, x):
            ctx.save_for_backward(a)
            return a @ x

        @staticmethod
        def backward(ctx, seed):
            return None, ctx.saved_tensors[0].t() @ seed

    a, x = matrix(), normal(5, 2).requires_grad_()
    assert gradcheck(lambda x: Product.apply(a, x), x)
    assert gradcheck(lambda x: tg.utils.checkpoint.checkpoint(lambda a, x: (a @ x).sin(), a, x), x)
    with pytest.raises(NotImplementedError, match="cannot differentiate a sparse"):
        Product.apply(matrix().requires_grad_(), x)
    step = tg.replay(tg.mm)
    with pytest.warns(UserWarning, match="plainly"):
        for scale in (1, 2, 3):
            assert_close(step(a * scale, x.detach()), a.to_dense() * scale @ x)


def test_on_the_meta_device():
    a = matrix().to("meta")
    assert (a.abs() @ tg.empty(5, 3, dtype=tg.float64, device="meta")).shape == (4, 3) and a.is_meta


@pytest.mark.parametrize("save", [tg.save, save_for_pytorch])
def test_files(save):
    state = {str(layout): matrix(normal(6, 2), layout) for layout in LAYOUTS} | {
        "trained": nn.Parameter(matrix())
    }
    save(state, file := io.BytesIO())
    loaded = tg.load(io.BytesIO(file.getvalue()))
    assert_close(loaded, state)
    assert isinstance(loaded["trained"], nn.Parameter) and loaded["trained"].requires_grad
    assert save is not tg.save or b'"tapegrad.version":"2"' in file.getvalue()
    state["trained"]._indices().fill_(7)
    save(state, file := io.BytesIO())
    with pytest.raises(RuntimeError, match="index 7 is out of range"):
        tg.load(io.BytesIO(file.getvalue()))


def test_stored_files_keep_opening():
    folder, whole = Path(__file__).parents[1] / "stored", dense_matrix(tg.arange(1.0, 7.0))
    pickled = pickle.loads((folder / "sparse-1.pickle").read_bytes())
    for tensors in (tg.load(folder / "sparse-2.safetensors"), pickled):
        assert [tensor.layout for tensor in tensors] == LAYOUTS
        assert all(tensor.equal(whole) for tensor in tensors)


def test_shapes_change_in_place():
    dense = normal(3, 2).relu()
    rows = dense.to_sparse(1)
    assert rows.sparse_resize_((4, 3), 1, 1) is rows
    assert_close(rows.to_dense(), nn.functional.pad(dense, (0, 1, 0, 1)))
    with pytest.raises(RuntimeError, match="can only grow"):
        rows.sparse_resize_((2, 3), 1, 1)
    rows.sparse_resize_and_clear_((2,), 1, 0)
    assert (rows.shape, rows._nnz()) == ((2,), 0)
    assert rows.resize_as_(dense.to_sparse()).shape == (3, 2)
    for layout in LAYOUTS:
        assert_close(dense.to_sparse(layout=layout).t_().to_dense(), dense.T)
    with pytest.raises(RuntimeError, match="has a derivative"):
        dense.to_sparse().requires_grad_().transpose_(0, 1)


@pytest.mark.parametrize("shape", [(3,), (3, 2), (3, 2, 2)])
def test_dstack(shape):
    parts = [normal(*shape, seed=seed).relu() for seed in (0, 1)]
    assert_close(tg.dstack([part.to_sparse() for part in parts]).to_dense(), tg.dstack(parts))


@pytest.mark.parametrize("dim", [np.int64(0), tg.tensor(0), [np.int32(0)]], ids=["numpy", "tensor", "list"])
def test_sum_takes_any_integer_as_its_dimension(dim):
    assert tg.tensor([[1.0, 0], [2, 4]]).to_sparse().sum(dim).to_dense().tolist() == [3, 4]
