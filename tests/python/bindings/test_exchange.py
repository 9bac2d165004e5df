"""NumPy and DLPack, in both directions."""

import gc

import ml_dtypes
import numpy as np
import pytest

import tapegrad as tg

NUMPY_DTYPES = [
    "bool",
    "uint8",
    "int8",
    "int16",
    "int32",
    "int64",
    "float16",
    "float32",
    "float64",
    "complex64",
    "complex128",
]
NUMPY_HAS_DLPACK_1 = np.lib.NumpyVersion(np.__version__) >= "2.1.0"  # which can say that memory is read-only
IMPORTS = [tg.from_numpy, tg.as_tensor, tg.Var, tg.from_dlpack]


@pytest.mark.parametrize("dtype", NUMPY_DTYPES)
@pytest.mark.parametrize("take", IMPORTS)
@pytest.mark.parametrize("give", [tg.Var.numpy, np.asarray, np.from_dlpack])
def test_memory_is_shared_both_ways(dtype, take, give):
    array = np.zeros((3, 4), dtype)[:: 1 if give is np.from_dlpack else -1, 1::2].T
    x = take(array)
    x[0, 1] = 1
    back = give(x)
    assert x.dtype is getattr(tg, dtype) and array[0, 1] == 1
    assert back.dtype == array.dtype and back.strides == array.strides and np.shares_memory(back, array)


def test_bfloat16_goes_through_ml_dtypes():
    array = np.array([1.5, -2], ml_dtypes.bfloat16)
    assert tg.from_numpy(array).tolist() == [1.5, -2] and tg.from_numpy(array).numpy().dtype == array.dtype


def test_each_side_keeps_the_memory_alive():
    shared = [take(np.full(100_000, 7.0)) for take in IMPORTS] + [
        give(tg.full((100_000,), 7.0)) for give in (np.asarray, np.from_dlpack)
    ]
    gc.collect()
    assert (tg.zeros(100_000).sum(), np.zeros(100_000).sum()) == (0, 0)
    assert [float(x.sum()) for x in shared] == [700_000] * 6


def test_copies_are_copies():
    array, x = np.zeros(2), tg.zeros(2)
    tg.tensor(array).add_(1)
    np.array(x)[0] = 1
    assert not array.any() and not x.any()


@pytest.mark.parametrize("take", IMPORTS)
def test_a_read_only_array_is_never_written(take):
    array = np.arange(3.0)
    array.flags.writeable = False
    if take is tg.from_dlpack and not NUMPY_HAS_DLPACK_1:
        with pytest.raises(BufferError, match="readonly"):
            take(array)
        return
    x = take(array)
    for write in (
        x.zero_,
        lambda: x.add_(1),
        lambda: x.__setitem__([0], 5),
        lambda: tg.exp(x, out=x),
        lambda: x[1:].normal_(),
    ):
        with pytest.raises(RuntimeError, match="read-only"):
            write()
    assert (x + 1).tolist() == [1, 2, 3] and not x.numpy().flags.writeable
    if NUMPY_HAS_DLPACK_1:
        assert not np.from_dlpack(x).flags.writeable
    else:
        with pytest.raises(BufferError, match="read-only tensor"):
            np.from_dlpack(x)


def awkward_arrays():
    unaligned = np.zeros(25, np.uint8)[1:].view(np.float64)
    field = np.zeros(3, [("tag", "u1"), ("value", "f4")])["value"]
    halves = np.zeros(3, [("tag", "f4"), ("value", "c8")])["value"]
    return [unaligned, field, halves, np.zeros(3, ">f8"), np.zeros(3, ">i2")]


@pytest.mark.parametrize("array", awkward_arrays(), ids=range(5))
def test_an_unaligned_or_swapped_array_is_never_misread(array):
    array[:] = [1, 2, 3]
    assert (
        tg.from_numpy(array).tolist()
        == tg.as_tensor(array).tolist()
        == tg.tensor(array).tolist()
        == [1, 2, 3]
    )
    with pytest.raises(RuntimeError, match="read-only"):
        tg.from_numpy(array).zero_()


def test_overlap_between_two_imports_of_one_array():
    array = np.arange(5.0)
    tg.from_numpy(array[1:]).add_(tg.from_numpy(array[:-1]))
    assert array.tolist() == [0, 1, 3, 5, 7]


@pytest.mark.parametrize(
    "scalar", [np.float64(2), np.float32(2), np.float16(2), np.int64(2), np.uint8(2), np.longdouble(2)]
)
def test_numpy_scalars_on_either_side(scalar):
    x = tg.ones(2, requires_grad=True)
    results = [scalar * x, x * scalar, scalar + x - x, scalar**x, scalar / x]
    assert [(type(y), y.dtype, y.tolist()) for y in results] == [(tg.Var, tg.float32, [2, 2])] * 5
    assert (scalar > x).all() and (np.True_ * x).tolist() == [1, 1]


