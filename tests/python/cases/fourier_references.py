"""The short-time transforms, one frame at a time, and SciPy's transforms and windows."""

import numpy as np
import scipy.fft as fft  # noqa: F401


def window(name, length, is_periodic=False):
    import scipy.signal

    return scipy.signal.get_window(name, length, is_periodic)


def framed(window, size):
    before = (size - len(window)) // 2
    return np.pad(window, (before, size - len(window) - before))


def stft(x, size, hop, window, pad="reflect"):
    """Both halves of each spectrum."""
    x = np.pad(x, [(0, 0)] * (x.ndim - 1) + [(size // 2, size // 2)], pad) if pad else x
    starts = range(0, x.shape[-1] - size + 1, hop)
    return np.stack([np.fft.fft(x[..., t : t + size] * framed(window, size)) for t in starts], -1)


def overlap_add(frames, hop, window):
    """(..., size, frames) -> (..., time), with the padding."""
    *batch, size, count = frames.shape
    window = framed(window, size)
    total = np.zeros((*batch, size + hop * (count - 1)), frames.dtype)
    weight = np.zeros(total.shape[-1], window.dtype)
    for t in range(count):
        total[..., t * hop : t * hop + size] += frames[..., t] * window
        weight[t * hop : t * hop + size] += window**2
    return total / np.where(weight == 0, 1, weight)
