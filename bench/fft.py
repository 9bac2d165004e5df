"""Times Fourier transforms in tapegrad and in PyTorch.

    fft.py                        the usual shapes
    fft.py --threads 1            the same on one thread, which writes the manual's table
    fft.py --double               the same in float64
    fft.py 100x360 "2d 8x96x96"   any shapes; "2d" transforms the last two dimensions, and "stft" takes spectrograms

Each cell is our time, and the median over the rounds of PyTorch's time divided by ours: above 1, tapegrad is faster.
"""

import argparse
import functools
import statistics
from types import ModuleType

import numpy as np

from manual import print_row, row_writer
from turns import Child, Step

SHAPES = {
    "4096x64": "4,096 rows of 64",
    "1024x400": "1,024 rows of 400",
    "256x1000": "256 rows of 1,000",
    "64x4096": "64 rows of 4,096",
    "2d 1x256x256": "an image of 256 x 256, in two dimensions",
    "2d 16x256x256": "16 such images",
    "1x1048576": "one row of 1,048,576",
    "1x100003": "one row of 100,003, a prime",
    "stft 8x160000": "spectrograms of 8 rows of 160,000, in frames of 400",
}
TRANSFORMS = ("fft", "rfft", "irfft")
TURN_SECONDS = 0.02
ROUNDS = 5


def build(library: ModuleType, spec: str) -> Step:
    name, dtype, threads, *form, shape = spec.split()
    library.set_num_threads(int(threads) or library.get_num_threads())
    sizes = [int(size) for size in shape.split("x")]
    real, imaginary = map(library.tensor, np.random.default_rng(0).standard_normal((2, *sizes)).astype(dtype))
    x = library.complex(real, imaginary) if name == "fft" else real
    if form == ["stft"]:
        framing = {"n_fft": 400, "hop_length": 160, "window": library.hann_window(400, dtype=real.dtype)}
        forward = functools.partial(library.stft, x, **framing, return_complex=True)
        return functools.partial(library.istft, forward(), **framing) if name == "irfft" else forward
    rank = "2" if form else ""
    transform = getattr(library.fft, name + rank)
    if name == "irfft":
        return functools.partial(
            transform, getattr(library.fft, "rfft" + rank)(x), sizes[-2:] if form else sizes[-1]
        )
    return functools.partial(transform, x)


def summary(step: Step) -> float:
    return float(step().abs().double().mean())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("shapes", nargs="*", default=list(SHAPES))
    parser.add_argument("--double", action="store_true")
    parser.add_argument("--threads", type=int, default=0)
    options = parser.parse_args()
    is_usual = options.threads == 1 and not options.double and set(options.shapes) <= SHAPES.keys()
    write = row_writer("fft", "input", is_usual)
    print_row("input", *TRANSFORMS)
    with Child("tapegrad", "fft") as ours, Child("torch", "fft") as theirs:
        for shape in options.shapes:
            cells = []
            for name in TRANSFORMS:
                spec = f"{name} {'float64' if options.double else 'float32'} {options.threads} {shape}"
                np.testing.assert_allclose(ours.build(spec), theirs.build(spec), rtol=1e-4, err_msg=spec)
                times = [
                    [child.turn(TURN_SECONDS)["seconds"] for child in (ours, theirs)] for _ in range(ROUNDS)
                ]
                ratio = statistics.median(peer / own for own, peer in times)
                cells.append(f"{statistics.median(own for own, _ in times) * 1e6:,.0f} µs, {ratio:.1f}x")
            write(SHAPES.get(shape, shape), *cells)


if __name__ == "__main__":
    main()
