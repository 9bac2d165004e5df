"""Random programs with views, writes and gradients must do the same, bit for bit, called and replayed."""

import random

import numpy as np
import pytest

import tapegrad as tg

DTYPES = [tg.float32, tg.float32, tg.float32, tg.float64, tg.bfloat16, tg.int64]

VIEWS = [
    lambda x, r: x.transpose(0, -1),
    lambda x, r: x.reshape(-1),
    lambda x, r: x.reshape(x.shape[::-1]),
    lambda x, r: x[r.randrange(len(x))],
    lambda x, r: x[..., 1:],
    lambda x, r: x[..., :-1],
    lambda x, r: x[::2],
    lambda x, r: x[..., r.randrange(x.shape[-1]), None],
    lambda x, r: x[:1].expand(x.shape),
    lambda x, r: x.diagonal(),
    lambda x, r: x.detach(),
]
UNARY = [
    lambda x, r: x.tanh(),
    lambda x, r: (x * r.choice([0.5, 2, -1]) + 1).sin(),
    lambda x, r: x.relu() ** r.choice([2, 3, 1.5]),
    lambda x, r: x.clamp(-1, 1),
    lambda x, r: x.clone(),
    lambda x, r: x.to(r.choice(DTYPES)),
    lambda x, r: x.sum(r.randrange(x.ndim), keepdim=r.random() < 0.5),
    lambda x, r: x - x.mean(),
    lambda x, r: x.softmax(-1),
    lambda x, r: x.cumsum(0),
    lambda x, r: x.flip(0),
    lambda x, r: x.sort(-1).values,
    lambda x, r: x[tg.randint(len(x), (len(x),))],
    lambda x, r: x + tg.randn(x.shape),
    lambda x, r: tg.nn.functional.dropout(x, 0.3),
    lambda x, r: tg.zeros_like(x),
    lambda x, r: tg.tensor([1.0, r.random()]).repeat(x.numel())[: x.numel()].view(x.shape),
    lambda x, r: (x @ x.mT @ x).tanh(),
]
BINARY = [
    lambda x, y: x + y,
    lambda x, y: x * y,
    lambda x, y: x - y * 0.5,
    lambda x, y: x / (y.abs() + 1),
    lambda x, y: tg.where(x > y, x, y * 2),
    lambda x, y: tg.maximum(x, y),
    lambda x, y: tg.cat([x, y])[1 : len(x) + 1],
]
WRITES = [
    lambda x, y: x.add_(y),
    lambda x, y: x.mul_(y.tanh()),
    lambda x, y: x.copy_(y),
    lambda x, y: x.tanh_(),
    lambda x, y: x.zero_(),
    lambda x, y: x.fill_(1),
    lambda x, y: x.masked_fill_(y > 0, 2),
    lambda x, y: x.__setitem__(0, y[-1]),
    lambda x, y: x[1:].copy_(x[:-1]),
    lambda x, y: x[:-1].add_(x[1:]),
    lambda x, y: x.index_add_(0, tg.randint(len(x), (len(x),)), y),
    lambda x, y: x.uniform_(),
]


class World:
    """The tensors that a program reaches by closure, and the ones that it is given."""

    def __init__(self, seed, side):
        self.rng, self.side = np.random.default_rng(seed), side
        self.weights = [self.draw(side, side).requires_grad_(), self.draw(side).requires_grad_()]
        self.state = [self.draw(side, side), self.draw(side, side).double(), self.draw()]
        self.state.append(self.state[0][1:])
        self.data = self.draw(4 * side, side)

    def draw(self, *shape):
        return tg.tensor(self.rng.standard_normal(shape), dtype=tg.float32)

    def arguments(self, call):
        """Fresh tensors, slices that move and sometimes overlap, and at last the closure's own."""
        side = self.side
        if call < 3:
            return self.draw(side, side), self.draw(side, side)
        if call < 6:
            return self.data[call - 3 :][:side], self.data[[2 * side + 1, 2 * side, 3][call - 3] :][:side]
        return [(self.state[0], self.draw(side, side)), (self.data[:side],) * 2][call % 2]

    def everything(self):
        return [*self.weights, *(w.grad for w in self.weights), *self.state, self.data, tg.get_rng_state()]


def act(pool, world, r):
    x = r.choice(pool[-4:] if r.random() < 0.5 else pool)
    y = r.choice([other for other in pool if other.shape in (x.shape, x.shape[1:], ())])
    kind = r.random()
    if kind < 0.2:
        return r.choice(VIEWS)(x, r)
    if kind < 0.45:
        return r.choice(UNARY)(x, r)
    if kind < 0.7:
        return r.choice(BINARY)(x, y)
    if kind < 0.9:
        outside = {tg._C._storage_id(tensor) for tensor in pool[:8]}
        with tg.set_grad_enabled(tg._C._storage_id(x) not in outside):
            r.choice(WRITES)(x, y)
    elif kind < 0.95:
        x.sum().backward(retain_graph=True)
    elif kind < 0.98:
        return tg.autograd.grad(x.square().sum(), r.choice(world.weights), create_graph=True)[0]
    else:
        r.choice(world.weights).grad = None
    return None


def program(world, seeds):
    def step(a, b):
        pool = [a, b, *world.weights, *world.state]
        for seed in seeds:
            made = act(pool, world, random.Random(seed))
            if made is not None and made.numel() > 0:
                pool.append(made)
        return [tensor.detach() for tensor in pool[-2:] + pool[8::7]]

    return step


def history(seed, side, seeds, wrap, calls=8):
    tg.manual_seed(seed)
    world = World(seed, side)
    step, kept, seen = wrap(program(world, seeds)), [], []
    for call in range(calls):
        arguments = world.arguments(call)
        kept += step(*arguments)
        tensors = [*kept, *arguments, *world.everything()]
        seen.append(
            [t if t is None else (t.dtype, t.stride(), t.detach().double().numpy().copy()) for t in tensors]
        )
    return seen, step


def valid_actions(seed):
    """Actions that raise no error in any of the calls."""
    seeds = []
    for candidate in range(1000 * seed, 1000 * seed + 24):
        world = World(seed, 4)
        step = program(world, [*seeds, candidate])
        try:
            for call in (0, 5, 6, 7):
                step(*world.arguments(call))
        except (RuntimeError, IndexError, ValueError, TypeError):
            continue
        seeds.append(candidate)
    return seeds


def check(seed, side):
    seeds = valid_actions(seed)
    try:
        expected, _ = history(seed, side, seeds, lambda step: step)
    except (RuntimeError, IndexError):  # its choices were other ones at this size
        side = 4
        expected, _ = history(seed, side, seeds, lambda step: step)
    # Its choices come from seeded generators, of which replay knows nothing.
    found, step = history(seed, side, seeds, lambda step: tg.replay(step, frozen=True))
    for call, (ours, theirs) in enumerate(zip(found, expected, strict=True)):
        for a, b in zip(ours, theirs, strict=True):
            assert (a and a[:2]) == (b and b[:2]), (seed, call)
            assert a is None or np.array_equal(a[2], b[2], equal_nan=True), (seed, call)
    return step.statistics().replays


@pytest.mark.parametrize(("side", "seeds"), [(4, range(60)), (37, range(60, 80)), (200, range(80, 84))])
def test_random_programs_replay_as_they_run(side, seeds):
    assert sum(check(seed, side) for seed in seeds) >= 2.5 * len(seeds)
