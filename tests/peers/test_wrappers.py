"""A wrapper subclass is shown the same ops, and gives the same values, in tapegrad as in PyTorch."""

import subprocess
import sys

SCRIPT = """
import torch
import torch.nn.functional as F
from torch.utils._pytree import tree_map_only

class Boxed(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, held):
        made = torch.Tensor._make_wrapper_subclass(cls, held.shape, strides=held.stride(), dtype=held.dtype)
        made.held = held
        return made

    @classmethod
    def __torch_dispatch__(cls, func, types, args=(), kwargs=None):
        print(func, end=" ")
        args, kwargs = tree_map_only(Boxed, lambda x: x.held, (args, kwargs or {}))
        return tree_map_only(torch.Tensor, Boxed, func(*args, **kwargs))

for call in '''x + 1; 1 - x; x * x; x / 2; x.div(2, rounding_mode="floor"); x // 2; x % 2
x ** 2; -x; x == 1; x < p
x.add_(p); i & 1; i | i; ~i; x.sum(); x.sum(0); x.mean(1, keepdim=True); x.max(); x.max(1); x.min(p); x.amax(0); x.any()
x.argmax(); x.cumsum(1); x.sort(); x.sort(stable=True, descending=True); x.argsort(); x.topk(1); x.clamp(1, 2)
x[0]; x[:, 1]; x[:]; x[:, 1:]; x[...]; x[None, ..., ::2]; x[i]; x[:, [0, 2]]
x[p > 1]; x[0, i]; p[i]; x[True]; x[-1, -1].item()
x.__setitem__(i, 7.0); x.__setitem__(0, p[1]); x.view(-1); x.reshape(3, 2); x.flatten(); x.T; x.t()
x.transpose(0, 1)
x.flip(0); x.flip([0, 1]); x.expand(2, 2, 3); x.repeat(1, 2); x.unsqueeze(0).squeeze(); x.squeeze(0); x.narrow(1, -2, 1)
x.unbind(); torch.cat([x, p], 1); torch.stack([x, x])
x.clone(); x.detach()
x.long(); x.to(torch.float64); x.t().contiguous()
x.index_select(0, i); p.index_add(0, i, p); p[0].scatter_add(0, i, p[1]); p[0].scatter(0, i, 9.0); p[0].gather(0, i)
x.masked_fill(p > 1, 0); torch.where(p > 1, x, p); x.nonzero(); i.bincount(); x.new_zeros(2); torch.zeros_like(x)
x @ p.T; x @ p[0]; F.linear(p, x); F.linear(p, x, p[0, :2])
F.embedding(i, p); torch.equal(x, p)'''.replace("\\n", "; ").split("; "):
    p = torch.tensor([[3.0, 1, 2], [0, 5, 4]])
    x, i = Boxed(p.clone()), Boxed(torch.tensor([1, 0]))
    print(call, end=": ")
    result = eval(call)
    parts = [*(result if isinstance(result, tuple | list) else [result]), x]
    print([getattr(y, "held", y).tolist() if torch.is_tensor(y) else y for y in parts])
"""


def test_the_ops_and_their_results():
    ours, theirs = (
        subprocess.run(
            [sys.executable, *words, "-c", SCRIPT], stdout=subprocess.PIPE, text=True, check=True
        ).stdout
        for words in (["-m", "tapegrad", "run"], [])
    )
    assert ours.splitlines() == theirs.splitlines()
