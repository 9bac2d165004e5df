"""Random models that look at their sizes. At each size the file must give what the model gives, or fail."""

import io
import math
import random

import numpy as np
import pytest

import tapegrad as tg
from onnx_runs import session_of
from tapegrad.onnx import Dim, OnnxExporterError, export

# In these, {n} is a size or a formula of one, {k} a small number, and {c} a condition.
READS = """
    len(x); x.shape[1]; x.size(1); x.size()[0]; tg.numel(x); x.nbytes // 8; x.shape.numel(); x.stride(0); x[0].numel();
    len(x[0, ::{k}]); x[:, {k}:].shape[1]; x[:, :9 * {k}].size(1); len(x.flatten(0, 1)); tg.cat([x, x], 1).shape[1];
    x[:, : x.size(1) - 9 * {k}].size(1); x[:, : x.size(1) % 29 * {k}].size(1);
    x[0].unfold(0, 1, {k}).shape[0]; x[:, 1:].storage_offset() + x.shape[1]
"""
FORMULAS = """
    {n} + {k}; {n} * {k}; {n} // {k}; {n} % (9 * {k}); 0.5 * {n}; {n} / {k}; {n} * {n}; {n} - {n}; min({n}, 9 * {k});
    max({n}, {k}); abs({n} - 9 * {k}); math.ceil({n} / {k}); round({n} / {k}); -{n}; {n} % 37 // 36; divmod({n}, {k})[1]
"""
ESCAPES = """
    int({n}); float({n}); len(range(int({n}))); int(format({n}, ".0f")); np.float64({n}); tg.tensor({n}).item();
    len(x.unbind(1)); tg.ones_like(x).sum().item(); {{3 * {k}: 0}}.get({n}, 1); len(x[0].chunk({k}));
    int(x.transpose(0, 1).is_contiguous()); x[:, {k}:].squeeze().ndim
"""
RESULTS = """
    -x if {c} else x; x * (2 if {c} else 3); x[..., 0] if {c} else x[..., 1]; x + ({c}); x * ({n});
    x * ({n} if {c} else {k}); x.flip(1) if {c} else x.flip(0); x if {c} else x.contiguous(); x if {c} else x;
    x[:, : round({n})].sum(1); x[:, {k} :: {k}].sum(1) * ({n}); x[:, -{k} :].mean(1) + ({c});
    x[:, : -1 : 3 * {k}].sum(1); x.roll(round({n}), 1); x.chunk(2 + {k} % 2, 1)[-1].mean(1);
    x.tensor_split(3, 1)[{k} % 3].mean(1); tg.nn.functional.max_pool1d(x.mT, {k}, {k}, ceil_mode=True).mean(2)
"""
BATCHES, LENGTHS = (1, 2, 3, 5, 8), (*range(1, 41), 63, 64, 73, 100, 110, 150)


class Writer(random.Random):
    def one_of(self, templates, depth):
        template = self.choice(templates.split(";")).strip()
        parts = {
            "n": lambda: self.number(depth - 1),
            "k": lambda: str(self.randint(2, 9)),
            "c": self.condition,
        }
        for name, make in parts.items():
            while f"{{{name}}}" in template:
                template = template.replace(f"{{{name}}}", f"({make()})", 1)
        return template.replace("{{", "{").replace("}}", "}")

    def number(self, depth):
        chance = self.random() if depth > 0 else 1
        return self.one_of(ESCAPES if chance < 0.12 else FORMULAS if chance < 0.6 else READS, depth)

    def condition(self):
        """One that holds at a size that the test tries, and perhaps at no other."""
        names = {"x": tg.ones(self.choice(BATCHES), self.choice((1, *LENGTHS[::3])), 2), **NAMES}
        numbers = [self.number(2) for _ in range(self.randint(1, 2))]
        return " and ".join(f"{n} {self.choice(['==', '==', '>='])} {eval(n, names)}" for n in numbers)


NAMES = {"tg": tg, "np": np, "math": math}


def outcomes(seed):
    """The share of the sizes at which the file of a random model ran, or None if it was refused."""
    writer = Writer(seed)
    source = writer.one_of(RESULTS, 3)
    model = forward = eval(f"lambda x: {source}", NAMES)
    if writer.random() < 0.3:
        model = tg.func.grad(lambda x: (forward(x * 2) * 1e-3).sum().square())
    dims = writer.choice(
        [
            ("b", "n"),
            (Dim("b", max=8), Dim("n", min=writer.choice((1, 10)), max=2000)),
            (Dim("b", max=3), Dim("n", max=30)),
        ]
    )
    example = tg.randn(writer.randint(1, 3), writer.randint(10, 20), 2)
    try:
        export(model, example, file := io.BytesIO(), dynamic_shapes=[(*dims, None)])
    except OnnxExporterError:
        return None
    session, agreed = session_of(file), []
    for x in (tg.rand(batch, length, 2) for batch in BATCHES for length in LENGTHS):
        try:
            (result,) = session.run(None, {session.get_inputs()[0].name: x.numpy()})
        except Exception:
            agreed.append(False)
            continue
        expected, place = model(x).numpy(), f"{source} at {x.shape}"
        assert (result.shape, result.dtype) == (expected.shape, expected.dtype), place
        np.testing.assert_allclose(result, expected, 1e-3, 1e-7, err_msg=place)
        agreed.append(True)
    return sum(agreed) / len(agreed)


@pytest.mark.parametrize("first", range(0, 120, 40))
def test_a_file_is_right_or_fails(first):
    shares = [outcomes(seed) for seed in range(first, first + 40)]
    assert None in shares and sum(filter(None, shares)) > 2
