"""A Var among Python's own protocols."""

import copy
import gc
import inspect
import operator
import pickle
import weakref
from pathlib import Path

import numpy as np
import pytest

import tapegrad as tg

DTYPES = list(tg._types.DTYPES.values())


def test_one_element_works_as_a_number():
    assert (
        float(tg.tensor([[2.5]])),
        int(tg.tensor(2.9)),
        complex(tg.tensor(1j)),
        round(tg.tensor(2.26), 1),
    ) == (2.5, 2, 1j, 2.3)
    assert "abc"[tg.tensor(1)] == "b" and list(range(tg.tensor([2]))) == [0, 1] and not tg.tensor([0])
    assert (
        f"{tg.tensor(0.5):.2f} {tg.tensor([3]):03d} {tg.tensor(4)} {tg.tensor([4])}"
        == "0.50 003 4 tensor([4])"
    )
    assert tg.zeros(tg.tensor(2), np.int64(3)).shape == (2, 3) and tg.arange(5)[
        tg.tensor(1) : tg.tensor(3)
    ].tolist() == [1, 2]
    with pytest.raises(TypeError):
        operator.index(tg.tensor(1.0))


def test_length_iteration_and_membership():
    x = tg.arange(4).view(2, 2)
    first, second = x
    assert len(x) == 2 and second.tolist() == [2, 3] and first.data_ptr() == x.data_ptr()
    assert reversed(x).tolist() == [[2, 3], [0, 1]] and 3 in x and 4 not in x
    for protocol in (len, iter):
        with pytest.raises(TypeError, match="0-d"):
            protocol(tg.tensor(1))


def test_identity_hashing_and_weak_references():
    x = tg.ones(2, requires_grad=True)
    x.sum().backward()
    assert x.contiguous() is x and x.float() is x and x.to("cpu") is x and x.grad is x.grad
    assert {x: 1}[x] == 1 and (x == None) is False and x != "text"  # noqa: E711
    x.itself = x
    alive = weakref.ref(x)
    del x
    gc.collect()
    assert alive() is None


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_copies_keep_values_and_dtype(dtype, duplicate):
    for x in (
        tg.arange(6).view(2, 3).to(dtype).T[::-1],
        tg.ones((), dtype=dtype),
        tg.ones(0, 2, dtype=dtype),
    ):
        twin = duplicate(x)
        assert twin.dtype is dtype and tg.equal(twin, x) and twin.id != x.id
        assert twin.zero_().numel() == 0 or x.any()


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_copies_keep_class_flag_and_attributes(duplicate):
    weight = tg.nn.Parameter(tg.ones(2))
    weight.note = ["kept"]
    first, second, shape, dtype, device, op = duplicate(
        [weight, weight, weight.shape, tg.half, weight.device, tg.relu]
    )
    assert (
        type(first) is tg.nn.Parameter and first.requires_grad and first.note == ["kept"] and first is second
    )
    assert (type(shape), dtype, device, op) == (tg.Size, tg.float16, tg.device("cpu"), tg.relu)


def test_deep_copies_share_what_their_originals_share():
    x = tg.zeros(2, 2)
    whole, row = copy.deepcopy([x, x[1]])
    row += 1
    assert whole.tolist() == [[0, 0], [1, 1]] and not x.any()
    with pytest.raises(RuntimeError, match="graph"):
        copy.deepcopy(x.requires_grad_() * 2)


def test_a_stored_pickle_still_opens():
    x = pickle.loads((Path(__file__).parent.parent / "stored" / "tensor-1.pickle").read_bytes())
    assert x.tolist() == [[1, 2], [3, 4]] and x.dtype == tg.bfloat16 and x.requires_grad
    with pytest.raises(pickle.UnpicklingError, match="format 3"):
        tg._tensor.copying.rebuild(3)


