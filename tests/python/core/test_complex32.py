"""complex32, which is for storage only, and which NumPy lacks."""

import copy
import io
import pickle
import warnings

import numpy as np
import pytest

import tapegrad as tg
from cases import CASES
from cases.checks import tensors

VALUES = (np.arange(12) / 4 - 1 + 1j * np.arange(12)).reshape(3, 4)


def sample():
    return tg.tensor(VALUES).chalf()


def assert_holds(z, array):
    assert z.dtype is tg.complex32 and z.tolist() == array.tolist()


def test_each_part_is_a_float16():
    z = tg.tensor([0.1 + 1e5j, -2], dtype=tg.chalf)
    assert (z.element_size(), z.dtype.to_real(), z.real.dtype) == (4, tg.float16, tg.float16)
    assert tg.view_as_real(z).tolist() == [[float(np.float16(0.1)), np.inf], [-2, 0]]
    assert tg.equal(tg.complex(z.real, z.imag), z)
    assert tg.view_as_complex(tg.view_as_real(z)).data_ptr() == z.data_ptr()
    assert repr(z[1:]) == "tensor([-2.+0.j], dtype=tapegrad.complex32)"
    with pytest.raises(TypeError, match="NumPy has no complex32"):
        z.numpy()


@pytest.mark.parametrize(
    "dtype", [tg.bool, tg.int16, tg.float8_e5m2, tg.bfloat16, tg.double, tg.cdouble], ids=str
)
def test_it_converts_as_complex64_does(dtype):
    x = (tg.arange(3000) % 7 - 3).to(dtype)
    assert tg.equal(x.chalf().cfloat(), x.cfloat()) and tg.equal(x.chalf().to(dtype), x)


def test_elements_move():
    z = sample()
    assert_holds(z.T.contiguous(), VALUES.T)
    assert_holds(tg.cat([z, z])[[4, 0], ::-1], VALUES[[1, 0], ::-1])
    assert_holds(tg.where(z == z[0], z, z[2]), VALUES[[0, 2, 2]])
    z[[0, 1]] = 2j
    assert_holds(z, np.vstack([np.full((2, 4), 2j), VALUES[2]]))
    tg.testing.assert_close(z, z.clone())
    with pytest.raises(NotImplementedError, match="add: is not defined for complex32"):
        z + 1


def test_it_is_exchanged_and_saved():
    z, file = sample(), io.BytesIO()
    tg.save([z, z.T, z[1, 1], z[:0]], file)
    file.seek(0)
    whole, transposed, single, empty = tg.load(file)
    for same in (whole, transposed.T, tg.from_dlpack(z), pickle.loads(pickle.dumps(z.T)).T, copy.deepcopy(z)):
        assert_holds(same, VALUES)
    assert (single.item(), empty.shape, transposed.data_ptr()) == (VALUES[1, 1], (0, 4), whole.data_ptr())


def test_gradients_pass_through_it_and_add_up():
    x = tg.tensor([1 + 2j], requires_grad=True)
    z = x.chalf()
    leaf = z.detach().requires_grad_()
    for _ in range(2):
        (2 * z.real + 3 * z.imag + leaf.real + leaf.imag).sum().backward(retain_graph=True)
    assert (x.grad.tolist(), leaf.grad.tolist(), leaf.grad.dtype) == ([4 + 6j], [2 + 2j], tg.complex64)


def test_each_row_of_the_table_refuses_or_agrees_with_complex128():
    wrong, agreed = [], 0
    for case in (case for case in CASES if "c" in case.kinds):
        narrow = [x.chalf() if x.is_complex() else x for x in tensors(tg, case, case.draw("c"))]
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                found = case.run(tg, *narrow)
                expected = case.run(tg, *(x.cdouble() if x.is_complex() else x for x in narrow))
        except (RuntimeError, TypeError, ValueError, IndexError):
            continue
        for ours, exact in zip(found, expected, strict=True):
            if tg.allclose(tg.as_tensor(ours).cdouble(), tg.as_tensor(exact).cdouble(), 4e-3, 4e-3, True):
                agreed += 1
            else:
                wrong.append(case.program)
    assert wrong == [] and agreed > 100
