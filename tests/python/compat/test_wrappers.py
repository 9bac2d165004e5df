"""Tensors that have no elements, and compute through `__torch_dispatch__`."""

import textwrap

BOXED = """
import copy, io, pickle
import pytest, torch
from torch.utils._pytree import tree_map_only

aten, seen = torch.ops.aten, []

class Boxed(torch.Tensor):
    label = None
    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, held, **options):
        made = torch.Tensor._make_wrapper_subclass(cls, held.shape, strides=held.stride(), dtype=held.dtype, **options)
        made.held = held
        return made

    @classmethod
    def __torch_dispatch__(cls, func, types, args=(), kwargs=None):
        seen.append(func)
        args, kwargs = tree_map_only(Boxed, lambda x: x.held, (args, kwargs or {}))
        result = func(*args, **kwargs)
        return -result if func is aten.mm.default else result

plain = torch.arange(6.0).view(2, 3)
x = Boxed(plain)
"""


def test_calls_reach_the_handler_as_built_in_ops(passes):
    script = """
    assert (x.shape, x.stride(), x.dtype, x.device.type, x.is_meta, len(x)) == ((2, 3), (3, 1), plain.dtype, "cpu", False, 2)
    assert x.float() is x and x.contiguous() is x and not seen
    assert x[1, ::2].tolist() == [3, 5] and seen == [aten.select.int]
    assert torch.equal(x @ plain.T, -(plain @ plain.T)), "a product has the meaning that the class gives to mm"
    assert torch.equal(torch.nn.functional.linear(plain, x), torch.nn.functional.linear(plain, plain))
    assert x.add_(1) is x and plain[0, 0] == 1
    x[plain > 5] = 0
    assert plain[1].tolist() == [4, 5, 0]
    with pytest.raises(NotImplementedError, match="einsum.*Boxed.__torch_dispatch__"):
        torch.einsum("ij,kj", x, plain)
    with pytest.raises(NotImplementedError, match="cannot require a gradient"):
        Boxed(plain, requires_grad=True)
    """
    passes(BOXED + textwrap.dedent(script))


def test_a_wrapper_indexes_a_graph_and_is_copied_and_stored(passes):
    script = """
    class Gather(torch.autograd.Function):
        @staticmethod
        def forward(ctx, table, index):
            ctx.save_for_backward(index)
            return table[index]

        @staticmethod
        def backward(ctx, seed):
            return torch.zeros(3).index_add(0, ctx.saved_tensors[0], seed), None

    table, index = torch.ones(3, requires_grad=True), Boxed(torch.tensor([2, 2, 0]))
    (table[index] + Gather.apply(table, index)).sum().backward()
    assert table.grad.tolist() == [2, 0, 4]

    x.label, file = "kept", io.BytesIO()
    torch.save(x, file)
    with torch.serialization.safe_globals([Boxed]):
        loaded = torch.load(io.BytesIO(file.getvalue()))
    for twin in (copy.copy(x), copy.deepcopy(x), pickle.loads(pickle.dumps(x)), loaded):
        assert type(twin) is Boxed and twin.label == "kept" and twin.is_cpu and torch.equal(twin, plain)
    """
    passes(BOXED + textwrap.dedent(script))
