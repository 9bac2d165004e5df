import copy
import gc
import threading
import weakref

import pytest

import tapegrad as tg
from tapegrad import autograd
from tapegrad.autograd import forward_ad


def leaf(*values):
    return tg.tensor(values, dtype=tg.float32, requires_grad=True)


def test_copies_share_a_gradient_that_arrives_late_and_keeps_its_buffer():
    w = leaf(1, 2)
    twin = copy.copy(w)
    assert twin.id == w.id != leaf(1, 2).id and not twin.has_grad
    (w * twin).sum().backward()
    address = w.grad.data_ptr()
    twin.zero_grad()
    (3 * twin).sum().backward()
    assert w.grad.tolist() == [3, 3] and w.grad.data_ptr() == address


def test_reshaped_shares_the_gradient_both_ways():
    w = leaf(1, 2, 3, 4)
    with tg.Tape() as tape:
        square = w.reshaped(2, -1)
    assert len(tape) == 0
    (square[1] * square.sum(0)).sum().backward()
    assert square.grad.tolist() == [[3, 4], [7, 10]]
    square.grad[0, 0] = 9
    assert w.grad.tolist() == [9, 4, 7, 10]
    square.grad = None
    assert w.grad is None


def test_reshaped_of_a_result_follows_later_writes():
    w = leaf(1, 2)
    y = w * 1
    column = y.reshaped(2, 1)
    y *= 3
    column.sum().backward()
    assert w.grad.tolist() == [3, 3]


def test_tape_lists_ops_and_edges_and_gives_gradients():
    x, w = tg.ones(1, 2, requires_grad=True), tg.ones(2, 1, requires_grad=True)
    with tg.Tape() as tape:
        h = x @ w
        y = h.relu().sum()
    assert [op.name for op in tape.operations] == ["matmul", "relu", "sum"]
    assert tape.operations[0][:3] == ("matmul", (x.id, w.id), (h.id,)) and tape.edges[0] == (0, 1, h.id)
    assert tape.gradient(y, x).tolist() == [[1, 1]] and x.grad is None and len(tape) == 3
    tape.backward(y)
    assert w.grad.tolist() == [[1], [1]] and len(tape) == 0


def test_scopes_nest_decorate_and_survive_exceptions():
    x = leaf(1)
    with tg.Tape() as outer:
        with tg.Tape() as inner:
            x.exp()
            inner.disable()
            assert not inner.enabled and not x.sin().requires_grad
        with pytest.raises(KeyError), tg.no_grad():
            with tg.enable_grad():
                x.cos()
            raise KeyError
        assert tg.is_recording()
    assert [op.name for op in outer.operations] == ["exp", "cos"] and len(inner) == 1
    for decorator in (
        tg.no_grad,
        tg.NoGrad(),
        tg.inference_mode(),
        tg.inference_mode,
        lambda f: tg.set_grad_enabled(False)(f),
    ):
        assert decorator(tg.is_grad_enabled)() is False and tg.is_grad_enabled()


def test_a_decorated_generator_records_nothing_while_it_runs():
    @tg.no_grad()
    def modes():
        yield (yield tg.is_recording())

    generator = modes()
    assert next(generator) is False and tg.is_recording() and generator.send(5) == 5


def test_threads_have_their_own_mode_and_share_gradients():
    w = tg.ones(50_000, requires_grad=True)

    def work():
        for _ in range(50):
            (w * w).sum().backward()

    with tg.NoGrad():
        workers = [threading.Thread(target=work) for _ in range(4)]
        for worker in workers:
            worker.start()
        for worker in workers:
            worker.join()
    assert w.grad.unique().tolist() == [400]


def test_no_two_gradients_share_a_buffer():
    a, b, seed = leaf(1, 1), leaf(1, 1), tg.ones(2)
    (a + b).backward(seed)
    results = [a.grad, b.grad, seed, *autograd.grad(a + b, [a, b, a], seed)]
    assert len({x.data_ptr() for x in results}) == len(results)


def test_gradients_of_different_layouts_add():
    x = tg.ones(2, 3, requires_grad=True)
    weights = tg.arange(6.0).view(3, 2)
    ((x.T * weights).sum() + x.sum() + (x[:, ::-1] * weights.T).sum() + x[0].sum()).backward()
    assert x.grad.tolist() == [[6, 6, 6], [7, 7, 7]]


def test_a_16_bit_leaf_accumulates_in_float32():
    w = tg.ones(1, dtype=tg.bfloat16, requires_grad=True)
    for _ in range(300):
        w.sum().backward()
    (w * tg.tensor([1e-3])).sum().backward()
    assert w.grad.dtype == tg.float32 and w.grad.item() == pytest.approx(300.001, abs=1e-4)
    assert autograd.grad(w.sum(), w)[0].dtype == tg.bfloat16


