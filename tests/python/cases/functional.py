"""Activations, losses and distances. The NumPy side is each definition, written plainly."""

from .table import Case, Integers, Values, index, mask, positive, real, unit

WIDE = real(3, 4, low=-7.0, high=7.0)
PAIR = {"x": real(3, 4), "y": real(3, 4)}
SIGNS = "s = m * 2 - 1; "


def probability(*shape):
    return Values(shape, 0.05, 0.95)


def activation(name, arguments, reference):
    program = f"F.{name}(a{arguments}), F.{name}(a.clone(){arguments}, inplace=True)"
    return Case(program, f"[{reference}] * 2", a=WIDE)


def loss(call, terms, before="", **options):
    """One row for all three reductions."""
    program = f"[F.{call[:-1]}, reduction=r) for r in ('none', 'sum', 'mean')]"
    return Case(before + program, f"{before}e = {terms}; e, e.sum(), e.mean()", **options)


ACTIVATIONS = [
    activation("leaky_relu", ", 0.2", "np.where(a > 0, a, 0.2 * a)"),
    activation("rrelu", ", 0.1, 0.3", "np.where(a > 0, a, 0.2 * a)"),
    activation("elu", ", 0.7", "np.where(a > 0, a, 0.7 * np.expm1(a))"),
    activation("celu", ", 1.5", "np.where(a > 0, a, 1.5 * np.expm1(a / 1.5))"),
    activation("selu", "", "1.0507009873554805 * np.where(a > 0, a, 1.6732632423543772 * np.expm1(a))"),
    activation("mish", "", "a * np.tanh(np.logaddexp(a, 0))"),
    activation("hardtanh", ", -2.0, 3.0", "a.clip(-2, 3)"),
    activation("relu6", "", "a.clip(0, 6)"),
    activation("hardswish", "", "a * (a + 3).clip(0, 6) / 6"),
    activation("threshold", ", 0.0, -3.0", "np.where(a > 0, a, -3)"),
    # PyTorch's slope is a float32 sixth in every dtype.
    Case("F.hardsigmoid(a)", "(a + 3).clip(0, 6) / 6", a=WIDE, peer="values"),
    Case("F.logsigmoid(a), F.softplus(a)", "sp.log_expit(a), np.logaddexp(a, 0)", a=WIDE),
    Case("F.softplus(a, 2, 7)", "np.where(a > 3.5, a, np.logaddexp(2 * a, 0) / 2)", a=WIDE),
    Case("F.softsign(a), F.tanhshrink(a)", "a / (1 + abs(a)), a - np.tanh(a)", a=WIDE),
    Case("F.hardshrink(a, 1.0), F.softshrink(a, 1.0)", "a * (abs(a) > 1), a - a.clip(-1, 1)", a=real(2, 4)),
    Case("F.glu(a), F.softmin(a, 0)", "a[:, :2] * sp.expit(a[:, 2:]), sp.softmax(-a, 0)", a=real(3, 4)),
    Case("tg.prelu(a, w)", "np.where(a > 0, a, a * w[:, None])", a=real(2, 3, 2), w=unit(3)),
    Case("tg.prelu(a, w)", "np.where(a > 0, a, a * w)", a=real(4), w=unit(1)),
    Case(
        "F.dropout1d(a, 1.0), F.dropout2d(a[None], 0.0), F.dropout3d(a[None], 0.5, False), "
        "F.alpha_dropout(a, 1.0, True), F.feature_alpha_dropout(a, 0.5)",
        "a * 0, a[None], a[None], a * 0, a",
        a=real(2, 3, 2),
    ),
    Case(
        "tg.manual_seed(1); F.dropout2d(a, 0.25)",
        "a * ref.dropout_factors(1, (3, 4, 1, 1), 0.25)",
        a=real(3, 4, 2, 1),
        peer=False,
    ),
    Case("tg.manual_seed(1); F.gumbel_softmax(a, 2.0).sum(-1)", "np.ones(2)", a=real(2, 3), peer=False),
]

