"""Each loop and branch is compared, in every mode, with the same thing written in plain Python."""

import pytest

import tapegrad as tg
from tapegrad import func
from tapegrad.testing import assert_close


def plain_scan(f, init, xs=None, length=None, reverse=False, checkpoint=False):
    count = length if xs is None else len(xs)
    carry, ys = init, [None] * count
    for i in reversed(range(count)) if reverse else range(count):
        carry, ys[i] = f(carry, None if xs is None else xs[i])
    return carry, None if ys[0] is None else tg.stack(ys)


def plain_while(test, body, carried):
    while test(*carried):
        carried = body(*carried)
    return carried


class Plain:
    scan, while_loop = staticmethod(plain_scan), staticmethod(plain_while)
    cond = staticmethod(lambda flag, a, b, operands=(): (a if flag else b)(*operands))


STEPS = tg.linspace(-1, 1, 21, dtype=tg.float64).view(7, 3)


def recurrent(lib, w, **options):
    matrix = tg.outer(w, w.flip(0))

    def cell(h, x):
        h = (matrix.T @ h + x * w.exp()).tanh()
        return h, h.sum() * x

    last, ys = lib.scan(cell, w.sin(), STEPS * w[0], **options)
    return last + (ys * STEPS).sum(0)


def backwards(lib, w):
    return recurrent(lib, w, reverse=True)


def in_blocks(lib, w):
    return recurrent(lib, w, checkpoint=True) + recurrent(lib, w, checkpoint=True, reverse=True).square()


def writing(lib, w):
    def step(carry, _):
        state, i = carry["state"].clone(), carry["i"]
        state[i % 3] = state[(i + 1) % 3].clone().cos() * w[0]
        made = tg.zeros(3, dtype=tg.float64)
        made[1:] = state[:2]
        made += w
        return {"i": i + 1, "state": made.mul_(0.7)}, None

    return lib.scan(step, {"state": w, "i": tg.tensor(0)}, length=6)[0]["state"]


def with_a_clock(lib, w):
    """The clock's slope is infinite at 0, and the norm is beside the point."""

    def step(carry, _):
        x, clock, _ = carry
        return (x.sin() * w + (clock - 2).abs().sqrt(), clock + 1, (0 * x).sqrt()), None

    return lib.scan(step, (w, tg.zeros((), dtype=tg.float64), tg.zeros(3, dtype=tg.float64)), length=5)[0][0]


def hamiltonian(lib, w):
    force = func.grad(lambda q: -(w * q**2).sum() - q.prod().cos())

    def step(carry, _):
        q, p = carry
        p = p + 0.1 * force(q)
        return (q + 0.1 * p, p), q

    return lib.scan(step, (w, w.flip(0)), length=5)[1].sum(0)


def until_large(lib, w):
    x, count = lib.while_loop(
        lambda x, _: x.sum() < 40, lambda x, n: (x * (1.2 + w) + 0.1, n + 1), (w, tg.tensor(0))
    )
    return x.log() * count


def branching(lib, w):
    shifted = w - 0.5
    return lib.cond(
        shifted[0] > 0, lambda y: shifted[0].sqrt() * y, lambda y: (-shifted[0]).log() * y.sin(), (w,)
    )


def nested(lib, w):
    def step(x, row):
        (y,) = lib.while_loop(lambda y: y[0] < 3, lambda y: (y * 1.5 + w,), (x.abs(),))
        y = lib.cond(row[0] > 0, lambda: branching(lib, y.sin().abs()), lambda: y.cos())
        y, _ = lib.scan(lambda z, r: ((z + r * w).tanh(), None), y, row)
        return y, y

    return lib.scan(step, w, STEPS[2:5])[1].sum(0)


def scan_in_while(lib, w):
    body = lambda x: (x + 0.5 + recurrent(lib, x.tanh() * w).abs(),)  # noqa: E731
    return lib.while_loop(lambda x: x[0] < 3, body, (w,))[0]


PROGRAMS = [
    *(recurrent, backwards, in_blocks, writing, with_a_clock, hamiltonian),
    *(until_large, branching, nested, scan_in_while),
]
POINTS = tg.tensor([[0.3, 0.2, 0.9], [0.8, 0.1, 0.4], [0.1, 0.7, 0.6]], dtype=tg.float64)


def by_backward(f, w, orders):
    w = w.clone().requires_grad_()
    result = f(w)
    for _ in range(orders):
        (result,) = tg.autograd.grad(result.sin().sum(), w, create_graph=True)
    return result


def by_dual_numbers(f, w):
    with tg.autograd.forward_ad.dual_level():
        return tg.autograd.forward_ad.unpack_dual(f(tg.autograd.forward_ad.make_dual(w, w.cos()))).tangent


def total(f):
    return lambda w: f(w).sum()


MODES = {
    "value": lambda f, w: f(w),
    "backward": lambda f, w: by_backward(f, w, 1),
    "third order": lambda f, w: by_backward(f, w, 3),
    "dual": by_dual_numbers,
    "jacrev": lambda f, w: func.jacrev(f)(w),
    "jacfwd": lambda f, w: func.jacfwd(f)(w),
    "hessian": lambda f, w: func.hessian(total(f))(w),
    "jacrev of jacfwd": lambda f, w: func.jacrev(func.jacfwd(f))(w),
}


def each(program, mode):
    return tg.stack([MODES[mode](lambda w: program(Plain, w), w) for w in POINTS])


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("program", PROGRAMS)
def test_every_mode(program, mode):
    found = MODES[mode](lambda w: program(tg, w), POINTS[0])
    assert_close(found, MODES[mode](lambda w: program(Plain, w), POINTS[0]))


