"""Checks that every rank of a job runs. It prints the name of each that passed, and a failure ends the job."""

import copy
import os
import pickle
import warnings

import pytest

import tapegrad as tg
import tapegrad.distributed as dist
from tapegrad import nn
from tapegrad.distributed import ReduceOp
from tapegrad.nn.parallel import DistributedDataParallel

CHECKS = []


def check(function):
    CHECKS.append(function)
    return function


def reduced(values, op=ReduceOp.SUM, dtype=None, **options):
    tensor = tg.tensor(values, dtype=dtype)
    dist.all_reduce(tensor, op, **options)
    return tensor.tolist()


@check
def ranks_know_their_places(rank):
    backend = "gloo" if "MASTER_PORT" in os.environ else "mpi"
    assert (dist.get_world_size(), dist.get_backend(), dist.is_launched()) == (3, backend, True)
    assert os.environ["RANK"] == os.environ["LOCAL_RANK"] == str(rank)
    assert list(tg.utils.data.DistributedSampler(range(6), shuffle=False)) == [rank, rank + 3]


@check
def every_dtype_and_op_reduces(rank):
    for dtype in (tg.uint8, tg.int8, tg.int16, tg.int32, tg.int64, tg.half, tg.bfloat16, tg.float, tg.double):
        found = [reduced(rank + 2, ReduceOp[name], dtype) for name in ("SUM", "PRODUCT", "MIN", "MAX")]
        assert found == [9, 24, 2, 4]
    assert [reduced(rank + 5, op) for op in (ReduceOp.BAND, ReduceOp.BOR, ReduceOp.BXOR)] == [4, 7, 4]
    assert reduced([rank == 1, False]) == reduced([True, rank == 1], ReduceOp.MIN) == [True, False]
    assert reduced(3j * rank, ReduceOp.AVG) == 3j
    assert reduced(60_000.0, ReduceOp.AVG, tg.half) == 60_000
    assert reduced([256.0, 1.0, 1.0][rank], dtype=tg.bfloat16) == 258
    assert reduced([100 + rank, -(rank**2)], ReduceOp.AVG, tg.int8) == [101, -1]
    assert reduced([]) == []


@check
def views_and_large_tensors_reduce_in_place(rank):
    base = tg.full((2, 3), rank)
    assert dist.all_reduce(base[:, ::2].T, async_op=True).wait()
    assert base.tolist() == [[3, rank, 3]] * 2
    large = tg.arange(1_200_000)
    dist.all_reduce(large)
    assert large.equal(3 * tg.arange(1_200_000))


@check
def backward_notices_a_collective(rank):
    x, factor = tg.ones(1, requires_grad=True), tg.ones(1)
    product = x * factor
    dist.all_reduce(factor)
    with pytest.raises(RuntimeError, match="in place"):
        product.backward()
    total = x + 1
    dist.all_reduce(total)
    with pytest.raises(RuntimeError, match="all_reduce has no derivative"):
        total.backward()
    parts, rows = [tg.zeros(1) for _ in range(3)], tg.zeros(3, 1)
    for gathered in (parts, rows.unbind()):
        dist.all_gather(gathered, x * rank)
        assert [part.item() for part in gathered] == [0, 1, 2]
        with pytest.raises(RuntimeError, match="all_gather has no derivative"):
            tg.autograd.grad(gathered[0] + x, x)
    dist.all_gather(parts, x.detach())
    dist.broadcast(x, 0)
    assert x.is_leaf and tg.autograd.grad(parts[0] * x, x)[0] == 1
    with tg.autograd.forward_ad.dual_level(), pytest.raises(RuntimeError, match="no derivative"):
        dist.all_reduce(tg.autograd.forward_ad.make_dual(factor, factor))


@check
def a_nan_wins_an_extreme_on_every_rank(rank):
    for op, extreme in ((dist.ReduceOp.MIN, 0), (dist.ReduceOp.MAX, 2)):
        values = tg.full((4,), float(rank))
        values[rank] = tg.nan
        dist.all_reduce(values, op)
        assert values[:3].isnan().all() and values[3] == extreme