def test_a_loop_over_rows_builds_one_gradient():
    x = tg.ones(300, 5000, requires_grad=True)
    total = sum(x[i].sum() + x[[i], :2].sum() + x[:, i].sum() for i in range(len(x)))
    tg._C._reset_peak_memory()
    before = tg._C._memory_in_use()
    total.backward()
    assert tg._C._peak_memory() - before < 1.5 * x.nbytes
    assert x.grad[0, [0, 2, 300]].tolist() == [3, 2, 1]


def test_saved_values_are_freed_and_checked():
    x = leaf(1, 2)
    loss = x.exp().sum()
    loss.backward(retain_graph=True)
    loss.backward()
    with pytest.raises(RuntimeError, match="retain_graph"):
        loss.backward()
    passes_again = (x + 1).sum()
    passes_again.backward()
    passes_again.backward()
    y = x.exp()
    y[:1].add_(1)
    with pytest.raises(RuntimeError, match="exp saved its output, which add_ later changed in place"):
        y.sum().backward()
    y = x * x
    x.data.mul_(2)
    with pytest.raises(RuntimeError, match="mul saved its input, which mul_"):
        y.sum().backward()


def test_only_what_a_rule_needs_is_saved():
    x, constant = leaf(1), tg.ones(1)
    h = x * 1
    y = h * constant
    h += 1
    y.backward()
    assert x.grad.item() == 1


def test_writes_that_would_lose_a_gradient_are_refused():
    x = leaf(1, 2)
    for write in (lambda: x.add_(1), lambda: x[0].zero_(), lambda: x.__setitem__([0], 1)):
        with pytest.raises(RuntimeError, match="leaf"):
            write()
    y = x * 1
    with tg.no_grad():
        part = y[:1]
    with pytest.raises(RuntimeError, match="no_grad"):
        part.mul_(2)
    assert x.tolist() == y.tolist() == [1, 2]


def test_data_and_grad_can_be_assigned():
    x = leaf(1, 2)
    stale, x.grad = x[:1], tg.ones(2)
    x.data = tg.tensor([3.0, 4.0], dtype=tg.float64)
    (x * x).sum().backward()
    assert x.grad.tolist() == [7, 9] and x.grad.dtype == tg.float64 and stale.tolist() == [1]
    x.data = tg.ones(3)
    assert x.grad is None
    with pytest.raises(RuntimeError, match=r"\(2,\)"):
        x.grad = tg.ones(2)


def test_flags_and_detaching():
    x = leaf(1)
    y = x * 2
    assert x.is_leaf and x.grad_fn is None and not y.is_leaf and y.grad_fn.name() == "mul"
    assert not y.detach().requires_grad and y.detach().data_ptr() == y.data_ptr()
    with pytest.raises(RuntimeError, match="leaf"):
        y.requires_grad = False
    with pytest.raises(RuntimeError, match="int64"):
        tg.arange(2).requires_grad_()
    z = y * 1
    assert y.detach_() is y and y.is_leaf
    x.requires_grad_(False)
    z.backward()
    assert x.grad is None


def test_hooks_and_retained_gradients():
    x, seen = leaf(1, 2), []
    y = x * 3
    y.retain_grad()
    y.register_hook(lambda g: g * 2)
    y.register_hook(seen.append)
    handle = x.register_hook(lambda g: g + 1)
    (y.sum() + y[0]).backward(retain_graph=True)
    assert seen[0].tolist() == y.grad.tolist() == [4, 2] and x.grad.tolist() == [13, 7]
    handle.remove()
    assert autograd.grad(y.sum(), x)[0].tolist() == [6, 6]


def test_a_hook_that_refers_to_its_tensor_is_collected():
    for make in (leaf, lambda value: leaf(value) * 2):
        x = make(1)
        x.register_hook(lambda g, x=x: None)
        alive = weakref.ref(x)
        del x
        gc.collect()
        assert alive() is None


def test_grad_runs_only_the_nodes_that_lead_to_its_inputs():
    x, other = leaf(2), leaf(3)
    side = other.exp()
    side.register_hook(lambda g: pytest.fail("this branch leads to no input"))
    y = x * side
    assert autograd.grad(y, x, retain_graph=True)[0] == side
    y.backward(inputs=[x])
    assert x.grad == side and other.grad is None
    with pytest.raises(RuntimeError, match="allow_unused"):
        autograd.grad(x * 2, [x, other])
    assert autograd.grad(x * 2, [x, other], allow_unused=True)[1] is None


def test_grad_by_an_intermediate_and_with_batched_seeds():
    x = leaf(1, 2)
    h = x * x
    by_h, by_x = autograd.grad(h * 3, [h, x], tg.eye(2), is_grads_batched=True)
    assert by_h.tolist() == [[3, 0], [0, 3]] and by_x.tolist() == [[6, 0], [0, 12]]