@pytest.mark.parametrize("mode", ["value", "jacrev", "jacfwd", "hessian"])
@pytest.mark.parametrize("program", PROGRAMS)
def test_vmap_around_a_mode(program, mode):
    assert_close(tg.vmap(lambda w: MODES[mode](lambda w: program(tg, w), w))(POINTS), each(program, mode))


@pytest.mark.parametrize("program", PROGRAMS)
def test_backward_through_vmap(program):
    assert_close(
        by_backward(tg.vmap(lambda w: program(tg, w)), POINTS, 2),
        tg.stack([by_backward(lambda w: program(Plain, w), w, 2) for w in POINTS]),
    )


@pytest.mark.parametrize("program", PROGRAMS)
def test_replay_of_a_gradient(program):
    step = tg.replay(func.jacrev(lambda w: program(tg, w)))
    for _ in range(2):
        assert_close(tg.stack([step(w) for w in POINTS]), each(program, "jacrev"))
    assert step.statistics().replays >= 4


def test_a_shared_weight_gets_no_nan_from_an_untaken_branch():
    weight = tg.tensor(2.0, requires_grad=True)
    x = tg.tensor([4.0, -1.0, 0.0])
    tg.vmap(lambda x: tg.cond(x > 0, lambda: (weight * x).log(), lambda: weight * x))(x).sum().backward()
    assert weight.grad.item() == 0.5 - 1


@pytest.mark.parametrize("is_recorded", [False, True])
def test_a_loop_of_no_steps_gives_zeros_to_what_its_body_uses(is_recorded):
    used, unused, x, y = (tg.full(shape, 2.0, requires_grad=True) for shape in ([], [], [1], [1]))

    def loop(x, y):
        return tg.while_loop(lambda a, b: a + 0 * unused < 0, lambda a, b: (a * used + b, b), (x, y))[0]

    (tg.vmap(loop) if is_recorded else loop)(x, y).sum().backward()
    assert [t.grad.item() for t in (used, x, y)] == [0, 1, 0] and unused.grad is None


def test_a_loop_of_no_steps_does_not_change_python_in_silence():
    weight, steps = tg.tensor(2.0, requires_grad=True), []

    def run():
        return tg.while_loop(lambda x: x < 0, lambda x: steps.append(1) or x * weight, (tg.tensor(1.0),))

    with tg.no_grad():
        assert run() == (1,) and not steps
    with pytest.raises(RuntimeError, match="takes no step"):
        run()


def test_an_untaken_branch_raises_nothing():
    table = tg.tensor([5.0, 6.0])

    def look_up(i):
        return tg.cond(i < 2, lambda: table[i], lambda: tg.tensor(-1.0))

    assert tg.vmap(look_up)(tg.tensor([0, 7, 1])).tolist() == [5, -1, 6]
    assert tg.vmap(look_up)(tg.tensor([7, 8])).tolist() == [-1, -1]
    assert tg.vmap(look_up)(tg.zeros(0, dtype=tg.int64)).shape == (0,)
    replayed = tg.replay(look_up)
    assert [replayed(tg.tensor(i)).item() for i in (9, 0, 7, 1)] == [-1, 5, -1, 6]


def test_detach_and_no_grad_cut_as_usual():
    def program(lib, w):
        def step(x, _):
            with tg.no_grad():
                scale = x.sum() * w
            return x.detach() * w + x.sin() * scale + w.detach(), None

        return lib.scan(step, w, length=4)[0]

    for mode in ("backward", "jacrev", "jacfwd"):
        assert_close(MODES[mode](lambda w: program(tg, w), POINTS[0]), each(program, mode)[0])


def noisy(lib, w):
    def step(x, _):
        x = lib.cond(tg.rand(()) < 0.5, lambda: x * tg.randn(3, dtype=x.dtype), lambda: x + w)
        return tg.nn.functional.dropout(x, 0.2) + w, x

    walk = lib.scan(step, w, length=8)[1].sum(0)
    (walk,) = lib.while_loop(lambda x: tg.rand(()) < 0.8, lambda x: (x * tg.rand(3),), (walk,))
    return walk + tg.rand(3)


def test_random_ops_draw_what_the_python_loop_draws():
    def run(function):
        tg.manual_seed(3)
        return tg.stack([function(w) for w in (*POINTS, *POINTS)])

    def gradient(lib):
        return lambda w: func.grad_and_value(lambda w: noisy(lib, w).sum())(w)[0] + tg.rand(3)

    expected = run(gradient(Plain))
    assert_close(run(gradient(tg)), expected)
    assert_close(run(tg.replay(gradient(tg))), expected)


def test_samples_draw_apart_or_alike_as_vmap_says():
    def walk(x):
        return tg.scan(lambda x, _: (x, tg.rand(())), x, length=5)[1] + x

    assert tg.vmap(walk, randomness="different")(tg.zeros(4)).unique().numel() == 20
    assert tg.vmap(walk, randomness="same")(tg.zeros(4)).unique().numel() == 5
    with pytest.raises(RuntimeError, match="randomness"):
        tg.vmap(walk)(tg.zeros(4))


def test_a_checkpoint_draws_the_same_again():
    def run(call):
        tg.manual_seed(0)
        return by_backward(lambda w: call(lambda w: noisy(tg, w), w), POINTS[0], 1), tg.rand(2)

    assert_close(run(tg.utils.checkpoint.checkpoint), run(lambda f, w: f(w)))
