"""Hooks on nodes, and on what nodes save."""

import gc
import weakref

import pytest

import tapegrad as tg
from tapegrad.autograd import graph
from tapegrad.testing import assert_close
from tapegrad.utils.checkpoint import checkpoint


def leaf(*values):
    return tg.tensor(values, dtype=tg.float64, requires_grad=True)


def listed(gradients):
    return [None if gradient is None else gradient.tolist() for gradient in gradients]


def test_saved_tensors_are_packed_and_their_memory_freed():
    x, kept = leaf(1.0, 2.0), []

    def pack(tensor):
        kept.append(weakref.ref(tensor))
        return tensor.tolist()

    hooks = graph.saved_tensors_hooks(pack, lambda numbers: tg.tensor(numbers, dtype=tg.float64))
    with hooks:
        y = (x * 2).sin().sum()
    assert [reference() for reference in kept] == [None]
    assert_close(tg.autograd.grad(y, x)[0], 2 * (2 * x).cos())
    with hooks:
        assert tg.autograd.gradgradcheck(lambda x: (x * x).exp(), x)


def test_hooks_serve_functions_and_nest_with_checkpoints():
    class Square(tg.autograd.Function):
        forward = staticmethod(lambda ctx, x: (ctx.save_for_backward(x), x * x)[1])
        backward = staticmethod(lambda ctx, g: 2 * g * ctx.saved_tensors[0])

    def inner(x):
        with graph.saved_tensors_hooks(tg.clone, tg.clone):
            x = x.exp()
        return x.sin()

    x, packed = leaf(0.5, 1.0), []
    with graph.saved_tensors_hooks(lambda t: packed.append(t.clone()) or len(packed) - 1, packed.__getitem__):
        y = checkpoint(inner, Square.apply(x))
    assert len(packed) == 2
    assert_close(tg.autograd.grad(y.sum(), x), tg.autograd.grad((x * x).exp().sin().sum(), x))


@pytest.mark.parametrize(
    "hooks",
    [graph.save_on_cpu(), graph.saved_tensors_hooks(tg.detach, tg.detach)],
    ids=["itself", "detached"],
)
def test_hooks_that_keep_the_tensor_hide_no_write(hooks):
    x = leaf(1.0) + 1
    with hooks:
        y = x.sin()
    x += 1
    with pytest.raises(RuntimeError, match="changed in place"):
        y.backward()


@pytest.mark.parametrize(
    ("unpack", "text"),
    [(str, "must return a tensor"), (tg.sum, "unpack hook gave"), (tg.Var.float, "unpack hook gave")],
)
def test_an_unpacked_tensor_must_be_like_the_saved_one(unpack, text):
    with graph.saved_tensors_hooks(tg.clone, unpack):
        y = leaf(1.0, 2.0).sin().sum()
    with pytest.raises((TypeError, RuntimeError), match=text):
        y.backward()


def test_a_scope_cannot_end_inside_a_checkpoint_that_began_after_it():
    hooks, x = graph.save_on_cpu(), leaf(1.0)
    with hooks, pytest.raises(RuntimeError, match="reverse of the order"):
        checkpoint(lambda x: hooks.__exit__(), x)


def test_a_nodes_hooks_see_and_replace_gradients():
    x, w, seen = leaf(1.0, 2.0), leaf(3.0), []
    y = x * w
    handle = y.grad_fn.register_prehook(lambda outputs: (outputs[0] * 10,))
    y.grad_fn.register_hook(lambda inputs, outputs: seen.append((listed(inputs), listed(outputs))))
    y.grad_fn.register_hook(lambda inputs, outputs: (inputs[0] + 1, None))
    y.sum().backward(retain_graph=True)
    assert seen == [([[30, 30], [30]], [[10, 10]])] and x.grad.tolist() == [31, 31] and w.grad is None
    handle.remove()
    assert tg.autograd.grad(y.sum(), x)[0].tolist() == [4, 4] and seen[1] == ([[3, 3], None], [[1, 1]])


def test_the_hook_of_an_index_sees_a_whole_gradient():
    x, seen = leaf(1.0, 2.0), []
    y = x[1]
    y.grad_fn.register_hook(lambda inputs, outputs: seen.extend(listed(inputs)))
    y.backward()
    assert seen == [[0, 1]] == [x.grad.tolist()]


@pytest.mark.parametrize("result", [(), 3, (3,), (tg.ones(5),), (None, None)])
def test_a_hooks_result_is_checked(result):
    y = leaf(1.0, 2.0).sin()
    y.grad_fn.register_prehook(lambda _: result)
    with pytest.raises((TypeError, RuntimeError), match="hook"):
        y.sum().backward()


def test_a_leafs_node_has_its_variable_and_hooks():
    x, seen = tg.nn.Parameter(tg.ones(1)), []
    node = x.sin().grad_fn.next_functions[0][0]
    assert node.variable is x and isinstance(node, graph.Node) and graph.get_gradient_edge(x) == (node, 0)
    node.register_prehook(lambda outputs: (outputs[0] * 2,))
    node.register_hook(lambda inputs, outputs: seen.append((inputs, x.grad.item())))
    x.sum().backward()
    x.sum().backward()
    assert seen == [((), 2), ((), 4)]
    assert not hasattr(leaf(1.0).sin().grad_fn.next_functions[0][0], "variable")


def test_a_hook_that_refers_to_its_result_is_collected():
    def make():
        y = leaf(1.0).sin()
        y.grad_fn.register_hook(lambda *_: print(y))
        return weakref.ref(y)

    reference = make()
    gc.collect()
    assert reference() is None


def test_a_hook_on_several_tensors_runs_once_a_pass():
    a, b, unused, seen, first = leaf(1.0), leaf(2.0), leaf(3.0), [], []
    with graph.register_multi_grad_hook([a, b, unused], lambda gradients: seen.append(listed(gradients))):
        graph.register_multi_grad_hook([a, b], first.append, mode="any")
        (a * b).backward()
        tg.autograd.grad(a * b, a)
    (a * b).backward()
    assert seen == [[[2], [1], None], [[2], None, None]] and len(first) == 3


def test_increment_version_makes_a_stale_value_an_error():
    x = leaf(1.0)
    y = x.sin()
    graph.increment_version(x)
    with pytest.raises(RuntimeError, match="increment_version"):
        y.backward()


def test_a_scope_lets_saved_tensors_change():
    x = leaf(1, 2)
    with graph.allow_mutation_on_saved_tensors():
        y = x.clone()
        loss = y.square().sum()
        y.mul_(10)
        loss.backward()
    assert x.grad.tolist() == [2, 4]


def test_a_scope_forbids_hooks_inside_and_around_it():
    for outer, inner in [
        (graph.disable_saved_tensors_hooks("no"), graph.save_on_cpu()),
        (graph.save_on_cpu(), graph.disable_saved_tensors_hooks("no")),
    ]:
        with outer, pytest.raises(RuntimeError, match=r"^no$"):
            inner.__enter__()
