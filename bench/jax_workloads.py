"""The workloads as pure JAX functions, each a whole step under one `jax.jit`.

The weights and the data are taken from tapegrad's version, so the results can be compared.
"""

import inspect
import math

import jax
import jax.numpy as jnp
import numpy as np

import tapegrad
from workloads import WORKLOADS


def _linear(p, name, x):
    return x @ p[f"{name}.weight"].T + p[f"{name}.bias"]


def _layers(p, rank):
    return sorted((int(name.split(".")[0]) for name, value in p.items() if value.ndim == rank))


def _stack(p, x, activation):
    *hidden, last = _layers(p, 2)
    for layer in hidden:
        x = activation(_linear(p, layer, x))
    return _linear(p, last, x)


def _cross_entropy(logits, labels):
    return -jnp.take_along_axis(jax.nn.log_softmax(logits), labels[:, None], 1).mean()


def _standardized(x, axes):
    return (x - x.mean(axes, keepdims=True)) * jax.lax.rsqrt(x.var(axes, keepdims=True) + 1e-5)


def _norm(p, name, x, axes=-1):
    return _standardized(x, axes) * p[f"{name}.weight"] + p[f"{name}.bias"]


def _mlp(model, p, x, y):
    return _cross_entropy(_stack(p, x, jax.nn.relu), y)


def _gpt(model, p, ids, y):
    x = p["tokens.weight"][ids] + p["places.weight"]
    for block in (f"blocks.{i}" for i in range(len(model.blocks))):
        parts = jnp.split(_linear(p, f"{block}.qkv", _norm(p, f"{block}.norm1", x)), 3, -1)
        q, k, v = (part.reshape(*ids.shape, model.heads, -1) for part in parts)
        x += _linear(
            p, f"{block}.out", jax.nn.dot_product_attention(q, k, v, is_causal=True).reshape(x.shape)
        )
        x += _linear(
            p, f"{block}.down", jax.nn.gelu(_linear(p, f"{block}.up", _norm(p, f"{block}.norm2", x)))
        )
    return _cross_entropy((_norm(p, "norm", x) @ p["tokens.weight"].T).reshape(len(y), -1), y)


def _cnn(model, p, x, y):
    """In JAX's own layout, channels last. It keeps no running statistics."""
    x = x.transpose(0, 2, 3, 1)
    for layer in _layers(p, 4):
        x = jax.lax.conv_general_dilated(
            x, p[f"{layer}.weight"], (1, 1), "SAME", dimension_numbers=("NHWC", "OIHW", "NHWC")
        )
        x = jax.nn.relu(_norm(p, layer + 1, x, (0, 1, 2)))
        x = jax.lax.reduce_window(x, -jnp.inf, jax.lax.max, (1, 2, 2, 1), (1, 2, 2, 1), "VALID")
    return _cross_entropy(_stack(p, x.transpose(0, 3, 1, 2).reshape(len(x), -1), None), y)


def _pinn(model, p, xt):
    def u(points):
        return _stack(p, points, jnp.tanh)[:, 0]

    slopes = jax.grad(lambda points: u(points).sum())
    du, ddu = slopes(xt), jax.grad(lambda points: slopes(points)[:, 0].sum())(xt)
    r = du[:, 1] + u(xt) * du[:, 0] - 0.01 / math.pi * ddu[:, 0] - jnp.sin(xt[:, 0])
    return (r * r).mean()


def _adamw(loss_of, weights, data):
    def update(state, data):
        count, p, means, squares = state
        loss, gradients = jax.value_and_grad(loss_of)(p, *data)
        count += 1
        means = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * g, means, gradients)
        squares = jax.tree.map(lambda v, g: 0.999 * v + 0.001 * g * g, squares, gradients)

        def moved(w, m, v):
            return w * (1 - 1e-5) - 1e-3 * m / (1 - 0.9**count) / (jnp.sqrt(v / (1 - 0.999**count)) + 1e-8)

        return loss, (count, jax.tree.map(moved, p, means, squares), means, squares)

    compiled = jax.jit(update, donate_argnums=0)
    state = (jnp.zeros(()), weights, *(jax.tree.map(jnp.zeros_like, weights) for _ in range(2)))

    def step():
        nonlocal state
        loss, state = compiled(state, data)
        return loss.block_until_ready()

    return step


def _chain(length, size):
    def forward(x):
        y = x
        for _ in range(length):
            y = jnp.tanh(y * x + 0.5) - x
        return y.sum()

    compiled = jax.jit(lambda x: jax.grad(forward)(x).sum())
    x = jnp.asarray(np.linspace(0.1, 0.9, size, dtype=np.float32))
    return lambda: compiled(x).block_until_ready()


def build(name, sizes):
    if name == "chain":
        defaults = inspect.signature(WORKLOADS[name]).parameters
        return _chain(*(sizes.get(size, defaults[size].default) for size in ("length", "size")))
    source = WORKLOADS[name](tapegrad, **sizes)
    weights = {key: jnp.array(value.detach().numpy()) for key, value in source.model.named_parameters()}
    loss_of = {"mlp": _mlp, "gpt": _gpt, "cnn": _cnn, "pinn": _pinn}[name.partition("_")[0]]
    data = [jnp.array(tensor.detach().numpy()) for tensor in source.data]
    return _adamw(lambda *arguments: loss_of(source.model, *arguments), weights, data)