HUBER = "np.where(abs(x - y) < 0.75, (x - y) ** 2 / 2, 0.75 * (abs(x - y) - 0.375))"
BINARY = "-(y * np.log(x) + (1 - y) * np.log1p(-x))"
LOGITS = "-({} * y * sp.log_expit(x) + (1 - y) * sp.log_expit(-x))"
SOFT = {"x": real(3, 4), "y": probability(3, 4)}
COSINE = "(x * y).sum(1) / la.norm(x, axis=1) / la.norm(y, axis=1)"

LOSSES = [
    loss("mse_loss(x, y)", "(x - y) ** 2", **PAIR),
    loss("l1_loss(x, y)", "abs(x - y)", **PAIR),
    loss("huber_loss(x, y, delta=0.75)", HUBER, **PAIR),
    loss("smooth_l1_loss(x, y, beta=0.75)", f"{HUBER} / 0.75", **PAIR),
    Case(
        "F.mse_loss(x, y, weight=w), F.l1_loss(x, y, weight=w), F.huber_loss(x, y, 'mean', 0.75, w)",
        f"np.average((x - y) ** 2, None, w), np.average(abs(x - y), None, w), (w * {HUBER}).mean()",
        **PAIR,
        w=positive(3, 4),
    ),
    Case(
        "F.mse_loss(x, y, False), F.mse_loss(x, y, reduce=False), F.smooth_l1_loss(x, y, beta=0.0)",
        "((x - y) ** 2).sum(), (x - y) ** 2, abs(x - y).mean()",
        **PAIR,
    ),
    Case("F.mse_loss(x, x, reduction='sum'), F.huber_loss(x, x, 'none')", "0, x", x=real(0, 2)),
    loss("binary_cross_entropy(x, y)", BINARY, x=probability(3, 4), y=probability(3, 4)),
    loss(
        "binary_cross_entropy(x, y, w)",
        f"w * {BINARY}",
        x=probability(3, 4),
        y=probability(3, 4),
        w=positive(4),
        peer="values",
    ),
    loss("binary_cross_entropy_with_logits(x, y)", LOGITS.format(1), **SOFT),
    loss(
        "binary_cross_entropy_with_logits(x, y, w, pos_weight=p)",
        "w * " + LOGITS.format("p"),
        **SOFT,
        w=positive(3, 1),
        p=positive(4),
        peer="values",
    ),
    loss("multilabel_soft_margin_loss(x, y, w)", f"(w * {LOGITS.format(1)}).mean(1)", **SOFT, w=positive(4)),
    loss("kl_div(x, y)", "y * (np.log(y) - x)", **SOFT),
    Case("F.kl_div(x, y, reduction='batchmean', log_target=True)", "(np.exp(y) * (y - x)).sum() / 3", **PAIR),
    loss("nll_loss(x, t)", "-x[range(4), t]", x=real(4, 3), t=index(3, 4)),
    loss("nll_loss(x, t)", "-np.take_along_axis(x, t[:, None], 1)[:, 0]", x=real(2, 3, 2), t=index(3, 2, 2)),
    Case("F.nll_loss(x, t, None, None, 1)", "-x[range(8), t][t != 1].mean()", x=real(8, 3), t=index(3, 8)),
    Case(
        "F.nll_loss(x, t, w, ignore_index=1)",
        "-np.average(x[range(8), t], weights=w[t] * (t != 1))",
        x=real(8, 3),
        t=index(3, 8),
        w=positive(3),
        peer="values",
    ),
    loss(
        "gaussian_nll_loss(x, y, v, True)",
        "(np.log(2 * np.pi * v[:, None]) + (x - y) ** 2 / v[:, None]) / 2",
        **PAIR,
        v=positive(3),
    ),
    loss("poisson_nll_loss(x, y)", "np.exp(x) - y * x", x=real(3, 4), y=positive(3, 4)),
    Case(
        "F.poisson_nll_loss(x, y, False, True)",
        "(x - y * np.log(x + 1e-8) + (y > 1) * (y * np.log(y) - y + np.log(2 * np.pi * y) / 2)).mean()",
        x=positive(3, 4),
        y=positive(3, 4),
    ),
    loss("soft_margin_loss(x, y)", "np.logaddexp(0, -x * y)", **PAIR, peer="values"),
    loss("hinge_embedding_loss(x, s, 0.5)", "np.where(m, x, (0.5 - x).clip(0))", SIGNS, x=real(8), m=mask(8)),
    loss("margin_ranking_loss(x, y, s, 0.5)", "(0.5 - s * (x - y)).clip(0)", SIGNS, **PAIR, m=mask(3, 4)),
    loss(
        "cosine_embedding_loss(x, y, s, -0.5)",
        f"np.where(m, 1 - {COSINE}, ({COSINE} + 0.5).clip(0))",
        SIGNS,
        **PAIR,
        m=mask(3),
    ),
    loss(
        "triplet_margin_loss(x, y, z, 1.5, 3, 0.0, True)",
        "(1.5 + la.norm(x - y, 3, 1) - np.minimum(la.norm(x - z, 3, 1), la.norm(y - z, 3, 1))).clip(0)",
        **PAIR,
        z=real(3, 4),
    ),
    loss(
        "multi_margin_loss(x, t, 2, 0.5, w)",
        "w[t] * (((0.5 + x - x[range(3), t, None]).clip(0) ** 2).sum(1) - 0.25) / 4",
        x=real(3, 4),
        t=index(4, 3),
        w=positive(4),
        peer="values",
    ),
    loss(
        "multilabel_margin_loss(x, t)",
        "np.array([(1 + np.delete(r, c)[:, None] - r[c]).clip(0).sum() / 4 "
        "for r, c in ((r, c[np.cumsum(c < 0) == 0]) for r, c in zip(x, t))])",
        x=real(3, 4),
        t=Integers((3, 4), -1, 4),
    ),
]

