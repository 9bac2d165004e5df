"""The reference workloads, written once against the PyTorch-style API.

Each builder takes the library module (``torch`` or ``tapegrad``) and returns a function that runs
one whole step and returns its result as a 0-d tensor. Weights and data come from NumPy with a
fixed seed, so both libraries do the same arithmetic and their results can be compared.

``wrap`` is applied to the forward computation; pass ``torch.compile`` to time that peer. Where
matrix products dominate, ``step.flops`` counts the operations in them that one step needs.
"""

import ast
import itertools
import math

import numpy as np


def _same(fn):
    return fn


def _fill(lib, model, rng):
    """Gives every matrix the same values in every library; gains start at 1, biases at 0."""
    with lib.no_grad():
        for name, p in model.named_parameters():
            shape = tuple(p.shape)
            if len(shape) > 1:
                values = rng.standard_normal(shape) * 0.5 / math.sqrt(math.prod(shape[1:]))
            else:
                values = np.zeros(shape) if name.endswith("bias") else np.ones(shape)
            p.copy_(lib.tensor(values.astype(np.float32)))
    return model


def _trainer(lib, model, loss_fn, data, wrap, flops=0):
    optimizer = lib.optim.AdamW(model.parameters(), lr=1e-3, fused=True)
    loss_fn = wrap(loss_fn)

    def step():
        optimizer.zero_grad()
        loss = loss_fn()
        loss.backward()
        optimizer.step()
        return loss.detach()

    step.flops, step.model, step.loss, step.data = flops, model, loss_fn, data
    step.optimizer = optimizer
    return step


def chain(lib, wrap=_same, length=250, size=4):
    """1,000 tiny ops and their gradients: the cost of one op on the tape."""
    x = lib.tensor(np.linspace(0.1, 0.9, size, dtype=np.float32), requires_grad=True)

    def forward():
        y = x
        for _ in range(length):
            y = (y * x + 0.5).tanh() - x
        return y.sum()

    forward = wrap(forward)

    def step():
        x.grad = None
        forward().backward()
        return x.grad.sum()

    return step


def mlp(lib, wrap=_same, batch=128, sizes=(784, 512, 256, 10)):
    """A ReLU classifier trained with AdamW."""
    nn, rng = lib.nn, np.random.default_rng(0)
    layers = []
    for fan_in, fan_out in itertools.pairwise(sizes):
        layers += [nn.Linear(fan_in, fan_out), nn.ReLU()]
    model = _fill(lib, nn.Sequential(*layers[:-1]), rng)
    x = lib.tensor(rng.standard_normal((batch, sizes[0])).astype(np.float32))
    y = lib.tensor(rng.integers(0, sizes[-1], batch))
    weights = [fan_in * fan_out for fan_in, fan_out in itertools.pairwise(sizes)]
    flops = batch * (6 * sum(weights) - 2 * weights[0])
    return _trainer(lib, model, lambda: nn.functional.cross_entropy(model(x), y), (x, y), wrap, flops)


def mlp_tiny(lib, wrap=_same):
    """A network the size of a control policy: overhead matters as much as arithmetic."""
    return mlp(lib, wrap, batch=32, sizes=(16, 64, 64, 4))


