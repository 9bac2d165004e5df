"""The dtypes that are for storage only: the wide unsigned integers and the 8-bit floats."""

import copy
import io
import math
import pickle
import re
import warnings

import ml_dtypes
import numpy as np
import pytest

import tapegrad as tg
from cases import CASES
from cases.checks import tensors
from tapegrad.nn import functional as F

UNSIGNED = ["uint16", "uint32", "uint64"]
FLOAT8 = ["float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2", "float8_e5m2fnuz", "float8_e8m0fnu"]
each_dtype = pytest.mark.parametrize("name", UNSIGNED + FLOAT8)
LARGE = 2**64 - 3
# Rows that ask for a value in a dtype that cannot hold it.
CONVERTS = re.compile(r"a\.long\(\)|logspace\(.*dtype=a|masked_fill\(m, inf\)")


def numpy_dtype(name):
    return np.dtype(getattr(ml_dtypes, name, name))


def sample(name):
    """A (3, 4) array, whose integers reach the top of their range."""
    if name in UNSIGNED:
        return np.iinfo(name).max - np.arange(12, dtype=name).reshape(3, 4)
    return np.arange(50, 62, dtype=np.uint8).view(numpy_dtype(name)).reshape(3, 4)


def assert_holds(tensor, array):
    assert (tensor.numpy().dtype, tensor.shape) == (array.dtype, array.shape)
    assert tensor.numpy().tobytes() == array.tobytes()


@each_dtype
def test_traits(name):
    dtype = getattr(tg, name)
    assert (repr(dtype), dtype.itemsize) == (f"tapegrad.{name}", numpy_dtype(name).itemsize)
    assert dtype.is_floating_point == (name in FLOAT8) and not dtype.is_complex
    assert dtype.is_signed == tg.empty(1, dtype=dtype).is_signed() == (name in FLOAT8[:-1])
    assert pickle.loads(pickle.dumps(dtype)) is copy.deepcopy(dtype) is dtype
    if name in UNSIGNED:
        assert (tg.iinfo(dtype).min, tg.iinfo(dtype).max) == (0, np.iinfo(name).max)
    else:
        for limit in ("eps", "min", "max", "smallest_normal"):
            assert getattr(tg.finfo(dtype), limit) == float(getattr(ml_dtypes.finfo(name), limit)), limit


def test_a_dtype_cannot_be_made_or_changed():
    assert pickle.loads(b"ctapegrad\nfloat32\n.") is tg.dtype("float32", 4) is tg.float32
    with pytest.raises(ValueError, match="no 'float24' of 3 bytes"):
        tg.dtype("float24", 3)
    for make in (tg.dtype, lambda: tg.dtype.__new__(tg.dtype)):
        with pytest.raises(TypeError):
            make()
    with pytest.raises(AttributeError):
        tg.float32.itemsize = 8
    with pytest.raises(TypeError, match="storage only"):
        tg.set_default_dtype(tg.float8_e5m2)


@each_dtype
def test_elements_move(name):
    array = sample(name)
    x = tg.from_numpy(array.copy())
    assert x.dtype is getattr(tg, name) and x.tolist() == array.tolist()
    assert_holds(x.T.contiguous(), array.T)
    assert_holds(x[[2, 0], ::-1], array[[2, 0], ::-1])
    assert_holds(x[x != x[1, 1]], array[array != array[1, 1]])
    assert_holds(tg.cat([x, x]), np.concatenate([array, array]))
    assert_holds(tg.stack([x, x], 2), np.stack([array, array], 2))
    assert_holds(x.view(tg.uint8), array.view(np.uint8))
    assert_holds(tg.where(x == x[0], x, x[2]), np.where(array == array[0], array, array[2]))
    assert_holds(tg.vmap(lambda row: row.flip(0))(x), array[:, ::-1])
    assert_holds(tg.tensor(array.tolist(), dtype=x.dtype), array)
    assert tg.equal(x, x.clone()) and not tg.equal(x, x.flip(0))
    x[[0, 1]] = x[2]
    x[2, :2] = 2
    x.masked_fill_(tg.eye(3, 4, dtype=tg.bool), 4)
    array[[0, 1]] = array[2]
    array[2, :2] = 2
    array[np.eye(3, 4, dtype=bool)] = 4
    assert_holds(x, array)
    on_meta = tg.cat([x.to("meta")[[0, 1]], x.to("meta")])
    assert (on_meta.dtype, on_meta.shape, on_meta.float().dtype) == (x.dtype, (5, 4), tg.float32)