def test_arrays_on_either_side_are_copied_into_the_graph():
    x, array = tg.ones(2, requires_grad=True), np.array([2.0, 3.0], np.float32)
    y = (array * x + x * array).sum() + array @ x
    array[:] = 0
    y.backward()
    assert x.grad.tolist() == [6, 9]


def test_a_tensor_with_a_gradient_is_not_exported_in_silence():
    x = tg.ones(2, requires_grad=True)
    for export in (tg.Var.numpy, np.asarray, np.sin):
        with pytest.raises(RuntimeError, match="detach"):
            export(x)
    with pytest.raises(BufferError, match="detach"):
        np.from_dlpack(x)
    assert x.numpy(force=True).tolist() == [1, 1]


def test_a_capsule_is_used_once():
    capsule = tg.arange(2).__dlpack__()
    assert tg.from_dlpack(capsule).tolist() == [0, 1]
    with pytest.raises(RuntimeError, match="not been used"):
        tg.from_dlpack(capsule)


def test_a_parameter_gives_its_array_while_nothing_records():
    weight = tg.ones(2, requires_grad=True)
    with tg.no_grad():
        assert weight.numpy().tolist() == np.asarray(weight).tolist() == [1, 1]


def test_a_long_chain_of_exchanges_is_freed_without_recursion(python):
    program = """
import threading, weakref, numpy as np, tapegrad as tg
def run():
    for exchange in (lambda x: tg.from_numpy(x.numpy()), tg.from_dlpack):
        first = np.ones(1)
        x, first = tg.from_numpy(first), weakref.ref(first)
        for _ in range(20000):
            x = exchange(x)
        del x
        print(first())
threading.stack_size(1 << 20)
threading.Thread(target=run).start()
"""
    assert python(program).split() == ["None", "None"]


def test_the_machines_own_byte_order_is_shared_by_either_name():
    native, swapped = (np.zeros(2, np.dtype("f4").newbyteorder(order)) for order in ("<", ">"))
    if not native.dtype.isnative:
        native, swapped = swapped, native
    tg.from_numpy(native).add_(1)
    assert native.tolist() == [1, 1]
    for take in (tg.as_tensor, tg.Var):
        with pytest.raises(RuntimeError, match="read-only"):
            take(swapped).add_(1)
    assert tg.tensor(swapped).add_(1).tolist() == [1, 1]


def test_dlpack_exports_no_negative_stride():
    x = tg.arange(6).view(2, 3)[::-1]
    with pytest.raises(BufferError, match="negative stride"):
        np.from_dlpack(x)
    for exported, values in ((tg.from_dlpack(x.__dlpack__(copy=True)), x), (tg.from_dlpack(x[:1]), x[:1])):
        assert min(exported.stride()) > 0 and tg.equal(exported, values)


def test_dlpack_copies_unaligned_memory_on_request():
    array = np.frombuffer(bytearray(49), np.float64, 6, offset=1).reshape(2, 3).T[::-1]
    array[:] = np.arange(6).reshape(3, 2)
    assert tg.from_dlpack(array, copy=True).tolist() == array.tolist()
    with pytest.raises(RuntimeError, match="copy=True"):
        tg.from_dlpack(array)


@pytest.mark.parametrize("size", [4, 100_000])
@pytest.mark.parametrize("make", [tg.zeros, lambda size: tg.from_numpy(np.zeros(size, "f4"))])
def test_sharing_moves_every_view(make, size):
    x = make(size)
    view, alias, array = x[1::2], x.detach(), x.numpy()
    double = tg.replay(lambda: 2 * alias)
    assert not any(double().any() for _ in range(3))
    view.share_memory_().fill_(3)
    assert x.is_shared() and x[:2].tolist() == alias[:2].tolist() == [0, 3] and double()[1] == 6
    assert not array.any()  # its memory is still there


def test_shared_tensors_take_few_descriptors_and_a_fork_takes_other_room(python):
    program = """
import os, tapegrad as tg
count = lambda: len(os.listdir("/proc/self/fd"))
before = count()
tensors = [tg.full((5000,), float(i)).share_memory_() for i in range(1500)]
if os.fork() == 0:
    tg.ones(10).share_memory_()
    tensors[7].fill_(-1)
    os._exit(0)
mine = tg.zeros(10).share_memory_()
os.wait()
print(count() - before < 60, mine.any().item(), [tensors[i][-1].item() for i in (6, 7, 1499)])
del tensors, mine
print(count() - before)"""
    assert python(program).splitlines() == ["True False [6.0, -1.0, 1499.0]", "0"]
