"""The time that a loader takes for a batch, and that of saving and loading, against PyTorch, for the manual's tables."""

import tempfile
import time
from pathlib import Path

import numpy as np
import torch

import tapegrad as tg
from manual import write_row


def best_seconds(action):
    times = []
    for _ in range(3):
        start = time.perf_counter()
        action()
        times.append(time.perf_counter() - start)
    return min(times)


def loaders(lib):
    data = lib.utils.data
    pairs = data.TensorDataset(lib.rand(20_000, 784), lib.randint(10, (20_000,)))
    arrays = [(np.ones(784, np.float32), n % 10) for n in range(20_000)]
    images = [lib.rand(3, 224, 224)] * 2000
    return {
        "`TensorDataset`, 128 x 784, shuffled": data.DataLoader(pairs, 128, shuffle=True),
        "list of (array, int), 128 x 784, shuffled": data.DataLoader(arrays, 128, shuffle=True),
        "1 worker, 32 x 3 x 224 x 224": data.DataLoader(images, 32, num_workers=1),
    }


def loading(lib):
    return {
        name: best_seconds(lambda loader=loader: sum(1 for _ in loader)) / len(loader)
        for name, loader in loaders(lib).items()
    }


def saving(lib):
    state = {str(n): lib.rand(1000, 1000) for n in range(64)}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "state.pt")
        return {
            "`save`": best_seconds(lambda: lib.save(state, path)),
            "`load`": best_seconds(lambda: lib.load(path)),
        }


if __name__ == "__main__":
    for page, measure in (("data", loading), ("files", saving)):
        ours, theirs = measure(tg), measure(torch)
        for name in ours:
            write_row("tapegrad, ms", name, f"{1e3 * ours[name]:.3g}", f"{1e3 * theirs[name]:.3g}", page=page)
