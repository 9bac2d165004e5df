"""The sparse gradients of dense leaves, against the dense ones."""

import pytest

import tapegrad as tg
from tapegrad import nn
from tapegrad.autograd import gradcheck, gradgradcheck
from tapegrad.nn import functional as F
from tapegrad.testing import assert_close

IDS = [[1, 4, 1], [0, 6, 4]]


def table(dtype=tg.float64):
    return nn.Parameter(tg.arange(24.0).sin().view(8, 3).to(dtype))


def loss(weight, sparse, ids=IDS):
    return (F.embedding(tg.tensor(ids), weight, sparse=sparse) + 1).square().sum()


@pytest.mark.parametrize(
    "program",
    [
        "F.embedding(i, w, sparse=s)",
        "F.embedding(i.int(), w, padding_idx=-4, scale_grad_by_freq=True, sparse=s)",
        "F.embedding(i[:0], w, sparse=s)",
        "F.embedding(i, w, sparse=s) * F.embedding(i[0, 1], w, sparse=s)",
        "F.embedding_bag(i, w, mode='mean', padding_idx=0, sparse=s)",
        "F.embedding_bag(i, w, mode='max', sparse=s)",
        "F.embedding_bag(i, w, mode='sum', per_sample_weights=i.double(), scale_grad_by_freq=True, sparse=s)",
        "w.gather(0, i, sparse_grad=s)",
        "w.gather(-1, i % 3, sparse_grad=s)",
    ],
)
def test_a_sparse_gradient_has_the_dense_ones_values(program):
    def f(w, s=True):
        return eval(program, {"F": F, "i": tg.tensor(IDS), "w": w, "s": s}).sin()

    ours, theirs = table(), table()
    for _ in range(2):
        f(ours).sum().backward()
        f(theirs, False).sum().backward()
    (found,) = tg.autograd.grad(f(ours).sum(), ours)
    assert ours.grad.is_sparse and found.is_sparse
    assert_close([ours.grad.to_dense(), 2 * found.to_dense()], [theirs.grad] * 2)
    if "freq" not in program and "padding" not in program:
        assert gradcheck(f, ours, check_forward_ad=True, check_batched_grad=True) and gradgradcheck(f, ours)


def test_it_is_dense_where_something_needs_all_of_it():
    def tied(w, s):
        (loss(w, s) + w.sum()).backward()

    def accumulated(w, s):
        loss(w, s).backward()
        w.sum().backward()
        loss(w, s).backward()

    def hooked(w, s):
        w.register_hook(lambda g: g + 1)
        loss(w, s).backward()

    def mixed(w, s):
        (loss(w, s) + w.gather(0, tg.tensor(IDS), sparse_grad=s).sum()).backward()

    for run in (tied, accumulated, hooked, mixed, lambda w, s: loss(w * 2, s).backward()):
        ours, theirs = table(), table()
        run(ours, True), run(theirs, False)
        assert_close(ours.grad, theirs.grad)


def test_it_can_be_changed_and_assigned():
    w, ids = table(), tg.tensor([3, 3, 5])
    F.embedding(ids, w, sparse=True).sum().backward()
    ids.zero_()
    assert w.grad._indices().tolist() == [[3, 3, 5]]
    w.grad.data.mul_(2)
    w.grad.clamp_(max=3)
    assert w.grad.to_dense()[:, 0].tolist() == [0, 0, 0, 3, 0, 2, 0, 0]
    w.grad = w.grad.coalesce()
    assert w.grad.values()[:, 0].tolist() == [3, 2]
    w.zero_grad()
    assert w.grad.is_sparse and w.grad._nnz() == 0
    with pytest.raises(RuntimeError, match="cannot assign"):
        w.grad = tg.eye(3).to_sparse()


@pytest.mark.parametrize("dtype", [tg.float64, tg.bfloat16], ids=str)
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("SGD", {}),
        ("SGD", {"maximize": True}),
        ("SGD", {"momentum": 0.9, "dampening": 0.1, "weight_decay": 0.1}),
        ("Adagrad", {"lr_decay": 0.1, "initial_accumulator_value": 0.5}),
        ("Adagrad", {"weight_decay": 0.1}),
        ("AdamW", {}),
        ("Rprop", {}),
        ("LBFGS", {"max_iter": 2}),
    ],
)
def test_an_optimizer_steps_as_it_does_by_the_dense_gradient(name, options, dtype):
    def train(sparse):
        w = table(dtype)
        optimizer = getattr(tg.optim, name)([w], 0.1, **options)
        for step, ids in enumerate(([1, 4, 1], [2], [4, 7])):

            def closure(step=step, ids=ids):
                optimizer.zero_grad(set_to_none=step != 1)
                (value := loss(w, sparse, ids)).backward()
                nn.utils.clip_grad_norm_(w, 5)
                nn.utils.clip_grad_value_(w, 2)
                return value.detach()

            optimizer.step(closure)
            assert w.grad.is_sparse == sparse and len(optimizer.state) <= 1
        return w

    assert_close(train(True), train(False))


def test_sparse_adam_moves_only_the_rows_that_were_read():
    w = table()
    expected, mean, square = w.detach().clone(), tg.zeros_like(w), tg.zeros_like(w)
    optimizer = tg.optim.SparseAdam([w], 0.1, eps=0.01)
    for t, ids in enumerate(([1, 4, 1], [2], [4, 7]), 1):
        optimizer.zero_grad()
        loss(w, True, ids).backward()
        optimizer.step()
        rows = sorted(set(ids))
        g = w.grad.to_dense()[rows]
        mean[rows], square[rows] = 0.9 * mean[rows] + 0.1 * g, 0.999 * square[rows] + 0.001 * g * g
        expected[rows] -= (
            0.1 * (1 - 0.999**t) ** 0.5 / (1 - 0.9**t) * mean[rows] / (square[rows].sqrt() + 0.01)
        )
    assert_close(w.detach(), expected)
    w.sum().backward()
    with pytest.raises(RuntimeError, match="has a dense gradient"):
        optimizer.step()


@pytest.mark.parametrize("kind", [tg.optim.SGD, tg.optim.Adagrad, tg.optim.SparseAdam])
def test_a_step_takes_no_memory_of_the_tables_size(kind):
    layer = nn.Embedding(50_000, 16, sparse=True)
    optimizer = kind(layer.parameters())
    for _ in range(2):
        optimizer.zero_grad()
        before = tg._C._memory_in_use()
        tg._C._reset_peak_memory()
        layer(tg.tensor(IDS)).sum().backward()
        optimizer.step()
    assert tg._C._peak_memory() - before < 100_000


@pytest.mark.parametrize("is_whole", [True, False])
def test_a_replayed_step_is_called_plainly(is_whole):
    def train(wrap):
        w = table()
        optimizer = tg.optim.SparseAdam([w], 0.1)

        def step(ids):
            optimizer.zero_grad()
            F.embedding(ids, w, sparse=True).square().sum().backward()
            update()

        update = optimizer.step if is_whole else wrap(optimizer.step)
        run = wrap(step) if is_whole else step
        for n in range(5):
            run(tg.tensor([n, 1]))
        return w

    with pytest.warns(UserWarning, match="plainly"):
        assert_close(train(tg.replay), train(lambda f: f))