MAPS = [
    Case(
        "F.normalize(x), F.normalize(x, 1, 0)",
        "x / la.norm(x, 2, 1, True), x / la.norm(x, 1, 0)",
        x=real(3, 4),
    ),
    Case("tg.cosine_similarity(x, y)", COSINE, **PAIR),
    Case(
        "tg.cosine_similarity(x, y, -1)", "x @ y / la.norm(x, axis=-1) / la.norm(y)", x=real(2, 3), y=real(3)
    ),
    Case("tg.pairwise_distance(x, y, 3, 0.5, True)", "la.norm(x - y + 0.5, 3, 1, True)", **PAIR),
    Case(
        "F.local_response_norm(x, 2, 0.5, 0.75, 2.0)",
        "s = np.pad(x * x, [(0, 0), (1, 0), (0, 0)]); x / (2 + (s[:, 1:] + s[:, :-1]) / 4) ** 0.75",
        x=real(2, 3, 2),
    ),
    Case("tg.pdist(x)", "la.norm(x[[0, 0, 1]] - x[[1, 2, 2]], axis=1)", x=real(3, 4)),
    Case(
        "F.bilinear(x, y, w, b)",
        "np.einsum('ni,oij,nj->no', x, w, y) + b",
        x=real(2, 3),
        y=real(2, 4),
        w=real(2, 3, 4),
        b=real(2),
    ),
    Case("F.one_hot(i, 5)", "np.eye(5)[i]", i=index(4, 2, 3)),
    Case("F.one_hot(i)", "np.eye(i.max() + 1)[i]", i=index(4, 3), batches=False),
    *(
        Case(
            f"F.embedding_bag(i, w, tg.tensor([0, 2, 2]), mode='{mode}'), "
            f"F.embedding_bag(i.reshape(2, 3), w, mode='{mode}')",
            f"np.stack([w[i[:2]].{mode}(0), w[0] * 0, w[i[2:]].{mode}(0)]), w[i.reshape(2, 3)].{mode}(1)",
            i=index(4, 6),
            w=real(4, 2),
        )
        for mode in ("sum", "mean", "max")
    ),
    Case(
        "F.embedding_bag(i, w, tg.tensor([0, 6]), mode='sum', per_sample_weights=s, "
        "include_last_offset=True, padding_idx=-1)",
        "((s * (i != 2)) @ w[i])[None]",
        i=index(3, 6),
        w=real(3, 2),
        s=real(6),
    ),
]

