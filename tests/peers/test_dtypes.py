"""The dtypes for storage convert to the same bits as PyTorch's, and pass between the two libraries."""

import io

import numpy as np
import pytest
import torch

import tapegrad as tg

pytestmark = pytest.mark.filterwarnings("ignore:ComplexHalf support is experimental")

FLOAT8 = ["float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2", "float8_e5m2fnuz", "float8_e8m0fnu"]


@pytest.mark.parametrize("name", FLOAT8)
def test_rounding_and_overflow(name):
    """Every float32 whose low half is at or next to zero, which includes each tie and its neighbours."""
    bits = (np.arange(1 << 16, dtype=np.uint32)[:, None] << 16) + np.array([0, 1, 0xFFFF], np.uint32)
    values = bits.view(np.float32)
    ours = tg.from_numpy(values).to(getattr(tg, name)).view(tg.uint8)
    np.testing.assert_array_equal(ours, torch.from_numpy(values).to(getattr(torch, name)).view(torch.uint8))


@pytest.mark.parametrize("name", ["uint16", "uint32", "uint64", "complex32", *FLOAT8])
def test_dlpack_and_conversions(name):
    ours = tg.tensor([1, 3, -2, 200]).to(getattr(tg, name))
    theirs = torch.tensor([1, 3, -2, 200]).to(getattr(torch, name))
    assert torch.from_dlpack(ours).dtype is theirs.dtype and tg.from_dlpack(theirs).dtype is ours.dtype
    assert tg.equal(tg.from_dlpack(theirs), ours) and ours.type() == theirs.type().replace(
        "torch", "tapegrad"
    )
    assert ours.cdouble().tolist() == theirs.cdouble().tolist()


@pytest.mark.parametrize("name", ["uint16", "uint32", "uint64", "complex32", *FLOAT8])
def test_files_pass_both_ways(name):
    ours = tg.tensor([1, 2, 4, 8]).to(getattr(tg, name))[1:]
    there, back = io.BytesIO(), io.BytesIO()
    tg.serialization.save_for_pytorch(ours, there)
    theirs = torch.load(io.BytesIO(there.getvalue()))
    assert theirs.dtype is getattr(torch, name) and theirs.tolist() == [2, 4, 8]
    torch.save(theirs, back)
    found = tg.load(io.BytesIO(back.getvalue()))
    assert found.dtype is ours.dtype and found.tolist() == [2, 4, 8]


@pytest.mark.parametrize(("recipe", "shapes"), [("TensorWise", [(), (1,)]), ("RowWise", [(16, 1), (1, 48)])])
def test_scaled_products(recipe, shapes):
    def product(t):
        rng, kind = np.random.default_rng(0), getattr(t.nn.functional.ScalingType, recipe)
        a, b, left, right, bias = (
            t.tensor(rng.standard_normal(shape)).float() for shape in [(16, 32), (48, 32), *shapes, (48,)]
        )
        a, b = a.to(t.float8_e4m3fn), b.to(t.float8_e4m3fn).T
        return t.nn.functional.scaled_mm(a, b, left, kind, right, kind, bias=bias, output_dtype=t.float32)

    np.testing.assert_allclose(product(tg), product(torch), 1e-5, 1e-5)
