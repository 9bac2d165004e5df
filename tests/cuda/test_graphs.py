"""Replay on the GPU: whole steps as one graph, with the bits of eager calls."""

import pytest

import tapegrad as tg
from devices import tensors_in
from tapegrad import nn, optim
from tapegrad.nn import functional as F


def values(tree):
    return [(str(x.device), x.tolist()) for x in tensors_in(tree)]


def assert_like_eager(build, calls=7, is_graph=True):
    """`build` gives a function, and a driver that calls it. All results are read only at the end."""
    outcomes = []
    for wrap in (lambda function: function, tg.replay):
        tg.manual_seed(0)
        function, drive = build()
        function = wrap(function)
        outcomes.append(values([drive(function, call) for call in range(calls)]))
    assert outcomes[0] == outcomes[1]
    assert function.statistics().replays >= calls - 3
    assert function.statistics().is_graph == is_graph


def training(make_optimizer=optim.AdamW, dtype=None):
    model = nn.Sequential(
        nn.Embedding(9, 8), nn.Linear(8, 16), nn.LayerNorm(16), nn.GELU(), nn.Dropout(0.25), nn.Linear(16, 3)
    ).cuda()
    optimizer = make_optimizer(model.parameters())

    def step(x, y):
        optimizer.zero_grad()
        with tg.autocast("cuda", dtype=dtype, enabled=dtype is not None):
            loss = F.cross_entropy(model(x.cuda()), y)
        loss.backward()
        norm = nn.utils.clip_grad_norm_(model.parameters(), 0.5)
        optimizer.step()
        return loss.detach(), norm

    def drive(step, call):
        optimizer.param_groups[0]["lr"] = 0.1 / (1 + call)
        x, y = tg.randint(9, (6,)), tg.randint(3, (6,), device="cuda")
        return (
            y,
            step(x, y),
            [p.grad for p in model.parameters()],
            [p.detach().clone() for p in model.parameters()],
        )

    return step, drive


@pytest.mark.parametrize("dtype", [None, tg.bfloat16])
def test_a_training_step(dtype):
    assert_like_eager(lambda: training(dtype=dtype))


def test_an_optimizer_without_a_step_count():
    assert_like_eager(lambda: training(lambda parameters: optim.SGD(parameters, momentum=0.9)))


def test_a_step_is_one_call_of_the_driver_and_does_not_wait(counts):
    step, _ = training()
    step = tg.replay(step)
    batches = [(tg.randint(9, (6,)), tg.randint(3, (6,), device="cuda")) for _ in range(9)]
    for batch in batches[:8]:
        step(*batch)
    counts.reset()
    step(*batches[8])
    assert (counts.graph_launches, counts.launches, counts.uploads, counts.waits) == (1, 0, 1, 0)


def test_a_long_run_of_elementwise_ops_is_cut_into_kernels():
    def build():
        x = tg.rand(5, device="cuda", requires_grad=True)

        def slope():
            y = x
            for _ in range(40):
                y = (y * x + 0.5).tanh() - x
            return tg.autograd.grad(y.sum(), x)

        return slope, lambda slope, _: slope()

    assert_like_eager(build)


def test_a_fused_run_with_broadcasts_casts_and_writes():
    def build():
        total, bias = tg.zeros(512, 260, device="cuda"), tg.randn(260, device="cuda")

        def function(x, scale):
            y = (x.T * scale + bias).bfloat16().sin()
            total.add_(y).mul_(0.5)
            return tg.where(total > 0, total, x.T[:, :1]).sum(0)

        return function, lambda function, call: function(tg.randn(260, 512).cuda(), tg.tensor(call / 3))

    assert_like_eager(build, 4)


def test_arguments_that_move_and_are_written():
    def build():
        def function(x):
            x[1:, ::2].add_(x[0, ::2])
            return x.sum(0)

        def drive(function, call):
            whole = tg.randn(4, 20, device="cuda")
            return whole, function(whole[:, call : call + 6])

        return function, drive

    assert_like_eager(build)


def test_arguments_that_move_and_share_written_memory_need_no_graph():
    def build():
        def drive(function, _):
            x = tg.randn(6, device="cuda")
            return x, function(x[:4], x[2:])

        return lambda a, b: a.add_(1) * b, drive

    assert_like_eager(build, is_graph=False)


def test_a_parameter_and_an_arena_that_move():
    def build():
        weight = tg.randn(4, device="cuda")

        def drive(function, call):
            if call == 3:
                weight.data = weight.data * 2
            return function(tg.ones(2_000 if call in (4, 5) else 2, 4, device="cuda"))

        return lambda x: (x * weight).sum(0).exp().sum(), drive

    assert_like_eager(build, 9)


def test_a_step_that_needs_the_host_replays_without_a_graph():
    def build():
        def function(a):
            return tg.linalg.cholesky(a @ a.T + tg.eye(3, device="cuda")), a.sum().cpu() * 2

        return function, lambda function, _: function(tg.randn(3, 3, device="cuda"))

    assert_like_eager(build, is_graph=False)


def test_constants_and_work_on_the_host():
    def build():
        count = tg.zeros(())

        def function(x):
            before = x * count
            count.add_(1)
            table = tg.tensor([float(i) for i in range(2_000)], device="cuda")
            return (
                before + table[:3] * count + tg.tensor([1.0, 2.0, 3.0], device="cuda"),
                count * 2,
                tg.rand(2),
            )

        return function, lambda function, _: function(tg.randn(3, device="cuda"))

    assert_like_eager(build)


def test_a_bad_index_in_a_graph_stops_the_update_and_leaves_it_usable():
    table = nn.Embedding(4, 2).cuda()
    optimizer = optim.SGD(table.parameters(), lr=1)

    @tg.replay
    def step(index):
        optimizer.zero_grad()
        table(index).sum().backward()
        optimizer.step()

    for _ in range(3):
        step(tg.tensor([0, 1], device="cuda"))
    before = table.weight.detach().cpu()
    step(tg.tensor([0, 4], device="cuda"))
    with pytest.raises(IndexError, match=r"embedding.* 4 "):
        tg.cuda.synchronize()
    assert tg.equal(table.weight.detach().cpu(), before)
    step(tg.tensor([2, 3], device="cuda"))
    assert tg.equal(table.weight.detach().cpu()[2:], before[2:] - 1)


def test_another_device_records_again():
    double = tg.replay(lambda x: x * 2)
    for device in ("cpu", "cuda", "cpu", "cuda"):
        result = double(tg.ones(2, device=device))
        assert (result.device.type, result.tolist()) == (device, [2, 2])
    assert double.statistics()[:2] == (2, 2)
