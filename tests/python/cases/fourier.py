from .table import Case, positive, real

REAL_INPUT = ("rfft", "ihfft")
ARGUMENTS = [
    ("", "", (2, 4)),
    ("", ", 5, 0, 'ortho'", (3, 2)),
    ("", ", 3, -1, 'forward'", (6,)),
    ("2", "", (2, 2, 3)),
    ("n", ", (2, 5), (2, 0)", (3, 2, 3)),
]
COMPLEX = "z = tg.complex(a, b); ", "z = a + 1j * b; "
WINDOWS = [
    ("tg.bartlett_window(6", "'bartlett', 6, True"),
    ("tg.blackman_window(5, False", "'blackman', 5"),
    ("tg.hamming_window(6, True, 0.6, 0.4", "('general_hamming', 0.6), 6, True"),
    ("tg.hann_window(1", "'hann', 1, True"),
    ("tg.kaiser_window(6, True, 3.0", "('kaiser', 3.0), 6, True"),
    *[
        (f"tg.signal.windows.{name}(6", f"'{name}', 6")
        for name in ("bartlett", "blackman", "hamming", "nuttall")
    ],
    ("tg.signal.windows.cosine(5, sym=False", "'cosine', 5, True"),
    ("tg.signal.windows.exponential(5, center=1, tau=2, sym=False", "('exponential', 1, 2), 5, True"),
    ("tg.signal.windows.gaussian(6, std=2", "('gaussian', 2), 6"),
    ("tg.signal.windows.general_cosine(5, a=[1, 0.5, 0.2]", "('general_cosine', [1, 0.5, 0.2]), 5"),
    ("tg.signal.windows.general_hamming(5, alpha=0.7", "('general_hamming', 0.7), 5"),
    ("tg.signal.windows.hann(5, sym=False", "'hann', 5, True"),
    ("tg.signal.windows.kaiser(5", "('kaiser', 12), 5"),
]
LIKE_A = "dtype=a.dtype, device=a.device"

ROWS = [
    *[
        Case(
            f"fft.{name}{rank}(a{arguments})",
            f"spectra.fft.{name}{rank}(a{arguments})",
            a=real(*shape),
            kinds=("f" if name in REAL_INPUT else "fc") + ("" if arguments or rank else "i"),
        )
        for name in ("fft", "ifft", "irfft", "hfft", *REAL_INPUT)
        for rank, arguments, shape in ARGUMENTS
    ],
    Case("fft.fftshift(a)", "np.fft.fftshift(a)", a=real(3, 4), kinds="fic"),
    Case("fft.ifftshift(a, 0)", "np.fft.ifftshift(a, 0)", a=real(5, 2), kinds="fic"),
    Case(f"a * fft.fftfreq(5, 0.5, {LIKE_A})", "a * np.fft.fftfreq(5, 0.5)", a=real(5)),
    Case(f"a * fft.rfftfreq(4, {LIKE_A})", "a * np.fft.rfftfreq(4)", a=real(3)),
    *[
        Case(f"a * {call}, {LIKE_A})", f"a * spectra.window({reference})", a=real(1), halves=False)
        for call, reference in WINDOWS
    ],
    Case(
        "tg.stft(a, 4, 2, window=w, return_complex=True)",
        "spectra.stft(a, 4, 2, w)[:, :3]",
        a=real(2, 7),
        w=real(4),
    ),
    Case(
        "a.stft(5, 3, 2, w, pad_mode='constant', normalized=True, onesided=False, return_complex=True)",
        "spectra.stft(a, 5, 3, w, 'constant') / 5**0.5",
        a=real(8),
        w=real(2),
        kinds="fc",
    ),
    Case(
        "a.stft(4, 1, 2, w, center=False, return_complex=True, align_to_window=True)",
        "spectra.stft(np.pad(a, 1), 4, 1, w, None)[:3]",
        a=real(6),
        w=real(2),
    ),
    Case(
        COMPLEX[0] + "tg.istft(z, 4, 2, window=w)",
        COMPLEX[1] + "spectra.overlap_add(np.fft.irfft(z, 4, -2), 2, w)[:, 2:-2]",
        a=real(2, 3, 3),
        b=real(2, 3, 3),
        w=positive(4),
        halves=False,
    ),
    Case(
        COMPLEX[0] + "z.istft(3, 2, window=w, center=False, normalized=True, length=4, return_complex=True)",
        COMPLEX[1] + "spectra.overlap_add(np.fft.ifft(z, 3, -2, 'ortho'), 2, w)[:4]",
        a=real(3, 2),
        b=real(3, 2),
        w=positive(3),
        halves=False,
    ),
]
