"""The dtypes for storage, which only kernels that were made for them take."""

import pytest

import tapegrad as tg
from devices import same_on_both

FLOAT8 = [tg.float8_e4m3fn, tg.float8_e4m3fnuz, tg.float8_e5m2, tg.float8_e5m2fnuz, tg.float8_e8m0fnu]


@pytest.mark.parametrize("dtype", FLOAT8, ids=str)
def test_8_bit_floats_convert_to_the_cpus_bits(dtype):
    values = (tg.arange(0, 1 << 16, 8) << 16).int().view(tg.float32)
    every_byte = tg.arange(256).byte().view(dtype)
    same_on_both(lambda x, y: (x.to(dtype).view(tg.uint8), y.float()), values, every_byte, tolerance=0)


@pytest.mark.parametrize("dtype", [tg.uint16, tg.uint32, tg.uint64], ids=str)
def test_unsigned_integers_convert(dtype):
    values = tg.tensor([0, 7.9, 65535, 4e9, 1e19, 1e30, -1], dtype=tg.float64)
    same_on_both(lambda x: (x.to(dtype), x.to(dtype).double()), values, tolerance=0)


@pytest.mark.parametrize("dtype", [tg.uint64, tg.float8_e4m3fn, tg.complex32], ids=str)
def test_elements_move_and_compare(dtype):
    def move(x):
        y = x.clone()
        y[[0, 2]] = x[1]
        y[1, 0] = 3
        return y, tg.cat([x, x]), x[[2, 0]], x.T.contiguous(), x == x[1]

    (result, *_) = same_on_both(move, (-tg.arange(12).view(3, 4)).to(dtype), tolerance=0)
    with pytest.raises(NotImplementedError, match="add: is not defined"):
        result + 1


def test_complex32_converts():
    def convert(z):
        narrow = z.chalf()
        return narrow.cdouble(), narrow.bool(), z.real.chalf().cfloat(), narrow.imag

    same_on_both(convert, tg.tensor([0.1 + 2j, 0, 1e-3j, -1000.1]), tolerance=0)


def test_a_large_uint64_from_the_host_keeps_its_value():
    target = tg.empty(2, dtype=tg.float64, device="cuda")
    assert target.copy_(tg.tensor(2**63, dtype=tg.uint64)).tolist() == [2.0**63] * 2


def test_a_replay_rounds_inside_a_fused_run():
    def rounded(x):
        return (x * 3).to(tg.float8_e4m3fn).float() + 1

    step = tg.replay(rounded)
    for _ in range(4):
        x = tg.randn(100)
        assert step(x.cuda()).tolist() == rounded(x).tolist()
