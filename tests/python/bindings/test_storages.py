"""Storages, and tensors that are set to them."""

import copy

import numpy as np
import pytest

import tapegrad as tg


def test_a_storage_is_all_the_memory_of_a_view():
    x = tg.arange(6, dtype=tg.int16)
    untyped, typed = x[2:4].untyped_storage(), x[2:4].storage()
    assert (untyped.data_ptr(), len(untyped), untyped[2]) == (x.data_ptr(), 12, 1)
    assert (typed.size(), typed.nbytes(), typed.dtype, list(typed)) == (6, 12, tg.int16, x.tolist())
    twin = copy.deepcopy(typed)
    typed[1] = 9
    typed[4:].fill_(7)
    assert x.tolist() == [0, 9, 2, 3, 7, 7] and twin.tolist() == [0, 1, 2, 3, 4, 5]
    assert typed.copy_(twin).tolist() == x.tolist() == twin.tolist()
    assert tg.is_storage(typed) and not tg.is_storage(x) and not tg.empty(0).storage()


def test_set_makes_a_view_of_other_memory():
    x, y = tg.arange(6.0), tg.empty(0)
    assert y.set_(x.untyped_storage(), 1, (2, 2), (1, 2)).tolist() == [[1, 3], [2, 4]]
    assert y.set_(x[2:], 1, (2,)).tolist() == [3, 4]
    assert y.set_(x[1:]).is_set_to(x[1:]) and not y.is_set_to(x)
    y.zero_()
    assert x.tolist() == [0] * 6 and y.set_().shape == (0,) and x.new(x.storage()).is_set_to(x)
    for arguments in [
        (x.storage(), 5, (2,)),
        (x.storage(), -1, (2,)),
        (x.long(),),
        (tg.ones(1, requires_grad=True),),
    ]:
        with pytest.raises(RuntimeError, match=r"set_|as_strided"):
            y.set_(*arguments)


def test_a_storage_never_takes_memory_from_its_tensors():
    x = tg.arange(3.0)
    x.untyped_storage().resize_(0).resize_(12)
    assert x.tolist() == [0, 1, 2]
    x.untyped_storage().resize_(16)[0:4] = 0xFF
    assert (x.untyped_storage().nbytes(), x[0].isnan().item(), x[2].item()) == (16, True, 2)


@pytest.mark.parametrize("shared", [False, True])
def test_the_parts_of_a_file_are_storages_of_their_own(tmp_path, shared):
    path = tmp_path / "bytes"
    path.write_bytes(bytes(range(8)))
    part = tg.asarray(tg.UntypedStorage.from_file(path, shared, 8)[2:5], dtype=tg.uint8)
    assert part.tolist() == [2, 3, 4] and part.untyped_storage().nbytes() == 3
    part.zero_()
    assert path.read_bytes()[2] == (0 if shared else 2)
    with pytest.raises(RuntimeError, match="which has 8"):
        tg.UntypedStorage.from_file(path, False, 9)


def test_a_file_may_hold_elements_at_odd_addresses(tmp_path):
    (tmp_path / "odd").write_bytes(b"x" + tg.arange(2.0).numpy().tobytes())
    part = tg.UntypedStorage.from_file(tmp_path / "odd", nbytes=9).untyped()[1:]
    assert tg.asarray(part, dtype=tg.uint8).view(tg.float32).tolist() == [0, 1]


def test_swapped_tensors_exchange_all_that_they_are():
    parameter, plain = tg.nn.Parameter(tg.ones(2)), tg.arange(3)
    parameter.grad, parameter.note = tg.zeros(2), "kept"
    tg.utils.swap_tensors(parameter, plain)
    assert (type(parameter), parameter.tolist(), parameter.requires_grad, vars(parameter)) == (
        tg.Var,
        [0, 1, 2],
        False,
        {},
    )
    assert (type(plain), plain.grad.tolist(), plain.requires_grad, plain.note) == (
        tg.nn.Parameter,
        [0, 0],
        True,
        "kept",
    )


def test_a_numpy_integer_is_a_size():
    assert tg.UntypedStorage(np.int64(3)).tolist() == [0, 0, 0]
