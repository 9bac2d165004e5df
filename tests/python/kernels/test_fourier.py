"""Fourier transforms at the lengths and batches that take each method, on every instruction set."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.fft

import tapegrad as tg
from tapegrad import fft

# Every radix and tail, the largest radix, and the first chirp.
LENGTHS = [*range(1, 41), 49, 121, 127, 128, 131, 254, 262, 400, 1000, 1001, 2048]
LONGER = [2053, 4096, 4200, 8194, 127 * 127]
# Of the error's norm, in units of the dtype's epsilon.
BOUND = 4


def noise(*shape, dtype=np.complex128):
    values = np.random.default_rng(0).standard_normal((2, *shape))
    return (values[0] + 1j * values[1] if np.dtype(dtype).kind == "c" else values[0]).astype(dtype)


def assert_accurate(name, x, *arguments):
    found = getattr(fft, name)(tg.tensor(x), *arguments).numpy()
    wide = np.promote_types(x.dtype, np.float64 if x.real.dtype == np.float32 else np.longdouble)
    expected = getattr(scipy.fft, name)(x.astype(wide), *arguments)
    assert found.shape == expected.shape and found.real.dtype == x.real.dtype
    error = np.linalg.norm(found - expected) / np.linalg.norm(expected)
    assert error < BOUND * np.finfo(x.dtype).eps, (name, x.shape, arguments)


@pytest.fixture(params=[np.complex64, np.complex128])
def dtype(request):
    return request.param


@pytest.mark.parametrize("rows", [1, 17])
def test_every_kind_of_length(isa, dtype, rows):
    for length in LENGTHS + LONGER * (rows == 1):
        z = noise(rows, length, dtype=dtype)
        assert_accurate("fft", z)
        assert_accurate("ifft", z)
        assert_accurate("rfft", z.real)
        assert_accurate("irfft", z, length)


@pytest.mark.parametrize("length", [2**17, 3**11, 100_003, 2 * 65_537])
def test_long_transforms(dtype, length):
    z = noise(length, dtype=dtype)
    assert_accurate("fft", z)
    assert_accurate("ihfft", z.real)
    assert_accurate("hfft", z, length)


@pytest.mark.parametrize(
    "shape", [(3, 20, 37), (300, 6, 2), (2, 131, 19), (1, 16800, 5), (5, 8, 1), (40, 1, 9), (2, 300, 260)]
)
def test_other_dimensions(dtype, shape):
    z = noise(*shape, dtype=dtype)
    for dims in [(1,), (1, 2), (2, 0), (0, 1), (0, 1, 2)]:
        sizes = [shape[d] for d in dims]
        for name, x in [("ifftn", z), ("fftn", z.real), ("rfftn", z.real), ("irfftn", z)]:
            assert_accurate(name, x, sizes, dims)


@pytest.mark.parametrize("shape", [(100, 400), (9, 70_000), (1, 70_001), (9, 256, 256)])
def test_the_thread_count_changes_no_bit(threads, shape):
    x = tg.tensor(noise(*shape, dtype=np.float32))
    dims = list(range(1, x.ndim))
    results = []
    for count in (1, 3):
        threads(count)
        results.append(fft.irfftn(fft.fftn(x, dim=dims), dim=dims))
    assert tg.equal(*results)


@pytest.mark.parametrize("length", [9, 64, 131])
def test_a_row_does_not_touch_its_neighbours(length):
    x = tg.tensor(noise(1, length, dtype=np.float32)).repeat(19, 1)
    x[3] = tg.nan
    x[4] = 1e30
    spectra = fft.rfft(x)
    assert spectra[3].isnan().all() and (spectra[5:] == spectra[0]).all()


def test_a_real_bin_has_the_angle_of_a_real_number():
    x = -tg.ones(6)
    for transform in (fft.fft, fft.ifft, fft.rfft, fft.ihfft):
        assert transform(x)[0].angle().item() == pytest.approx(tg.pi)


def test_threads_share_more_plans_than_the_cache_holds():
    def check(length):
        assert_accurate("fft", noise(length))

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(check, [*range(200, 300)] * 2))


def test_empty_batches_and_padding_from_nothing():
    assert fft.rfft(tg.zeros(0, 2**40)).shape == (0, 2**39 + 1)
    assert fft.fft(tg.zeros(2, 0), 3).tolist() == [[0] * 3] * 2


@pytest.mark.parametrize(("size", "hop", "width"), [(400, 160, 400), (64, 16, 50), (33, 7, 33)])
def test_istft_undoes_stft(size, hop, width):
    x = tg.tensor(noise(2, 3001, dtype=np.float64))
    framing = size, hop, width, tg.hann_window(width, dtype=x.dtype)
    back = x.stft(*framing, return_complex=True).istft(*framing, length=3001)
    tg.testing.assert_close(back, x)


def test_istft_pads_to_a_longer_length():
    back = tg.ones(8).stft(4, return_complex=True).istft(4, length=12)
    assert back.tolist() == pytest.approx([1] * 10 + [0] * 2)


def test_windows_stay_finite_and_not_negative():
    assert tg.kaiser_window(5, False, 2000.0).tolist() == pytest.approx([0, 0, 1, 0, 0])
    assert tg.blackman_window(8, dtype=tg.float64).min() == 0


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("fft.fft(x, 0)", "fft: needs a length of 1 or more, not 0"),
        ("fft.irfft(x[:, :1])", "irfft: needs a length of 1 or more, not 0"),
        ("fft.rfft(x * 1j)", "rfft: .*complex64; it needs a real one"),
        ("fft.fftn(x, (2,), (0, 1))", "fftn: needs a length for each"),
        ("fft.fftn(x, dim=(0, -2))", "fftn: "),
        ("fft.ifft(x, norm='none')", "ifft: norm must be"),
        ("x.stft(4)", "stft: a real signal needs return_complex"),
        ("x.stft(16, center=False, return_complex=True)", "stft: .* is too short"),
        ("(x * 1j).istft(4, window=tg.hann_window(4), center=False)", "istft: the windows add up to zero"),
        ("tg.hann_window(-1)", "hann_window: the length must not be negative"),
    ],
)
def test_errors(call, message):
    with pytest.raises(RuntimeError, match=message):
        eval(call, {"tg": tg, "fft": fft, "x": tg.ones(3, 8)})
