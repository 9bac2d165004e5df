"""Graphs and tapes that exist side by side do not disturb each other."""

from concurrent.futures import ThreadPoolExecutor

import tapegrad as tg


def test_walking_one_graph_keeps_the_others_of_its_leaf():
    x = tg.tensor(3.0, requires_grad=True)
    losses = [x * x, x**3, (x - 3).exp()]
    totals = []
    for index in (1, 0, 2):
        losses[index].backward()
        totals.append(x.grad.item())
    assert totals == [27, 33, 34]


def test_a_graph_from_another_thread_is_not_on_this_tape_and_can_be_extended_here():
    x = tg.tensor([2.0, -1.0], requires_grad=True)
    with tg.Tape() as tape, ThreadPoolExecutor(1) as pool:
        with tg.NoGrad():
            squares = pool.submit(x.square).result()
        loss = squares.sum()
    assert [op.name for op in tape.operations] == ["sum"]
    loss.backward()
    assert x.grad.tolist() == [4, -2]


def test_a_reshaped_leaf_broadcasts_by_its_new_shape_and_sees_writes():
    w = tg.ones(3, requires_grad=True)
    column, row, table = w.reshaped(3, 1), w.reshaped(1, 3), tg.arange(9.0).view(3, 3)
    (column * table).sum().backward()
    assert w.grad.tolist() == [3, 12, 21]
    w.zero_grad()
    assert column.has_grad and column.grad.tolist() == [[0]] * 3
    (row * table).sum().backward()
    assert w.grad.tolist() == [9, 12, 15]
    with tg.NoGrad():
        w[1] = 7
    assert column.tolist() == [[1], [7], [1]] and row.tolist() == [[1, 7, 1]]


def test_a_sigmoid_whose_exponential_overflows_has_no_slope():
    x = tg.tensor([-300.0, -120.0, 120.0, 300.0], requires_grad=True)
    x.sigmoid().sum().backward()
    assert x.grad.tolist() == [0] * 4
