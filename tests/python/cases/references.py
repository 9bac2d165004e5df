"""NumPy versions of the ops that NumPy lacks."""

import itertools

import numpy as np
import scipy.special


def H(a):
    return np.swapaxes(a, -1, -2).conj()


def scatter(table, dim, index, source, combine=lambda old, new: new):
    out = table.copy()
    for position in np.ndindex(index.shape):
        place = list(position)
        place[dim] = index[position]
        out[tuple(place)] = combine(out[tuple(place)], source[position] if np.ndim(source) else source)
    return out


def scatter_reduce(table, dim, index, source, reduce, include_self=True):
    groups = np.empty(table.shape, object)
    for place in np.ndindex(table.shape):
        groups[place] = ()
    groups = scatter(groups, dim, index, source, lambda old, new: (*old, new))
    out = table.copy()
    for place in np.ndindex(table.shape):
        if groups[place]:
            out[place] = reduce([*groups[place], *([table[place]] if include_self else [])])
    return out


def standardize(x, rank, eps, centred=True):
    axes = tuple(range(-rank, 0))
    x = x - x.mean(axes, keepdims=True) * centred
    return x / np.sqrt((x * x).mean(axes, keepdims=True) + eps)


def attention(q, k, v, mask=None, causal=False, scale=None):
    if q.ndim > 2 and k.ndim > 2 and 1 < k.shape[-3] < q.shape[-3]:
        k, v = (np.repeat(x, q.shape[-3] // k.shape[-3], -3) for x in (k, v))
    scores = q @ H(k) * (q.shape[-1] ** -0.5 if scale is None else scale)
    if mask is not None:
        scores = np.where(mask, scores, -np.inf) if mask.dtype == bool else scores + mask
    if causal:
        scores = np.where(np.tri(*scores.shape[-2:], dtype=bool), scores, -np.inf)
    sees_any = (scores > -np.inf).any(-1, keepdims=True)
    return np.where(sees_any, scipy.special.softmax(np.where(sees_any, scores, 0), -1), 0) @ v


def rope(x, offset=0, base=10000.0, interleaved=False, frequencies=None):
    pairs = x.shape[-1] // 2
    rates = base ** (-np.arange(pairs) / pairs) if frequencies is None else frequencies
    first, second = (np.s_[0::2], np.s_[1::2]) if interleaved else (np.s_[:pairs], np.s_[pairs:])
    turned = (x[..., first] + 1j * x[..., second]) * np.exp(
        1j * np.outer(np.arange(x.shape[-2]) + offset, rates)
    )
    out = np.empty_like(x)
    out[..., first], out[..., second] = turned.real, turned.imag
    return out


def cross_entropy(x, target, weight=None, ignore=-100, reduction="mean", smoothing=0.0):
    log_p = np.moveaxis(scipy.special.log_softmax(x, min(x.ndim - 1, 1)), min(x.ndim - 1, 1), -1)
    classes = log_p.shape[-1]
    weight = np.ones(classes) if weight is None else weight
    if target.dtype.kind == "f":
        shares, counted, total = np.moveaxis(target, 1, -1), 1, log_p.size / classes
    else:
        shares, counted = np.arange(classes) == target[..., None], target != ignore
        total = ((shares * weight).sum(-1) * counted).sum()
    losses = -((shares * (1 - smoothing) + smoothing / classes) * weight * log_p).sum(-1) * counted
    return {"none": losses, "sum": losses.sum(), "mean": losses.sum() / total}[reduction]


def phased(columns):
    pivots = np.take_along_axis(columns, abs(columns).argmax(-2, keepdims=True), -2)
    return columns * (pivots / abs(pivots)).conj()


def philox(counter, key):
    """Philox 4x32-10, from its paper."""
    c, (k0, k1) = list(counter), key
    for _ in range(10):
        (high0, low0), (high1, low1) = divmod(0xD2511F53 * c[0], 1 << 32), divmod(0xCD9E8D57 * c[2], 1 << 32)
        c = [high1 ^ c[1] ^ k0, low1, high0 ^ c[3] ^ k1, low0]
        k0, k1 = (k0 + 0x9E3779B9) % (1 << 32), (k1 + 0xBB67AE85) % (1 << 32)
    return c


def dropout_factors(seed, shape, p):
    """What the first dropout after `manual_seed` multiplies by. The words come in groups of 4 by 16 counters."""
    words = [philox([i // 64 * 16 + i % 16, 0, 0, 0], [seed, 0])[i % 64 // 16] for i in range(np.prod(shape))]
    return (np.reshape(words, shape) >= p * 2**32) / (1 - p)


def ctc_loss(log_probs, targets, input_lengths, target_lengths, reduction, blank=0):
    """By listing every path."""
    losses = []
    for n, (steps, length) in enumerate(zip(input_lengths, target_lengths, strict=True)):
        paths = itertools.product(range(log_probs.shape[2]), repeat=steps)
        good = [
            p
            for p in paths
            if [c for c, _ in itertools.groupby(p) if c != blank] == list(targets[n][:length])
        ]
        losses.append(-scipy.special.logsumexp([log_probs[range(steps), n, path].sum() for path in good]))
    return {
        "none": np.array(losses),
        "sum": sum(losses),
        "mean": np.mean(losses / np.maximum(target_lengths, 1)),
    }[reduction]