@each_dtype
def test_they_are_exchanged_saved_and_replayed(name):
    array = sample(name)
    x = tg.from_numpy(array)
    assert np.shares_memory(tg.from_dlpack(x).numpy(), array)
    file = io.BytesIO()
    tg.save([x, x.T, x.dtype], file)
    file.seek(0)
    whole, transposed, dtype = tg.load(file)
    assert dtype is x.dtype and x.type(x.type()) is x
    for same in (tg.from_dlpack(x), whole, transposed.T, pickle.loads(pickle.dumps(x)), copy.deepcopy(x)):
        assert_holds(same, array)
    step = tg.replay(lambda x: (x.clone().float() / 2).to(dtype).clone())
    for _ in range(4):
        assert_holds(step(x), (x.float() / 2).to(dtype).numpy())


def test_joined_dtypes_meet_in_one_that_holds_both():
    for a, b, both in [
        (tg.uint16, tg.uint8, tg.uint16),
        (tg.uint16, tg.int16, tg.int32),
        (tg.uint32, tg.int8, tg.int64),
        (tg.uint64, tg.uint32, tg.uint64),
        (tg.uint64, tg.float16, tg.float16),
        (tg.float8_e5m2, tg.float8_e4m3fn, tg.float32),
    ]:
        assert tg.promote_types(a, b) is tg.promote_types(b, a) is both
        assert tg.cat([tg.ones(1, dtype=a), tg.ones(1, dtype=b)]).dtype is both


def test_printing():
    assert repr(tg.tensor([LARGE], dtype=tg.uint64)) == f"tensor([{LARGE}], dtype=tapegrad.uint64)"
    assert repr(tg.tensor([1.5]).to(tg.float8_e5m2)) == "tensor([1.5000], dtype=tapegrad.float8_e5m2)"


@pytest.mark.parametrize("name", FLOAT8)
def test_every_byte_widens_and_comes_back(name):
    array = np.arange(256, dtype=np.uint8).view(numpy_dtype(name))
    x = tg.from_numpy(array)
    np.testing.assert_array_equal(x.float().numpy(), array.astype(np.float32))
    assert_holds(x.double().to(x.dtype)[~x.isnan()], array[~np.isnan(array.astype(np.float32))])


@pytest.mark.parametrize("name", FLOAT8[:-1])
def test_floats_round_to_the_nearest_and_then_to_even(name):
    values = np.arange(1 << 16, dtype=np.uint16).view(np.float16).astype(np.float32)
    values = values[np.abs(values) <= tg.finfo(getattr(tg, name)).max]
    assert_holds(tg.from_numpy(values).to(getattr(tg, name)), values.astype(numpy_dtype(name)))


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("float8_e4m3fn", [448, -448, 0]),
        ("float8_e5m2", [math.inf, -math.inf, 0]),
        ("float8_e4m3fnuz", [math.nan, math.nan, 0]),
        ("float8_e5m2fnuz", [math.nan, math.nan, 0]),
        ("float8_e8m0fnu", [2**20, math.nan, 2**-127]),
    ],
)
def test_floats_out_of_range(name, expected):
    found = tg.tensor([1e6, -math.inf, 0, math.nan]).to(getattr(tg, name))
    np.testing.assert_array_equal(found.tolist(), [*expected, math.nan])


