"""An exception, wherever it is raised, leaves the tape and the modes as they were."""

import contextlib

import pytest

import tapegrad as tg
from tapegrad import func
from tapegrad.autograd import forward_ad
from tapegrad.utils.checkpoint import checkpoint


def fail(*_):
    raise KeyError("on purpose")


class FailsForward(tg.autograd.Function):
    forward = staticmethod(fail)


class FailsBackward(tg.autograd.Function):
    forward = staticmethod(lambda ctx, x: x * 2)
    backward = staticmethod(fail)


def in_a_hook(x):
    y = x * 2
    y.register_hook(fail)
    y.sum().backward(create_graph=True)


def in_a_nested_pass(x):
    y = x * 2
    y.register_hook(tg.enable_grad()(lambda _: in_a_hook(x)))
    y.sum().backward()


def in_a_recomputation(x):
    outcomes = iter([tg.exp, fail])
    checkpoint(lambda: next(outcomes)(x), use_reentrant=False).sum().backward()


def in_a_dual_level(x):
    with forward_ad.dual_level():
        in_a_hook(forward_ad.make_dual(x, tg.ones(2)))


def in_a_worker(x):
    tg.nn.functional.embedding(tg.arange(100_000).remainder(2).index_fill(0, tg.tensor([-1]), 9), x[:, None])


FAILURES = {
    "hook": in_a_hook,
    "nested pass": in_a_nested_pass,
    "forward": FailsForward.apply,
    "backward": lambda x: FailsBackward.apply(x).sum().backward(),
    "recomputation": in_a_recomputation,
    "kernel": in_a_worker,
    "transforms": lambda x: func.vmap(func.grad(lambda y: func.jvp(fail, (y,), (y,))))(x),
    "dual level": in_a_dual_level,
    "recording": lambda x: tg.replay(lambda: fail(x * 2))(),
}
SCOPES = [contextlib.nullcontext, tg.Tape, lambda: tg.autocast("cpu"), tg.profile]


@pytest.mark.parametrize("scope", SCOPES)
@pytest.mark.parametrize("place", FAILURES)
def test_everything_works_after_an_exception(threads, place, scope):
    threads(2)
    x = tg.tensor([1.0, 2.0], requires_grad=True)
    with pytest.raises((KeyError, IndexError), match=r"on purpose|index 9"), scope():
        FAILURES[place](x)
    assert tg.is_recording() and not tg.is_autocast_enabled() and x.grad is None
    with tg.Tape() as tape:
        loss = (x * x).sum()
    assert len(tape) == 2
    loss.backward()
    assert x.grad.tolist() == func.grad(lambda y: y @ y)(x).tolist() == [2, 4]
    with forward_ad.dual_level():
        assert forward_ad.unpack_dual(forward_ad.make_dual(x, x.grad) * 2).tangent.tolist() == [4, 8]
    doubled = tg.replay(lambda y: y * 2)
    assert [doubled(tg.ones(100_000)).sum().item() for _ in range(2)] == [200_000] * 2
