"""Workloads shaped like published models, and written the way their authors write them.

The conventions are those of workloads.py. `train=False` times a forward pass in eval mode instead
of a training step. None has dropout, so that the libraries' results can be compared.
"""

import numpy as np

from workloads import _fill, _same


def _normal(lib, rng, *shape):
    return lib.tensor(rng.standard_normal(shape).astype(np.float32))


def _step(lib, model, loss_of, x, wrap, train):
    """`loss_of(x)` is the forward pass."""
    loss_of = wrap(loss_of)
    if not train:
        infer = lib.no_grad()(lambda: loss_of(x))
        infer.model, infer.loss_of, infer.input = model.eval(), loss_of, x
        return infer
    optimizer = lib.optim.SGD(model.parameters(), lr=1e-4, momentum=0.9, fused=True)

    def step():
        optimizer.zero_grad()
        loss = loss_of(x)
        loss.backward()
        optimizer.step()
        return loss.detach()

    step.optimizer = optimizer
    return step


def _classify(lib, model, batch, side, wrap, train, last):
    """`last` asks for the channels-last layout, which is PyTorch's faster one for convolutions."""
    rng = np.random.default_rng(0)
    model, x = _fill(lib, model, rng), _normal(lib, rng, batch, 3, side, side)
    if last:
        model, x = model.to(memory_format=lib.channels_last), x.contiguous(memory_format=lib.channels_last)
    y = lib.tensor(rng.integers(0, 10, batch))
    return _step(lib, model, lambda x: lib.nn.functional.cross_entropy(model(x), y), x, wrap, train)


def _conv_norm(nn, c_in, c_out, size, stride=1, groups=1):
    conv = nn.Conv2d(c_in, c_out, size, stride, size // 2, groups=groups, bias=False)
    return [conv, nn.BatchNorm2d(c_out)]


def resnet(lib, wrap=_same, batch=8, side=160, depth=18, train=True, last=False):
    """ResNet-18, or ResNet-50, whose blocks narrow their channels around the 3x3 convolution."""
    nn = lib.nn
    counts, growth = {18: ((2, 2, 2, 2), 1), 50: ((3, 4, 6, 3), 4)}[depth]

    class Block(nn.Module):
        def __init__(self, c_in, width, stride):
            super().__init__()
            c_out = width * growth
            plain = [(c_in, width, 3, stride), (width, c_out, 3)]
            narrowed = [(c_in, width, 1), (width, width, 3, stride), (width, c_out, 1)]
            layers = []
            for sizes in narrowed if growth > 1 else plain:
                layers += [*_conv_norm(nn, *sizes), nn.ReLU(inplace=True)]
            self.body = nn.Sequential(*layers[:-1])
            self.skip = nn.Sequential(*_conv_norm(nn, c_in, c_out, 1, stride) if c_in != c_out else [])

        def forward(self, x):
            y = self.body(x)
            y += self.skip(x)
            return y.relu_()

    layers, c_in = [*_conv_norm(nn, 3, 64, 7, 2), nn.ReLU(inplace=True), nn.MaxPool2d(3, 2, 1)], 64
    for width, count in zip((64, 128, 256, 512), counts, strict=True):
        for i in range(count):
            layers.append(Block(c_in, width, 1 if i or width == 64 else 2))
            c_in = width * growth
    model = nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(c_in, 10))
    step = _classify(lib, model, batch, side, wrap, train, last)
    # With gains of 1, the deeper one's steps are so chaotic that PyTorch's two layouts disagree.
    for block in model[4:-3] if depth > 18 else ():
        block.body[-1].weight.data.fill_(0.1)
    return step