IMAGE = real(1, 2, 3, 4)
IMAGES = [
    Case(
        "F.pad(a, (1, 2, -1, 1), value=3)",
        "np.pad(a[1:], [(0, 1), (1, 2)], constant_values=3)",
        a=real(2, 3),
        kinds="fic",
    ),
    *(
        Case(
            f"F.pad(a, (2, 1, 0, 2), '{mode}')",
            f"np.pad(a, [(0, 0), (0, 2), (2, 1)], '{name}')",
            a=real(1, 3, 3),
        )
        for mode, name in [("reflect", "reflect"), ("replicate", "edge"), ("circular", "wrap")]
    ),
    Case(
        "F.interpolate(a, scale_factor=2), F.interpolate(a, (1, 2), mode='nearest-exact'), "
        "F.interpolate(a, (1, 2), mode='area')",
        "a.repeat(2, 2).repeat(2, 3), a[..., 1:2, 1::2], a.reshape(1, 2, 1, 3, 2, 2).mean((3, 5))",
        a=IMAGE,
    ),
    Case(
        "F.interpolate(a, 7, mode='linear'), F.interpolate(a, 7, mode='linear', align_corners=True)",
        "[np.interp(p, range(4), a[0, 0])[None, None] for p in ((np.arange(7) + 0.5) * 4 / 7 - 0.5, np.arange(7) / 2)]",
        a=real(1, 1, 4),
    ),
    Case(
        "F.interpolate(a, (1, 1), mode='bicubic')",
        "(a[..., 1:2, :] @ np.array([[-3], [19], [19], [-3]])) / 32",
        a=IMAGE,
    ),
    Case(
        "F.grid_sample(a, g, align_corners=True)",
        "h = lambda c, n: (1 - abs((c[..., None] + 1) * (n - 1) / 2 - np.arange(n))).clip(0); "
        "np.einsum('ncij,npqi,npqj->ncpq', a, h(g[..., 1], 3), h(g[..., 0], 4))",
        a=IMAGE,
        g=real(1, 2, 2, 2, low=-1.3, high=1.3),
        halves=False,
    ),
    Case(
        "F.affine_grid(m, (1, 1, 2, 3), True)",
        "np.stack(np.broadcast_arrays([-1, 0, 1], [[-1], [1]], 1), -1)[None] @ m[0].T",
        m=real(1, 2, 3),
    ),
    Case(
        "tg.pixel_shuffle(a, 2), tg.pixel_unshuffle(a, 2)",
        "a.reshape(2, 2, 2, 2).transpose(2, 0, 3, 1).reshape(1, 4, 4), a.reshape(16, 1, 1)",
        a=real(4, 2, 2),
        kinds="fi",
    ),
    Case(
        "F.unfold(a, 2, (2, 1), stride=2)",
        "np.stack([a[..., ::2, :2].reshape(1, 8), a[..., ::2, 2:].reshape(1, 8)], -1)",
        a=IMAGE,
    ),
    Case("F.fold(a, (1, 3), (1, 2))", "(np.append(a[0], 0) + np.append(0, a[1]))[None, None]", a=real(2, 2)),
]