@pytest.mark.parametrize(
    ("made", "values", "dtype"),
    [
        (lambda: tg.Var([1, 2]), [1, 2], tg.float32),
        (lambda: tg.Tensor(1, 2), [[0, 0]], tg.float32),
        (lambda: tg.Tensor(tg.Size([1])), [0], tg.float32),
        (tg.Tensor, [], tg.float32),
        (lambda: tg.Var(np.arange(2)), [0, 1], tg.int64),
        (lambda: tg.LongTensor(2), [0, 0], tg.int64),
        (lambda: tg.LongTensor([1.9]), [1], tg.int64),
        (lambda: tg.FloatTensor(np.arange(2)), [0, 1], tg.float32),
        (lambda: tg.ones(1).long().new(2), [0, 0], tg.int64),
        (lambda: tg.ones(1).type(tg.LongTensor), [1], tg.int64),
        (lambda: tg.ones(1).type("torch.DoubleTensor"), [1], tg.float64),
        (lambda: tg.tensor([True, 2]), [1, 2], tg.int64),
        (lambda: tg.tensor([[], []]), [[], []], tg.float32),
        (lambda: tg.tensor(range(2)), [0, 1], tg.int64),
        (lambda: tg.tensor([2**62 + 1]), [2**62 + 1], tg.int64),
        (lambda: tg.tensor([0.1], dtype=float), [0.1], tg.float64),
        (lambda: tg.tensor([tg.tensor(1.5), tg.tensor(2), 3]), [1.5, 2, 3], tg.float32),
        (lambda: tg.tensor([np.ones(1), np.zeros(1)]), [[1], [0]], tg.float64),
        (lambda: tg.tensor([np.float64(0.1), np.float64(1)]), [0.1, 1], tg.float64),
        (lambda: tg.tensor(np.float64(0.1)), 0.1, tg.float64),
        (lambda: tg.tensor(np.array([65535], np.uint16)), [65535], tg.int32),
        (lambda: tg.meshgrid(tg.arange(2), tg.arange(1))[0], [[0], [1]], tg.int64),
        (lambda: tg.cat([tg.ones(1, 1)] * 2, axis=1).sum(axis=0, keepdims=True), [[1, 1]], tg.float32),
        (lambda: tg.tensor([0.1, tg.tensor(2.0).double()]), [0.1, 2], tg.float64),
        (lambda: tg.ones(1).view(tg.int32), [0x3F800000], tg.int32),
        (lambda: tg.ones(1, 2, dtype=tg.uint8).view(tg.int16), [[257]], tg.int16),
        (lambda: tg.add(1, 2.5), 3.5, tg.float32),
        (lambda: tg.where(tg.tensor([True]), 1, 2), [1], tg.int64),
        (lambda: tg.ones(1, 1).squeeze_(0).unsqueeze_(1).unsqueeze_(0), [[[1]]], tg.float32),
        (
            lambda: tg.ones(1, device=tg.device("cpu:0"), pin_memory=False).half().bfloat16().cfloat(),
            [1],
            tg.complex64,
        ),
    ],
)
def test_ways_to_make_a_tensor(made, values, dtype):
    assert made().tolist() == values and made().dtype is dtype and type(made()) is tg.Var


def test_typed_constructors_recognise_their_dtype():
    assert isinstance(tg.ones(1), tg.FloatTensor) and not isinstance(tg.ones(1), tg.LongTensor)
    assert tg.ones(1).type() == "tapegrad.FloatTensor"


def test_copying_data_out_of_a_graph_warns():
    x = tg.ones((), requires_grad=True)
    for data in (x, [x, x]):
        with pytest.warns(UserWarning, match="cut from"):
            assert not tg.tensor(data).requires_grad


def test_out_is_honoured():
    x, out, positions = tg.tensor([3.0, 1.0]), tg.empty(0), tg.empty(2, dtype=tg.int64)
    assert tg.mul(x, 2, out=out) is out and out.tolist() == [6, 2]
    assert tg.sort(x, out=(out, positions)).indices is positions and positions.tolist() == [1, 0]
    with pytest.raises(RuntimeError, match="does not fit"):
        tg.sum(x, out=out)


def test_layout_and_dtype_queries():
    x = tg.zeros(4, 3, dtype=tg.int16)[1:].T
    assert (x.size(), x.size(-1), x.stride(), x.stride(1), x.storage_offset()) == ((3, 3), 3, (1, 3), 3, 3)
    assert (x.dim(), x.ndimension(), x.nelement(), tg.numel(x), x.element_size(), x.nbytes) == (
        2,
        2,
        9,
        9,
        2,
        18,
    )
    assert not (x.is_contiguous() or x.is_floating_point() or x.is_complex()) and (x + 1).stride() == (1, 3)
    assert (
        isinstance(x.shape[1:] + x.shape, tg.Size)
        and x.shape.numel() == 9
        and tg.broadcast_shapes((2, 1), 3) == (2, 3)
    )
    assert tg.result_type(x, 1.5) == tg.float32 and not tg.can_cast(tg.float32, tg.int64)
    assert (tg.finfo(tg.half).max, tg.finfo().eps, tg.iinfo(tg.int8).min) == (65504, 2**-23, -128)


