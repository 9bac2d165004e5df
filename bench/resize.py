"""Times antialiased `interpolate` of colour images in tapegrad and in PyTorch, on one thread as in a loader's worker.

Each figure is PyTorch's best time divided by ours: above 1, tapegrad is faster.
"""

import functools
import itertools
import timeit
from types import ModuleType

import numpy as np
import torch
from numpy.typing import NDArray

import tapegrad as tg

SIZES = [
    ((375, 500), (224, 224)),
    ((1080, 1920), (256, 455)),
    ((32, 32), (224, 224)),
    ((613, 407), (299, 299)),
]


def best_seconds(library: ModuleType, images: NDArray[np.generic], size: tuple[int, int], mode: str) -> float:
    library.set_num_threads(1)
    resize = library.nn.functional.interpolate
    call = functools.partial(resize, library.from_numpy(images), size, mode=mode, antialias=True)
    return min(timeit.repeat(call, number=1, repeat=30))


def main() -> None:
    print(f"{'':28}", *(f"{height}x{width}".rjust(10) for (height, width), _ in SIZES))
    for dtype, layout, mode in itertools.product(
        ("uint8", "float32"), ("planes", "pixels"), ("bilinear", "bicubic")
    ):
        ratios = []
        for source, size in SIZES:
            images = (
                np.random.default_rng(0).integers(0, 256, (1, *source, 3)).astype(dtype).transpose(0, 3, 1, 2)
            )
            images = images.copy() if layout == "planes" else images
            ratios.append(best_seconds(torch, images, size, mode) / best_seconds(tg, images, size, mode))
        print(f"{dtype:9}{layout:9}{mode:10}", *(f"{ratio:10.1f}" for ratio in ratios))


if __name__ == "__main__":
    main()