STANDARDIZED = "m = {0}.mean({1}, keepdims=True); s = ({0}.var({1}, keepdims=True) + 0.5) ** -0.5; "
SURPRISE = "e = -sp.log_softmax(x @ w.T + b, 1)[range(5), t]; "
HEAD = {"x": real(5, 3), "w": real(4, 3), "b": real(4), "t": index(4, 5)}
FORMULAS = [
    Case("tg.channel_shuffle(a, 2)", "a[:, [0, 3, 1, 4, 2, 5]]", a=real(2, 6, 1), kinds="fic"),
    Case(
        "F.fractional_max_pool2d(a, (1, 2), (2, 3), _random_samples=a.new_full((1, 2, 2), 0.75))",
        "np.maximum(a[..., ::2, [0, 1, 3]], a[..., ::2, [1, 2, 4]])",
        a=real(1, 2, 3, 5),
    ),
    Case(
        "F.max_pool2d_with_indices(a, (1, 4))[1]",
        "a.argmax(-1)[..., None] + [[0], [4], [8]]",
        a=IMAGE,
        kinds="fi",
    ),
    Case(
        "F.conv_tbc(a, w, b)", "a[:-1] @ w[0] + a[1:] @ w[1] + b", a=real(3, 2, 2), w=real(2, 2, 3), b=real(3)
    ),
    Case(
        "F.grouped_mm(a, w, offs=tg.tensor([1, 1, 3], device='cpu')), "
        "F.grouped_mm(a.T, a, offs=tg.tensor([1, 4], device='cpu'))",
        "np.vstack([a[:1] @ w[0], a[1:3] @ w[2], np.zeros(3)]), np.stack([a[:1].T @ a[:1], a[1:].T @ a[1:]])",
        a=real(4, 2),
        w=real(3, 2, 3),
        peer=False,
    ),
    Case("F.linear_cross_entropy(x, w, t, linear_bias=b)", SURPRISE + "e.mean()", **HEAD),
    Case(
        "o = tg.nn.LinearCrossEntropyOptions(batch_chunk_size=2); "
        "F.linear_cross_entropy(x, w, t, linear_bias=b, ignore_index=1, options=o)",
        SURPRISE + "e[t != 1].mean()",
        **HEAD,
        peer="values",
    ),
    Case(
        "tg.native_layer_norm(a, [4], None, None, 0.5)",
        STANDARDIZED.format("a", 1) + "(a - m) * s, m, s",
        a=real(3, 4),
        peer="values",
    ),
    Case(
        "tg.native_batch_norm(a, None, None, None, None, True, 0.1, 0.5)",
        STANDARDIZED.format("a", 0) + "(a - m) * s, m[0], s[0]",
        a=real(3, 4),
        peer="values",
    ),
    Case(
        "tg.native_group_norm(a, None, None, 3, 4, 1, 1, 0.5)",
        STANDARDIZED.format("a", 1) + "(a - m) * s, m, s",
        a=real(3, 4),
    ),
    Case(
        "F.interpolate(a, (1, 1), mode='lanczos', antialias=True)",
        "d = np.arange(-1.5, 2) / 4; w = np.sinc(d) * np.sinc(d / 3); a @ w[:, None] / w.sum()",
        a=real(1, 2, 1, 4),
    ),
    Case(
        "F.interpolate(a.permute(0, 3, 1, 2), (4, 2), mode='area')",
        "a.reshape(1, 4, 2, 2, 2, 2).mean((2, 4)).transpose(0, 3, 1, 2)",
        a=real(1, 8, 4, 2),
    ),
    Case(
        "F.conv1d(a, w)",
        "(a[..., :-1] * w[..., :1] + a[..., 1:] * w[..., 1:]).sum(1)[:, None]",
        a=real(2, 2, 3),
        w=real(1, 2, 2),
        kinds="fic",
    ),
    Case("F.avg_pool1d(i, 2)", "np.trunc((i[:, ::2] + i[:, 1::2]) / 2)", i=Integers((2, 4), -9, 9)),
    Case(
        "F.silu(a), F.softsign(a)",
        "a / (1 + np.exp(-a)), a / (1 + abs(a))",
        a=real(4),
        kinds="fc",
        peer="values",
    ),
    Case(
        "F.rms_norm(a, [3], eps=0.5)",
        "a / np.sqrt((a * a).mean(1)[:, None] + 0.5)",
        a=positive(2, 3),
        kinds="fc",
    ),
    Case(
        "F.scaled_dot_product_attention(q, k, k, m, scale=1.0, enable_gqa=True)",
        "r = k.repeat(2, 0); sp.softmax(q @ r.swapaxes(1, 2) + m, -1) @ r",
        q=real(2, 4, 1, 2),
        k=real(2, 3, 2),
        m=real(2, 1, 1, 3),
    ),
]

ROWS = [*ACTIVATIONS, *LOSSES, *MAPS, *IMAGES, *FORMULAS]
