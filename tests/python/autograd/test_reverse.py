"""The arguments of `backward` and `grad`."""

import pytest

import tapegrad as tg
from tapegrad import autograd


def test_inputs_may_be_a_dict():
    x, y = tg.tensor(2.0, requires_grad=True), tg.tensor(3.0, requires_grad=True)
    assert autograd.grad(x * y, {"x": x, "y": y}) == {"x": 3, "y": 2}
    autograd.backward(x * y, inputs={"x": x})
    assert x.grad == 3 and y.grad is None


def test_zeros_for_an_unused_input_can_be_differentiated_again():
    x, unused = tg.tensor(2.0, requires_grad=True), tg.tensor(3.0, requires_grad=True)
    (slope,) = autograd.grad(x * x, unused, create_graph=True, materialize_grads=True)
    assert autograd.grad(slope, x, materialize_grads=True) == (0,)


def test_errors_name_the_function_that_was_called():
    x = tg.ones(2, requires_grad=True)
    with pytest.raises(TypeError, match=r"^grad: inputs must hold tensors, not tuple"):
        autograd.grad(x.sum(), [("x", x)])
    with pytest.raises(TypeError, match=r"^backward: grad_tensors must be a tensor or several, not float"):
        autograd.backward(x.sum(), 1.0)
    with pytest.raises(RuntimeError, match=r"^hvp: the function must return a tensor of one element"):
        autograd.functional.hvp(tg.sin, x, x)


def test_anomalies_are_detected_inside_a_decorated_generator_alone():
    steps = autograd.detect_anomaly()(lambda: (yield autograd.is_anomaly_enabled()))()
    assert next(steps) and not autograd.is_anomaly_enabled()