def test_uint64_is_never_taken_for_a_negative_number():
    x = tg.tensor([LARGE, 5], dtype=tg.uint64)
    assert x.double().tolist() == [float(LARGE), 5] and x[0].item() == int(x[0]) == LARGE
    assert tg.tensor([1e19, 1e30], dtype=tg.float64).to(tg.uint64).tolist() == [10**19, 2**64 - 1]
    assert (x == 5).tolist() == [False, True] and x.new_full((), 2**63 - 1).item() == 2**63 - 1
    for call in (
        lambda: x == -3,
        lambda: x == LARGE,
        lambda: x == tg.tensor([-3, 5]),
        lambda: x > 5,
        lambda: x.fill_(2**63 + 1),
        lambda: x.copy_(2**63 + 1),
        lambda: tg.tensor([2**64], dtype=tg.uint64),
        lambda: tg.cat([x, tg.tensor([-1])]),
        lambda: tg.arange(4)[x[0]],
        lambda: tg.arange(4)[x[:1]],
        lambda: tg.tensor(x.numpy()),
    ):
        with pytest.raises((RuntimeError, TypeError, ValueError), match="int64"):
            call()


def test_stored_tokens_index_and_arrays_still_widen():
    array = np.array([2, 0], np.uint16)
    table = tg.arange(3.0).view(3, 1)
    tokens = tg.from_numpy(array)
    assert table[tokens].tolist() == F.embedding(tokens, table).tolist() == [[2], [0]]
    assert tg.tensor(array).dtype is tg.as_tensor(array).dtype is (tg.ones(2).int() + array).dtype is tg.int32
    assert np.shares_memory(tg.as_tensor(array, tg.uint16).numpy(), array)


@each_dtype
def test_arithmetic_is_refused_by_name(name):
    x = tg.from_numpy(sample(name))
    for op, call in [("add", lambda: x + 1), ("mul", lambda: x.mul_(2)), ("sum", x.sum), ("sort", x.sort)]:
        with pytest.raises(NotImplementedError, match=f"{op}_?: is not defined for {name}"):
            call()
    assert_holds(x, sample(name))


def test_gradients_pass_through_a_conversion():
    x = tg.tensor([0.3, 1.7], requires_grad=True)
    (x.to(tg.float8_e4m3fn).float() * 2).sum().backward()
    assert x.grad.tolist() == [2, 2]


def agree(ours, exact):
    if isinstance(ours, tg.Var):
        # An integer that does not fit must not wrap, but a float may round.
        exact = exact.to(ours.dtype) if ours.is_floating_point() else exact
        ours, exact = (x.to(tg.complex128).numpy(force=True) for x in (ours, exact))
    with np.errstate(invalid="ignore"):  # NumPy 1.26 multiplies a complex infinity by 1
        return np.allclose(ours, exact, 1e-3, 1e-4, equal_nan=True)


@pytest.mark.parametrize("name", ["uint16", "uint64", "float8_e4m3fn"])
def test_each_row_of_the_table_refuses_or_agrees_with_float64(name):
    dtype, wrong, agreed = getattr(tg, name), [], 0
    for case in CASES:
        if CONVERTS.search(case.program):
            continue
        narrow = tensors(tg, case, case.draw("f"))
        wide = list(narrow)
        for i in case.varying:
            values = narrow[i] if name in FLOAT8 else narrow[i].abs().mul(6).floor().clamp(max=15)
            narrow[i] = (values * 2.0 ** (8 * dtype.itemsize - 4) if name in UNSIGNED else values).to(dtype)
            wide[i] = narrow[i].double()
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                tg.manual_seed(0)
                found = case.run(tg, *narrow)
                tg.manual_seed(0)
                expected = case.run(tg, *wide)
        except (RuntimeError, TypeError, ValueError, IndexError):
            continue
        for ours, exact in zip(found, expected, strict=True):
            if agree(ours, exact):
                agreed += 1
            else:
                wrong.append(case.program)
    assert wrong == [] and agreed > 100