@check
def tensors_are_spread_and_gathered(rank):
    def mine():
        return tg.tensor([[rank, 0], [7, 0]], dtype=tg.bfloat16)[:, 0]

    everyone = [[0, 7], [1, 7], [2, 7]]
    dist.broadcast(tensor := mine(), 2)
    assert tensor.tolist() == [2, 7]
    dist.reduce(tensor := mine(), 1)
    assert tensor.tolist() == ([3, 21] if rank == 1 else [rank, 7])
    dist.all_gather(parts := [mine() for _ in range(3)], mine())
    assert tg.stack(parts).tolist() == everyone
    dist.all_gather_into_tensor(whole := tg.empty(3, 2, dtype=tg.bfloat16), mine())
    assert whole.tolist() == everyone
    dist.reduce_scatter_tensor(tensor := mine(), whole)
    assert tensor.tolist() == [3 * rank, 21]
    dist.scatter(tensor := mine() * 0, parts if rank == 1 else None, 1)
    assert tensor.tolist() == [rank, 7]
    dist.gather(mine(), parts := [mine() for _ in range(3)] if rank == 0 else None)
    assert rank or tg.stack(parts).tolist() == everyone


@check
def objects_are_spread_and_gathered(rank):
    dist.all_gather_object(names := [None] * 3, {"é": rank})
    assert names == [{"é": n} for n in range(3)]
    dist.broadcast_object_list(items := [rank, tg.tensor(rank)], 1)
    assert items == [1, 1]
    dist.gather_object(rank, found := [None] * 3 if rank == 2 else None, 2)
    assert found == ([0, 1, 2] if rank == 2 else None)


@check
def each_rank_has_a_part_for_each(rank):
    total, mine = tg.empty(()), [None]
    dist.reduce_scatter(total, [tg.tensor(10.0 * place + rank) for place in range(3)])
    dist.scatter_object_list(mine, list("abc") if rank == 1 else None, src=1)
    assert (total.item(), mine) == (30 * rank + 3, ["abc"[rank]])
    rows = tg.empty(3 * rank, dtype=tg.bfloat16)  # rank i gets i rows from each
    dist.all_to_all_single(rows, tg.arange(3).bfloat16() + 10 * rank, [rank] * 3, [0, 1, 2])
    assert rows.tolist() == [[], [0, 10, 20], [1, 2, 11, 12, 21, 22]][rank]
    with pytest.raises(ValueError, match="sent 4 bytes"):
        dist.all_to_all_single(tg.empty(6), tg.ones(3))
    team = dist.new_group([0, 2])
    assert dist.get_process_group_ranks(team) == [0, 2]
    assert (dist.get_group_rank(team, 2), dist.get_global_rank(team, 1)) == (1, 2)


@check
def the_collectives_of_nn_have_derivatives(rank):
    for collective, value, slope in [
        (dist.nn.all_reduce, 6, 6),
        (lambda x: dist.nn.broadcast(x, 1), 2, 6 * (rank == 1)),
        (lambda x: tg.stack(dist.nn.all_gather(x)) @ tg.tensor([1.0, 10, 100]), 321, 6 * 10**rank),
    ]:
        x = tg.tensor(rank + 1.0, requires_grad=True)
        y = collective(x)
        (y * (rank + 1)).backward()
        assert (y.item(), x.grad.item(), x.item()) == (value, slope, rank + 1)


@check
def ignored_parameters_stay_each_ranks_own(rank):
    model = nn.Linear(1, 1)
    nn.init.constant_(model.bias, rank)
    model._ddp_params_and_buffers_to_ignore = ["bias"]
    wrapped = DistributedDataParallel(model)
    wrapped.reducer.prepare_for_backward([])
    (model(tg.ones(1)) * rank).backward()
    assert (model.bias.item(), model.bias.grad.item(), model.weight.grad.item()) == (rank, rank, 1)