def mobilenet(lib, wrap=_same, batch=8, side=160, train=True, last=False):
    """MobileNetV2: depthwise and 1x1 convolutions."""
    nn = lib.nn

    class Block(nn.Module):
        def __init__(self, c_in, c_out, stride, growth):
            super().__init__()
            wide = c_in * growth
            grow = [*_conv_norm(nn, c_in, wide, 1), nn.ReLU6(inplace=True)] if growth > 1 else []
            mix = [*_conv_norm(nn, wide, wide, 3, stride, groups=wide), nn.ReLU6(inplace=True)]
            self.body = nn.Sequential(*grow, *mix, *_conv_norm(nn, wide, c_out, 1))
            self.adds = stride == 1 and c_in == c_out

        def forward(self, x):
            return x + self.body(x) if self.adds else self.body(x)

    layers, c_in = [*_conv_norm(nn, 3, 32, 3, 2), nn.ReLU6(inplace=True)], 32
    stages = (
        (1, 16, 1, 1),
        (6, 24, 2, 2),
        (6, 32, 3, 2),
        (6, 64, 4, 2),
        (6, 96, 3, 1),
        (6, 160, 3, 2),
        (6, 320, 1, 1),
    )
    for growth, c_out, count, stride in stages:
        for i in range(count):
            layers.append(Block(c_in, c_out, 1 if i else stride, growth))
            c_in = c_out
    head = [
        *_conv_norm(nn, 320, 1280, 1),
        nn.ReLU6(),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        nn.Linear(1280, 10),
    ]
    return _classify(lib, nn.Sequential(*layers, *head), batch, side, wrap, train, last)


def unet(lib, wrap=_same, batch=8, side=32, width=64, train=True):
    """A diffusion model's U-Net: group norm, SiLU, skips joined by cat, and upsampling."""
    nn, F, rng = lib.nn, lib.nn.functional, np.random.default_rng(0)

    class Block(nn.Module):
        def __init__(self, c_in, c_out):
            super().__init__()
            self.a = nn.Sequential(nn.GroupNorm(8, c_in), nn.SiLU(), nn.Conv2d(c_in, c_out, 3, padding=1))
            self.b = nn.Sequential(nn.GroupNorm(8, c_out), nn.SiLU(), nn.Conv2d(c_out, c_out, 3, padding=1))
            self.time, self.skip = nn.Linear(32, c_out), nn.Conv2d(c_in, c_out, 1)

        def forward(self, x, t):
            return self.skip(x) + self.b(self.a(x) + self.time(t)[:, :, None, None])

    class UNet(nn.Module):
        def __init__(self):
            super().__init__()
            self.first, self.last = nn.Conv2d(3, width, 3, padding=1), nn.Conv2d(width, 3, 3, padding=1)
            self.down, self.middle = Block(width, width), Block(width, 2 * width)
            self.shrink, self.up = nn.Conv2d(width, width, 4, 2, 1), Block(3 * width, width)

        def forward(self, x, t):
            skip = self.down(self.first(x), t)
            grown = F.interpolate(self.middle(self.shrink(skip), t), scale_factor=2.0, mode="bilinear")
            return self.last(self.up(lib.cat([grown, skip], 1), t))

    model, t = _fill(lib, UNet(), rng), _normal(lib, rng, batch, 32)
    x, noise = _normal(lib, rng, batch, 3, side, side), _normal(lib, rng, batch, 3, side, side)
    return _step(lib, model, lambda x: F.mse_loss(model(x, t), noise), x, wrap, train)


def lstm(lib, wrap=_same, batch=20, length=35, width=200, vocab=10000, train=True):
    """A word-level language model with two LSTM layers."""
    nn, F, rng = lib.nn, lib.nn.functional, np.random.default_rng(0)
    parts = [nn.Embedding(vocab, width), nn.LSTM(width, width, 2), nn.Linear(width, vocab)]
    embed, core, head = model = _fill(lib, nn.ModuleList(parts), rng)
    x, y = (lib.tensor(rng.integers(0, vocab, (length, batch))) for _ in range(2))

    def loss(x):
        return F.nll_loss(F.log_softmax(head(core(embed(x))[0]).view(-1, vocab), dim=1), y.view(-1))

    return _step(lib, model, loss, x, wrap, train)


