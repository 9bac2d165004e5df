"""What reads gradients once they have arrived."""

import weakref

import pytest

import tapegrad as tg
from tapegrad import nn


def test_a_hook_sees_the_accumulated_gradient_once_in_each_pass():
    x, seen = tg.ones(1, requires_grad=True), []
    handle = x.register_post_accumulate_grad_hook(lambda leaf: seen.append(leaf.grad.item()))
    for _ in range(2):
        (x * 2 + x).backward()
    tg.autograd.grad(x * 2, x)
    handle.remove()
    (x * 2).backward()
    assert seen == [3, 6]
    x.register_post_accumulate_grad_hook(lambda leaf: leaf)
    with pytest.raises(RuntimeError, match="must return None"):
        (x * 2).backward()
    with pytest.raises(RuntimeError, match="needs a leaf"):
        (x * 2).register_post_accumulate_grad_hook(print)


def test_a_hook_can_step_its_parameter_and_does_not_keep_it_alive():
    def step(parameter):
        parameter.sub_(parameter.grad)
        parameter.grad = None

    x = nn.Parameter(tg.full((1,), 3.0))
    x.register_post_accumulate_grad_hook(step)
    (x * x).backward()
    assert x.item() == -3 and x.grad is None
    x = weakref.ref(x)
    assert x() is None


def test_clipping_in_two_steps():
    x = tg.zeros(2, requires_grad=True)
    x.grad = tg.tensor([3.0, 4.0])
    assert nn.utils.get_total_norm([x.grad, x.grad], "inf") == 4 and nn.utils.get_total_norm([]) == 0
    nn.utils.clip_grads_with_norm_(x, 1, nn.utils.get_total_norm(x.grad))
    assert x.grad.tolist() == pytest.approx([0.6, 0.8])
    with pytest.raises(RuntimeError, match=r"get_total_norm.* inf"):
        nn.utils.get_total_norm(x.grad / 0, error_if_nonfinite=True)