def test_the_default_dtype():
    tg.set_default_dtype(tg.float64)
    try:
        assert {tg.ones(1).dtype, tg.tensor(0.5).dtype, (tg.arange(2) / 2).dtype, tg.get_default_dtype()} == {
            tg.float64
        }
    finally:
        tg.set_default_dtype(tg.float32)


@pytest.mark.parametrize(
    ("x", "text"),
    [
        (tg.tensor([[1.0, -20.0], [3.0, float("nan")]]), "tensor([[  1., -20.],\n        [  3.,  nan]])"),
        (tg.tensor([0.5, 12.25], requires_grad=True), "tensor([ 0.5000, 12.2500], requires_grad=True)"),
        (
            tg.tensor(1e-6, requires_grad=True).double(),
            "tensor(1.0000e-06, dtype=tapegrad.float64, grad_fn=<to>)",
        ),
        (tg.tensor([True, False]), "tensor([ True, False])"),
        (tg.tensor([1 - 0.5j]), "tensor([1.-0.5000j])"),
        (tg.zeros(0, 2, dtype=tg.int64), "tensor([], size=(0, 2), dtype=tapegrad.int64)"),
        (tg.arange(2000), "tensor([   0,    1,    2, ..., 1997, 1998, 1999])"),
        (
            tg.ones(1, dtype=tg.bfloat16).expand(2**40),
            "tensor([1., 1., 1., ..., 1., 1., 1.], dtype=tapegrad.bfloat16)",
        ),
    ],
    ids=range(8),
)
def test_repr(x, text):
    assert repr(x) == str(x) == text


def test_print_options():
    tg.set_printoptions(precision=1, threshold=3, edgeitems=1, sci_mode=True)
    try:
        assert repr(tg.arange(4.0)) == "tensor([0.0e+00, ..., 3.0e+00])"
    finally:
        tg.set_printoptions(profile="default")


@pytest.mark.parametrize(
    "scope",
    [
        tg,
        tg.Var,
        tg.Tape,
        tg.linalg,
        tg.special,
        tg.func,
        tg.autograd,
        tg.nn,
        tg.nn.functional,
        tg.nn.init,
        tg.optim,
    ],
)
def test_everything_public_has_a_docstring(scope):
    public = {
        name: member for name, member in vars(scope).items() if callable(member) and not name.startswith("_")
    }
    assert (
        public
        and [name for name, member in public.items() if not getattr(member, "_summary", member.__doc__)] == []
    )


def test_functions_have_signatures():
    assert str(inspect.signature(tg.softmax)) == "(input, dim, dtype=None, *, out=None)"
    assert str(inspect.signature(tg.ones(1).view)) == "(*size)"


def test_an_object_is_never_handed_out_uninitialised():
    assert tg.rand(1, generator=tg.Generator.__new__(tg.Generator)) < 1 and len(tg.Tape.__new__(tg.Tape)) == 0
    for kind in (tg._C._Node, tg._C._Level, tg._C._Function, tg._C._VmapLevel):
        with pytest.raises(TypeError):
            kind.__new__(kind)


def test_an_object_cannot_take_another_of_the_extension_s_classes():
    for thing in (tg.Generator(), tg.no_grad(), (tg.ones(1, requires_grad=True) * 2).grad_fn):
        with pytest.raises(TypeError, match=r"(layout|deallocator) differs"):
            thing.__class__ = tg.Tape


def test_an_array_that_holds_itself_is_no_shape():
    array = np.empty((), object)
    array[()] = array
    with pytest.raises(TypeError, match="size"):
        tg.zeros(array)


def test_a_view_knows_its_base():
    x = tg.zeros(2, 3)
    assert x._base is None and x[0][1:]._base is x and x.detach()._base is None


def test_a_subclass_can_be_made_as_in_pytorch():
    made = tg.Tensor._make_subclass(tg.nn.Parameter, tg.ones(2), True)
    assert type(made) is tg.nn.Parameter and made.requires_grad
