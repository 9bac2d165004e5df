"""What programs do to modules and tensors behind their backs, and rarer names. It passes under PyTorch too."""

import copy
import itertools
from collections import namedtuple

import torch
from torch import nn
from torch.nn import functional as F
from torch.nn.utils.stateless import functional_call
from torch.utils import _pytree
from torch.utils._foreach_utils import _group_tensors_by_device_and_dtype

x = torch.arange(16.0).view(1, 1, 4, 4)
assert (x.type(), str(x.dtype), str(x.shape[:1])) == ("torch.FloatTensor", "torch.float32", "torch.Size([1])")
assert torch.zeros_like(x, layout=x.layout, pin_memory=False).type(x.long().type()).dtype == torch.int64
assert torch.max_pool2d(torch.conv2d(x, torch.ones(1, 1, 3, 3), None, 1, 0), 2).item() == 90
assert torch.equal(torch.layer_norm(x, (4,)), F.layer_norm(x, (4,)))
assert torch.equal(torch.group_norm(x, 1), F.group_norm(x, 1))
assert torch.equal(torch.dropout(x, 0.5, False), x) and torch.constant_pad_nd(x, (1, 0), 7)[0, 0, 0, 0] == 7
upper = torch.tensor([[2.0, 1], [0, 1]])
assert torch.allclose(torch.triangular_solve(upper.T, upper, transpose=True)[0], torch.eye(2))
assert torch.allclose(torch.matmul(*torch.qr(upper)), upper)
written = x - 8
assert torch.relu_(written) is written and torch.clamp_(written, max=2).unique().tolist() == [0, 1, 2]


class Wrapper(nn.Module):
    def __init__(self):
        super().__init__()
        self.inner = nn.Linear(4, 2)

    def __getattr__(self, name):
        try:
            return super().__getattr__(name)
        except AttributeError:
            return getattr(self.inner, name)


layer, wrapper = copy.deepcopy(nn.Linear(4, 2)), Wrapper()
assert wrapper.__getattr__("inner") is wrapper.inner and wrapper.in_features == 4
assert layer.__getattr__("bias") is layer.bias and not hasattr(layer, "absent")
assert functional_call(layer, {"weight": torch.zeros(2, 4), "bias": torch.ones(2)}, x).eq(1).all()

Pair = namedtuple("Pair", "first second")
tree = {"a": [1, Pair(2, None)], "b": (x,)}
leaves, structure = _pytree.tree_flatten(tree)
assert leaves[:3] == [1, 2, None] and _pytree.tree_unflatten(range(4), structure)["a"] == [0, Pair(1, 2)]
assert _pytree.tree_map(max, [1, (5,)], [2, (3,)]) == [2, (5,)]
assert _pytree.tree_map_only(torch.Tensor, len, tree)["b"] == (1,)

groups = _group_tensors_by_device_and_dtype([[x, x.double(), x], []], with_indices=True)
(floats, nothing), positions = groups[x.device, x.dtype]
assert (len(groups), len(floats), nothing, positions) == (2, 2, [], [0, 2])

edges = list(itertools.pairwise([0, 1, 2, 1, 2]))
weights = torch.arange(1.0, 5).requires_grad_()
graph = torch.sparse_coo_tensor(list(zip(*edges, strict=True)), weights, (3, 3))
assert graph.to_dense().tolist() == [[0, 1, 0], [0, 0, 6], [0, 3, 0]]
features = torch.arange(3.0)[:, None]
torch.sparse.mm(graph, features).sum().backward()
assert weights.grad.tolist() == [1, 2, 1, 2] and torch.equal(
    torch.spmm(torch.eye(3).to_sparse(), features), features
)
print("passed")