def test_tangents_add_when_gradients_accumulate():
    x = leaf(2)
    with forward_ad.dual_level():
        dual = forward_ad.make_dual(x, tg.ones(1))
        (dual**3).backward()
        (dual**2).backward()
        assert forward_ad.unpack_dual(x.grad).tangent.item() == 14
    assert forward_ad.unpack_dual(x.grad).tangent is None and x.grad.item() == 16


def test_graphs_free_their_memory():
    def work():
        x = tg.ones(10_000, requires_grad=True)
        x.exp().tanh()
        (x * x).exp().sum().backward(create_graph=True)
        y = x * 2
        y.copy_(y.sin())
        with forward_ad.dual_level():
            forward_ad.make_dual(x, x.detach()).tanh()

    gc.collect()
    before = tg._C._memory_in_use()
    work()
    assert tg._C._memory_in_use() == before


def test_backward_wants_a_scalar_with_a_graph():
    with pytest.raises(RuntimeError, match=r"\(2,\)"):
        (leaf(1, 2) * 2).backward()
    with pytest.raises(RuntimeError, match="requires_grad"):
        tg.ones(1).backward()
    with pytest.raises(RuntimeError, match="does not fit"):
        (leaf(1, 2) * 2).backward(tg.ones(3))


def test_a_change_of_shape_in_place_keeps_views_and_their_base_together():
    w, base = leaf(1, 1), tg.zeros(2, 2)
    row, column = base[0].unsqueeze_(0), base[:, 0]
    base.t_().unsqueeze_(0)
    row += w
    (base.sum() + column.sum()).backward()
    assert w.grad.tolist() == [2, 1] and base.tolist() == [[[1, 0], [1, 0]]]


def test_an_empty_floating_index_is_no_part_of_the_graph():
    assert not tg.ones(3)[leaf()].requires_grad and not tg.ones(3).gather(0, leaf()).requires_grad


def test_a_leaf_that_changed_its_dtype_since_the_forward_pass_is_an_error():
    w = leaf(1)
    y = w * 2
    w.data = w.data.double()
    with pytest.raises(RuntimeError, match="after the forward pass"):
        y.backward()


def test_a_hook_may_give_its_argument_other_data_of_the_same_shape():
    x = tg.randn(64, 64, requires_grad=True)
    y = tg.nn.functional.layer_norm(x, (64,))
    y.register_hook(lambda g: setattr(g, "data", tg.ones(1, 1)))
    with pytest.raises(RuntimeError, match="a hook turned"):
        y.sum().backward()
    x.register_hook(lambda g: setattr(g, "data", g * 2))
    x.sum().backward()
    assert x.grad.unique().tolist() == [2]


def test_a_hook_can_be_removed_after_its_leaf_changed_dtype():
    x = tg.ones(1, requires_grad=True)
    handle = x.register_hook(lambda g: g * 2)
    x.data = x.data.double()
    handle.remove()
    x.backward()
    assert x.grad == 1


def test_a_write_through_a_view_reaches_a_base_that_was_detached_in_place():
    x, state = tg.ones(2, requires_grad=True), tg.zeros(2, 2)
    row = state[0]
    for _ in range(2):
        x.grad = None
        row.copy_(x * 3)
        state.sum().backward()
        state.detach_()
        assert x.grad.tolist() == [3, 3]


def test_a_view_keeps_its_graph_when_its_base_becomes_a_leaf():
    x = tg.ones(2, requires_grad=True)
    base = x * 3
    head = base[:1]
    base.detach_().requires_grad_()
    head.backward()
    assert x.grad.tolist() == [3, 0] and base.grad is None


def test_assigning_the_data_of_an_unpacked_tangent_leaves_the_dual_alone():
    with forward_ad.dual_level():
        dual = forward_ad.make_dual(tg.ones(2, 2), tg.ones(2, 2))
        forward_ad.unpack_dual(dual).tangent.data = tg.ones(1)
        assert forward_ad.unpack_dual(dual @ dual).tangent.tolist() == [[4, 4], [4, 4]]


def test_inference_mode_can_be_asked_for():
    with tg.inference_mode():
        with tg.inference_mode(False):
            assert not tg.is_inference_mode_enabled()
        assert tg.is_inference_mode_enabled()
    assert (
        tg.inference_mode(tg.is_inference_mode_enabled)() and not tg.no_grad(tg.is_inference_mode_enabled)()
    )


def test_scopes_can_be_copied_with_a_module_that_holds_them():
    for scope, records in [(tg.no_grad(), False), (tg.enable_grad(), True), (tg.inference_mode(), False)]:
        with copy.deepcopy(scope):
            assert tg.is_recording() == records


def test_an_augmented_assignment_to_data_keeps_views_and_bases_together():
    weight = tg.ones(4, requires_grad=True)
    square, buffer = weight.reshaped(2, 2), tg.zeros(2, 2)
    row = buffer[0]
    for tensor in (weight, square, buffer, row):
        tensor.data += 1
    row.mul_(square[0])
    buffer.sum().backward()
    assert square.grad.tolist() == [[2, 2], [0, 0]]
