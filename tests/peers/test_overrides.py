"""`__torch_function__` is given the same functions as in PyTorch, and the results have the same classes."""

import pytest
import torch

import tapegrad as tg

EXPRESSIONS = [
    "x + 1",
    "1 + x",
    "p + x",
    "x - 1",
    "1 - x",
    "2 * x",
    "x / 2",
    "x // 2",
    "2 // x",
    "x % 2",
    "2 % x",
    "x ** 2",
    "2 ** x",
    "x @ p",
    "-x",
    "abs(x)",
    "~n",
    "n & n",
    "1 & n",
    "n | 1",
    "1 | n",
    "n ^ 1",
    "1 ^ n",
    "n << 1",
    "1 << n",
    "n >> 1",
    "1 >> n",
    "x == 1",
    "x != 1",
    "x < 1",
    "1 <= x",
    "x.__iadd__(1)",
    "p.__imul__(x)",
    "x.__itruediv__(1)",
    "x.__ifloordiv__(1)",
    "x.__imod__(3)",
    "x.__ipow__(1)",
    "n.__iand__(1)",
    "n.__ilshift__(1)",
    "x[0]",
    "p[:, n]",
    "p.__setitem__(0, x[0])",
    "len(x)",
    "float(x.sum())",
    "1 in x",
    "x.shape",
    "x.T",
    "x.data",
    "x.grad",
    "x.max(0)[1]",
    "x.split(1)[0]",
    "x.new_zeros(2)",
    "p.type_as(x)",
    "x.detach()",
    "lib.zeros_like(x)",
    "lib.cat([p, x])",
    "lib.add(p, p, out=x)",
    "lib.as_tensor(x)",
    "lib.Tensor(x)",
    "lib.linalg.det(x)",
    "lib.nn.functional.softmax(x, 0)",
    "lib.nn.functional.mse_loss(p, x)",
    "lib.nn.Linear(2, 2)(x)",
    "lib.nn.init.uniform_(x)",
]


def observed(lib, code):
    calls = []

    class Logged(lib.Tensor):
        @classmethod
        def __torch_function__(cls, func, types, args=(), kwargs=None):
            calls.append(lib.overrides.resolve_name(func))
            return super().__torch_function__(func, types, args, kwargs)

    x, n = lib.eye(2).add(1).as_subclass(Logged), lib.ones(2, dtype=lib.int64).as_subclass(Logged)
    result = eval(code, {"lib": lib, "x": x, "n": n, "p": lib.ones(2, 2)})
    return calls, isinstance(result, Logged)


@pytest.mark.parametrize("code", EXPRESSIONS)
def test_a_handler_sees_the_same_calls(code):
    assert observed(tg, code) == observed(torch, code)