def gpt(lib, wrap=_same, batch=12, context=64, width=128, heads=4, depth=4, vocab=65):
    """A GPT-2 style decoder with a tied head, at the size people train on a laptop."""
    nn, F, rng = lib.nn, lib.nn.functional, np.random.default_rng(0)

    class Block(nn.Module):
        def __init__(self):
            super().__init__()
            self.norm1, self.norm2 = nn.LayerNorm(width), nn.LayerNorm(width)
            self.qkv, self.out = nn.Linear(width, 3 * width), nn.Linear(width, width)
            self.up, self.down = nn.Linear(width, 4 * width), nn.Linear(4 * width, width)

        def forward(self, x):
            q, k, v = (
                part.view(batch, context, heads, -1).transpose(1, 2)
                for part in self.qkv(self.norm1(x)).split(width, dim=2)
            )
            mixed = F.scaled_dot_product_attention(q, k, v, is_causal=True)
            x = x + self.out(mixed.transpose(1, 2).reshape(batch, context, width))
            return x + self.down(F.gelu(self.up(self.norm2(x)), approximate="tanh"))

    class Decoder(nn.Module):
        def __init__(self):
            super().__init__()
            self.tokens, self.places = nn.Embedding(vocab, width), nn.Embedding(context, width)
            self.blocks = nn.Sequential(*(Block() for _ in range(depth)))
            self.norm, self.heads = nn.LayerNorm(width), heads

        def forward(self, ids):
            x = self.blocks(self.tokens(ids) + self.places(lib.arange(context, device=ids.device)))
            return F.linear(self.norm(x), self.tokens.weight)

    model = _fill(lib, Decoder(), rng)
    ids = rng.integers(0, vocab, (batch, context + 1))
    x, y = lib.tensor(ids[:, :-1]), lib.tensor(ids[:, 1:].reshape(-1))
    flops = 6 * batch * context * width * (depth * (12 * width + context) + vocab)
    return _trainer(
        lib, model, lambda net=model: F.cross_entropy(net(x).view(-1, vocab), y), (x, y), wrap, flops
    )


def gpt_medium(lib, wrap=_same):
    """The same decoder at 11 million parameters: matrix products dominate."""
    return gpt(lib, wrap, batch=4, context=256, width=384, heads=6, depth=6)


def cnn(lib, wrap=_same, batch=64, side=28, channels=(1, 32, 64)):
    """Two convolutions with batch norm and pooling, then a linear head."""
    nn, rng = lib.nn, np.random.default_rng(0)
    layers = []
    for c_in, c_out in itertools.pairwise(channels):
        conv = nn.Conv2d(c_in, c_out, 3, padding=1, bias=False)
        layers += [conv, nn.BatchNorm2d(c_out), nn.ReLU(), nn.MaxPool2d(2)]
    features = channels[-1] * (side >> (len(channels) - 1)) ** 2
    model = _fill(lib, nn.Sequential(*layers, nn.Flatten(), nn.Linear(features, 10)), rng)
    x = lib.tensor(rng.standard_normal((batch, channels[0], side, side)).astype(np.float32))
    y = lib.tensor(rng.integers(0, 10, batch))
    return _trainer(lib, model, lambda: nn.functional.cross_entropy(model(x), y), (x, y), wrap)


def pinn(lib, wrap=_same, points=1024, width=32, depth=4):
    """The residual of Burgers' equation: a gradient through second derivatives."""
    nn, rng = lib.nn, np.random.default_rng(0)
    layers = [nn.Linear(2, width), nn.Tanh()]
    for _ in range(depth - 1):
        layers += [nn.Linear(width, width), nn.Tanh()]
    model = _fill(lib, nn.Sequential(*layers, nn.Linear(width, 1)), rng)
    xt = lib.tensor(rng.uniform(-1, 1, (points, 2)).astype(np.float32), requires_grad=True)

    def residual():
        u = model(xt)[:, 0]
        (du,) = lib.autograd.grad(u.sum(), xt, create_graph=True)
        (ddu,) = lib.autograd.grad(du[:, 0].sum(), xt, create_graph=True)
        r = du[:, 1] + u * du[:, 0] - 0.01 / math.pi * ddu[:, 0] - xt[:, 0].sin()
        return (r * r).mean()

    return _trainer(lib, model, residual, (xt,), wrap)


WORKLOADS = {f.__name__: f for f in (chain, mlp_tiny, mlp, gpt, gpt_medium, cnn, pinn)}


def parse(spec):
    """The name and the sizes in a text like "mlp:batch=8,sizes=4x8x2"."""
    name, _, options = spec.partition(":")
    pairs = (option.split("=") for option in options.split(",") if option)
    return name, {key: ast.literal_eval(value.replace("x", ",")) for key, value in pairs}
