"""Right answers for empty operands, overlapping memory, and values that a graph uses many times."""

import numpy as np
import pytest

import tapegrad as tg


@pytest.mark.parametrize("side", [2, 300])
def test_a_product_over_no_terms_leaves_what_is_added_to_it(side):
    bias = tg.full((side, side + 1), 5.0)
    assert tg.equal(tg.addmm(bias, tg.ones(side, 0), tg.ones(0, side + 1)), bias)
    assert tg.equal(tg.nn.functional.linear(tg.ones(side, 0), tg.ones(side + 1, 0), bias[0]), bias)


@pytest.mark.parametrize("take", [tg.as_tensor, tg.from_numpy, tg.tensor])
def test_an_array_with_negative_strides_keeps_its_order(take):
    assert take(np.arange(6.0).reshape(2, 3)[::-1, ::-2]).tolist() == [[5, 3], [2, 0]]


@pytest.mark.parametrize("side", [2, 300])
def test_a_matrix_can_add_its_own_transpose(side):
    array = np.arange(side**2.0).reshape(side, side)
    x = tg.tensor(array)
    x += x.T
    assert np.array_equal(x.numpy(), array + array.T)


def test_a_write_to_a_constants_diagonal_gives_it_a_gradient():
    shift, matrix = tg.tensor(0.25, requires_grad=True), tg.ones(4, 4)
    matrix.view(-1)[::5] += shift
    matrix.square().sum().backward()
    assert shift.grad.item() == 4 * 2 * 1.25


def test_a_write_to_a_part_of_a_saved_result_is_an_error():
    y = tg.zeros(3, requires_grad=True).tanh()
    y[1:].mul_(2)
    with pytest.raises(RuntimeError, match="in place"):
        y.sum().backward()


def test_a_graph_with_countless_paths_is_walked_once():
    y = x = tg.tensor(1.0, requires_grad=True)
    for _ in range(120):
        y = y + y
    y.backward()
    assert x.grad.item() == 2.0**120