def encoder(lib, wrap=_same, batch=8, length=128, width=384, depth=6, train=True):
    """A sentence encoder the size of MiniLM, on a padded batch."""
    nn, F, rng = lib.nn, lib.nn.functional, np.random.default_rng(0)
    layer = nn.TransformerEncoderLayer(width, 12, 4 * width, 0.0, "gelu", batch_first=True)
    parts = [nn.Embedding(30522, width), nn.TransformerEncoder(layer, depth, enable_nested_tensor=False)]
    embed, core = model = _fill(lib, nn.ModuleList(parts), rng)
    x, y = lib.tensor(rng.integers(0, 30522, (batch, length))), lib.tensor(rng.integers(0, width, batch))
    padding = lib.tensor(np.arange(length) >= rng.integers(length // 2, length + 1, (batch, 1)))
    return _step(
        lib,
        model,
        lambda x: F.cross_entropy(core(embed(x), src_key_padding_mask=padding)[:, 0], y),
        x,
        wrap,
        train,
    )


def llama(lib, wrap=_same, batch=2, length=256, width=256, depth=4, vocab=16000, train=True):
    """A Llama decoder whose norms, rotations and shared heads are spelled out in small ops."""
    nn, F, rng = lib.nn, lib.nn.functional, np.random.default_rng(0)
    heads, shared, size = width // 32, width // 128, 32
    angles = np.tile(np.outer(np.arange(length), 1e4 ** (-np.arange(0, size, 2) / size)), 2).astype(
        np.float32
    )
    cos, sin = lib.tensor(np.cos(angles)), lib.tensor(np.sin(angles))

    def norm(x, gain):
        return gain * (x * lib.rsqrt(x.pow(2).mean(-1, keepdim=True) + 1e-6))

    def rotate(x):
        return x * cos + lib.cat((-x[..., size // 2 :], x[..., : size // 2]), dim=-1) * sin

    def repeat(x):
        return x[:, :, None].expand(-1, -1, heads // shared, -1, -1).reshape(batch, heads, length, size)

    class Block(nn.Module):
        def __init__(self):
            super().__init__()
            self.gain1, self.gain2 = (nn.Parameter(lib.ones(width)) for _ in range(2))
            sizes = (width, shared * size, shared * size, width, 3 * width, 3 * width)
            self.q, self.k, self.v, self.o, self.gate, self.up = (
                nn.Linear(width, n, bias=False) for n in sizes
            )
            self.down = nn.Linear(3 * width, width, bias=False)

        def forward(self, x):
            h = norm(x, self.gain1)
            q, k, v = (f(h).view(batch, length, -1, size).transpose(1, 2) for f in (self.q, self.k, self.v))
            mixed = F.scaled_dot_product_attention(rotate(q), repeat(rotate(k)), repeat(v), is_causal=True)
            x = x + self.o(mixed.transpose(1, 2).reshape(batch, length, width))
            h = norm(x, self.gain2)
            return x + self.down(F.silu(self.gate(h)) * self.up(h))

    model = _fill(lib, nn.Sequential(nn.Embedding(vocab, width), *(Block() for _ in range(depth))), rng)
    x, y = (lib.tensor(rng.integers(0, vocab, (batch, length))) for _ in range(2))
    return _step(
        lib,
        model,
        lambda x: F.cross_entropy(F.linear(model(x), model[0].weight).flatten(0, 1), y.flatten()),
        x,
        wrap,
        train,
    )


def graph(lib, wrap=_same, nodes=20000, edges=200000, width=64, train=True):
    """Message passing: gather along the edges, and add into the nodes."""
    nn, F, rng = lib.nn, lib.nn.functional, np.random.default_rng(0)
    model = _fill(lib, nn.ModuleList(nn.Linear(width, width) for _ in range(3)), rng)
    x, y = _normal(lib, rng, nodes, width), lib.tensor(rng.integers(0, width, nodes))
    source, target = lib.tensor(rng.integers(0, nodes, (2, edges)))
    weight = _normal(lib, rng, edges, 1) * 0.3

    def loss(x):
        h = x
        for layer in model:
            messages = layer(h).index_select(0, source) * weight
            h = (
                h.new_zeros(nodes, width)
                .scatter_add_(0, target[:, None].expand_as(messages), messages)
                .relu()
            )
        return F.cross_entropy(h, y)

    return _step(lib, model, loss, x, wrap, train)


def gp(lib, wrap=_same, points=1500, features=8):
    """A Gaussian process's marginal likelihood in float32, through a Cholesky factor."""
    nn, rng = lib.nn, np.random.default_rng(0)
    model = nn.ParameterList([lib.zeros(features), lib.zeros(())])
    x, y = _normal(lib, rng, points, features), _normal(lib, rng, points, 1)

    def loss(x):
        scaled = x * model[0].exp()
        squares = scaled.square().sum(1)
        kernel = (scaled @ scaled.T - (squares[:, None] + squares) / 2).exp() + model[1].exp() * lib.eye(
            points, device=x.device
        )
        factor = lib.linalg.cholesky(kernel)
        return ((y * lib.cholesky_solve(y, factor)).sum() / 2 + factor.diagonal().log().sum()) / points

    return _step(lib, model, loss, x, wrap, True)


ARCHITECTURES = {f.__name__: f for f in (resnet, mobilenet, unet, lstm, encoder, llama, graph, gp)}
