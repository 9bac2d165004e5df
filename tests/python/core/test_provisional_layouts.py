"""A convolution's result moves to contiguous memory when something could see its strides, and nothing else may notice."""

import threading

import tapegrad as tg
from tapegrad.testing import assert_close
from tapegrad.utils.checkpoint import checkpoint

conv2d = tg.nn.functional.conv2d


def test_a_checkpoint_may_close_over_a_result_that_is_viewed_later():
    layer, x = tg.nn.Conv2d(8, 8, 1), tg.randn(2, 8, 4, 4)

    def gradient(call):
        skip = layer(x)
        result = call(lambda x: (layer(x) * skip).sin(), x)
        return tg.autograd.grad(result.sum() + skip.flatten(1).sum(), layer.weight)

    assert_close(gradient(checkpoint), gradient(lambda f, x: f(x)))


def test_the_count_of_writes_moves_along():
    y = conv2d(tg.ones(1, 1, 2, 2), tg.ones(8, 1, 1, 1))
    y += 1
    y += 1
    assert y.detach()._version == 2


def test_a_write_survives_another_threads_look_at_the_strides():
    x, weight = tg.randn(4, 8, 96, 96), tg.randn(32, 8, 1, 1)
    expected = conv2d(x, weight).contiguous() + 1
    for _ in range(10):
        y = conv2d(x, weight)
        writer = threading.Thread(target=y.add_, args=(1,))
        writer.start()
        y.stride()
        writer.join()
        assert tg.equal(y, expected)