@check
def pairs_exchange_tensors(rank):
    inbox = tg.zeros(100_000)
    work = dist.isend(tg.full_like(inbox, rank), (rank + 1) % 3)
    assert dist.recv(inbox) == inbox.mean() == (rank - 1) % 3
    work.wait()
    work = dist.irecv(inbox, (rank + 1) % 3, tag=5)
    dist.send(tg.full_like(inbox, rank), (rank - 1) % 3, tag=5)
    while not work.is_completed():
        pass
    assert inbox.mean() == (rank + 1) % 3


@check
def a_group_leaves_the_others_alone(rank):
    pair = dist.new_group([2, 0])
    assert dist.get_rank(pair) == [0, -1, 1][rank]
    assert reduced(rank + 1, group=pair) == [4, 2, 4][rank]
    dist.broadcast(tensor := tg.tensor(rank), 2, pair)
    assert tensor == [2, 1, 2][rank]
    dist.destroy_process_group(pair)
    with pytest.raises(ValueError, match="destroyed"):
        dist.barrier(pair)


@check
def ranks_that_disagree_are_told_so(rank):
    with pytest.raises(
        RuntimeError, match=r"rank 0 called `all_reduce SUM of float32 \[1\]`, but rank 2.*\[2\]"
    ):
        dist.all_reduce(tg.ones(1 + rank // 2))
    with pytest.raises(RuntimeError, match="rank 0 called `barrier`"):
        reduced(1) if rank else dist.barrier()
    with pytest.raises(RuntimeError, match=r"out of step.*float32\[1, 2\]"):
        DistributedDataParallel(nn.Linear(1 + rank, 1))
    with pytest.raises(ValueError, match="AVG is not defined"):
        reduced(True, ReduceOp.AVG)
    with pytest.raises(ValueError, match="list of 3 tensors"):
        dist.all_gather([tg.ones(1)], tg.ones(1))
    with pytest.raises(ValueError, match="rank 3 is not among"):
        dist.broadcast(tg.ones(1), 3)
    assert reduced(1) == 3


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = nn.Sequential(nn.Linear(4, 40), nn.Tanh(), nn.Linear(40, 4))
        self.rare, self.never = nn.Linear(4, 4), nn.Linear(4, 4)
        self.gain = nn.Parameter(tg.rand(4, dtype=tg.float64))

    def forward(self, x, is_rare=False):
        hidden = self.body(self.body(x))
        return (self.rare(hidden) if is_rare else hidden) * self.gain


def pair(rank, **options):
    """A wrapped model, a plain copy of rank 0's, and each rank's batch."""
    tg.manual_seed(rank)
    wrapped = DistributedDataParallel(Net(), **options)
    tg.manual_seed(0)
    return wrapped, Net(), tg.randn(3, 5, 4)


def assert_same_gradients(wrapped, alone):
    for ours, expected in zip(wrapped.parameters(), alone.parameters(), strict=True):
        assert ours.has_grad == expected.has_grad
        if ours.has_grad:
            assert tg.allclose(ours.grad, expected.grad, atol=1e-6)
            dist.broadcast(first := ours.grad.clone(), 0)
            assert ours.grad.equal(first)


@check
def training_follows_one_process_at_any_bucket_size(rank):
    for megabytes in (None, 0, 0.0003):
        wrapped, alone, batches = pair(rank, bucket_cap_mb=megabytes)
        optimizers = [tg.optim.SGD(model.parameters(), 0.1, 0.9) for model in (wrapped, alone)]
        for step in range(3):
            wrapped(batches[rank]).square().mean().backward()
            alone(batches).square().mean().backward()
            assert_same_gradients(wrapped, alone)
            for optimizer in optimizers:
                optimizer.step()
                optimizer.zero_grad(set_to_none=step == 0)


@check
def no_sync_and_unused_parameters_accumulate(rank):
    wrapped, alone, batches = pair(rank)
    with wrapped.no_sync():
        wrapped(batches[rank], is_rare=rank == 1).sum().backward()
    assert wrapped.module.rare.weight.has_grad == (rank == 1)
    wrapped(2 * batches[rank]).sum().backward()
    (sum(alone(x, n == 1).sum() + alone(2 * x).sum() for n, x in enumerate(batches)) / 3).backward()
    assert_same_gradients(wrapped, alone)


@check
def every_way_to_call_backward_averages(rank):
    def penalty(model, x):
        x = x.detach().requires_grad_()
        (slope,) = tg.autograd.grad(model(x).sum(), x, create_graph=True)
        slope.square().mean().backward()

    def twice(model, x):
        loss = (model(x) * model(-x)).mean()
        loss.backward(retain_graph=True)
        loss.backward()

    def some(model, x):
        model(x).mean().backward(inputs=list(model.parameters())[1:3])

    def recomputed(model, x):
        tg.utils.checkpoint.checkpoint(model, x).mean().backward()

    for way in (penalty, twice, some, recomputed):
        wrapped, alone, batches = pair(rank)
        way(wrapped, batches[rank])
        way(alone, batches)
        assert_same_gradients(wrapped, alone)
    with pytest.raises(RuntimeError, match="create_graph"):
        wrapped(batches[rank]).sum().backward(create_graph=True)


@check
def a_rank_may_work_alone(rank):
    wrapped, alone, batches = pair(rank)
    if rank == 0:
        with tg.no_grad():
            assert wrapped(batches).equal(alone(batches))
        tg.autograd.grad(wrapped(batches).sum(), wrapped.module.gain)
        module = wrapped.module
        del wrapped
        module(batches).sum().backward()
    dist.barrier()


@check
def thawed_copied_and_16_bit_models_average(rank):
    layer = nn.Linear(1, 1).requires_grad_(False)
    wrapped = DistributedDataParallel(layer)
    layer.bias.requires_grad_()
    for model in (wrapped, copy.deepcopy(wrapped), pickle.loads(pickle.dumps(wrapped)), wrapped):
        (model(tg.ones(1, dtype=model.module.bias.dtype)) * 3 * rank).backward()
        assert (model.module.bias.grad.item(), model.module.weight.grad) == (3, None)
        model.bfloat16().zero_grad()


@check
def buffers_follow_rank_0(rank):
    class Counting(nn.Linear):
        def forward(self, x):
            seen = self.count.item()
            self.count += rank + 1
            return seen, super().forward(x) * self.mask

    for options, expected in [
        ({}, [0, 1]),
        ({"forward_sync_buffers": False}, [0, rank + 1]),
        ({"broadcast_buffers": False}, [rank, 2 * rank + 1]),
    ]:
        module = Counting(1, 1)
        module.register_buffer("count", tg.tensor(rank))
        module.register_buffer("mask", tg.ones(1))
        wrapped = DistributedDataParallel(module, **options)
        seen, results = zip(wrapped(tg.ones(1)), wrapped(tg.ones(1)), strict=True)
        sum(results).backward()
        assert list(seen) == expected
    assert list(wrapped.state_dict()) == [f"module.{key}" for key in module.state_dict()]


@check
def a_loaders_workers_run_beside_the_ranks(rank):
    sampler = tg.utils.data.DistributedSampler(range(6))
    loader = tg.utils.data.DataLoader(range(6), sampler=sampler, num_workers=1)
    assert sum(reduced(batch.item()) for batch in loader) == 15


@check
def the_group_can_start_again(rank):
    dist.destroy_process_group()
    assert not dist.is_initialized()
    dist.init_process_group("gloo", rank=rank, world_size=3)
    assert reduced(1) == 3


if __name__ == "__main__":
    warnings.simplefilter("error")
    dist.init_process_group()
    for each in CHECKS:
        each(dist.get_rank())
        dist.barrier()
        if dist.get_rank() == 0:
            print(each.__name__, flush=True)
