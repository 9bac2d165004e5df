"""Convolutions, pooling and recurrent layers in plain NumPy loops."""

import itertools

import numpy as np
from scipy.special import expit


def _each(value, rank):
    return tuple(value) if isinstance(value, tuple | list) else (value,) * rank


def _tap_slices(kernel, outputs, stride, dilation):
    for tap in np.ndindex(*kernel):
        axes = zip(tap, outputs, stride, dilation, strict=True)
        yield tap, (..., *(slice(t * d, t * d + (n - 1) * s + 1, s) for t, n, s, d in axes))


def _with_bias(y, b):
    return y if b is None else y + b.reshape(-1, *[1] * (y.ndim - 2))


def conv(x, w, b=None, stride=1, padding=0, dilation=1, groups=1):
    rank = w.ndim - 2
    stride, padding, dilation = (_each(value, rank) for value in (stride, padding, dilation))
    x = np.pad(x, [(0, 0), (0, 0), *(_each(p, 2) for p in padding)])
    axes = zip(x.shape[2:], w.shape[2:], stride, dilation, strict=True)
    outputs = [(n - (k - 1) * d - 1) // s + 1 for n, k, s, d in axes]
    x, grouped = x.reshape(len(x), groups, w.shape[1], *x.shape[2:]), w.reshape(groups, -1, *w.shape[1:])
    y = sum(
        np.einsum("ngc...,goc->ngo...", x[window], grouped[(..., *tap)])
        for tap, window in _tap_slices(w.shape[2:], outputs, stride, dilation)
    )
    return _with_bias(y.reshape(len(x), len(w), *outputs), b)


def conv_transpose(y, w, b=None, stride=1, padding=0, extra=0, groups=1, dilation=1):
    rank = w.ndim - 2
    stride, padding, extra, dilation = (_each(value, rank) for value in (stride, padding, extra, dilation))
    axes = zip(y.shape[2:], w.shape[2:], stride, dilation, extra, strict=True)
    sizes = [(n - 1) * s + (k - 1) * d + 1 + e for n, k, s, d, e in axes]
    x = np.zeros((len(y), groups, w.shape[1], *sizes), y.dtype)
    parts, grouped = y.reshape(len(y), groups, -1, *y.shape[2:]), w.reshape(groups, -1, *w.shape[1:])
    for tap, window in _tap_slices(w.shape[2:], y.shape[2:], stride, dilation):
        x[window] += np.einsum("ngo...,goc->ngc...", parts, grouped[(..., *tap)])
    x = x[(..., *(slice(p, n - p) for p, n in zip(padding, sizes, strict=True)))]
    return _with_bias(x.reshape(len(y), -1, *x.shape[3:]), b)


def windows(size, kernel, stride=None, padding=0, dilation=1, ceil=False):
    """The positions in each window along one axis, padding included."""
    stride, reach = stride or kernel, (kernel - 1) * dilation + 1
    last = min(size + padding - reach + (stride - 1) * ceil, size - 1 if ceil else size + padding)
    return [
        range(start, min(start + reach, size + padding), dilation)
        for start in range(-padding, last + 1, stride)
    ]


def adaptive(size, count):
    return [range(i * size // count, -(-(i + 1) * size // count)) for i in range(count)]


def _pool(x, axes, reduce):
    rank = len(axes)
    numbers = np.arange(np.prod(x.shape[-rank:])).reshape(x.shape[-rank:])
    planes = x.reshape(*x.shape[:-rank], numbers.size)
    results = []
    for window in itertools.product(*axes):
        inside = [[i for i in span if 0 <= i < n] for span, n in zip(window, numbers.shape, strict=True)]
        places = numbers[np.ix_(*inside)].ravel()
        results.append(reduce(planes[..., places], places, np.prod([len(span) for span in window])))
    return np.stack(results, -1).reshape(*x.shape[:-rank], *map(len, axes))


def max_pool(x, *axes):
    return _pool(x, axes, lambda values, places, _: values.max(-1))


def argmax_pool(x, *axes):
    return _pool(x, axes, lambda values, places, _: places[values.argmax(-1)])


def avg_pool(x, *axes, pads=True, divisor=None):
    return _pool(
        x, axes, lambda values, places, size: values.sum(-1) / (divisor or (size if pads else len(places)))
    )


def channel_norm(x, axes, w=None, b=None, eps=1e-5):
    z = (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + eps)
    return _with_bias(z if w is None else z * w.reshape(-1, *[1] * (x.ndim - 2)), b)


def recur(mode, x, h, c, w_ih, w_hh, b_ih=0, b_hh=0, w_hr=None):
    outputs = []
    for row in x:
        a, b = row @ w_ih.T + b_ih, h @ w_hh.T + b_hh
        if mode == "LSTM":
            i, f, g, o = np.split(a + b, 4, -1)
            c = expit(f) * c + expit(i) * np.tanh(g)
            h = expit(o) * np.tanh(c)
            h = h if w_hr is None else h @ w_hr.T
        elif mode == "GRU":
            r, z, _ = np.split(expit(a + b), 3, -1)
            h = (1 - z) * np.tanh(np.split(a, 3, -1)[2] + r * np.split(b, 3, -1)[2]) + z * h
        else:
            h = np.tanh(a + b) if mode == "RNN_TANH" else np.maximum(a + b, 0)
        outputs.append(h)
    return (np.stack(outputs), c) if mode == "LSTM" else (np.stack(outputs),)
