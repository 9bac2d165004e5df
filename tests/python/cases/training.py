from .table import Case, Integers, index, mask, positive, real

HEADS = {"q": real(2, 2, 3, 2), "k": real(2, 2, 4, 2), "v": real(2, 2, 4, 3)}
ATTEND = "F.scaled_dot_product_attention"

ROWS = [
    Case("F.relu(a), F.relu(a.clone(), inplace=True)", "[np.maximum(a, 0)] * 2", a=real(2, 3)),
    Case("F.silu(a), F.silu(a.clone(), inplace=True)", "[a * sp.expit(a)] * 2", a=real(2, 3)),
    Case("F.gelu(a)", "a * sp.ndtr(a)", a=real(2, 3)),
    Case(
        "F.gelu(a, approximate='tanh')",
        "a * (1 + np.tanh(np.sqrt(2 / np.pi) * (a + 0.044715 * a**3))) / 2",
        a=real(2, 3),
    ),
    Case("F.softmax(a, 0), F.log_softmax(a, -1)", "sp.softmax(a, 0), sp.log_softmax(a, -1)", a=real(2, 3)),
    *(
        Case("F.linear(x, w, b)", "x @ w.T + b", x=real(*shape), w=real(4, 3), b=real(4), kinds="fic")
        for shape in [(3,), (2, 3), (2, 2, 3), (0, 3)]
    ),
    Case("F.linear(x, w), F.linear(x, w[0])", "x @ w.T, x @ w[0]", x=real(2, 3), w=real(4, 3), kinds="fic"),
    Case("F.mixed_linear(x, w, b)", "x @ w.T + b", x=real(2, 3), w=real(4, 3), b=real(4), peer=False),
    # Multiples of a power of two, up to 127 of them, lose nothing in 8 bits, and float64 inputs are not rounded.
    Case(
        "w = tg.cat([i, i[:, :1] * 0 + 127], 1); packed = F.quantize_weight(w / 64)\n"
        "F.quantized_linear(x.double(), packed, 4, b).to(x.dtype), F.quantized_embedding(j, packed, 4, 3)",
        "w = np.concatenate([i, i[:, :1] * 0 + 127], 1) / 64\nx @ w.T + b, w[j].astype(np.float32)",
        x=real(2, 3),
        b=real(4),
        i=index(127, 4, 2, negative=True),
        j=index(4, 5),
        peer=False,
    ),
    Case("F.embedding(i, w)", "w[i]", i=index(4, 2, 3), w=real(4, 2)),
    Case(
        "F.embedding(i, w * tg.tensor([[1], [0], [1]]), padding_idx=1)",
        "(w * [[1], [0], [1]])[i]",
        i=index(3, 6),
        w=real(3, 2),
    ),
    Case(
        "F.dropout(a, 0.5, training=False), F.dropout(a, 0.0), F.dropout(a, 1.0)", "a, a, a * 0", a=real(2, 3)
    ),
    Case(
        "tg.manual_seed(1); F.dropout(a, 0.25)",
        "a * ref.dropout_factors(1, a.shape, 0.25)",
        a=real(3, 5),
        peer=False,
    ),
    Case(
        "F.layer_norm(x, (4,), w, b)",
        "ref.standardize(x, 1, 1e-5) * w + b",
        x=real(2, 3, 4),
        w=real(4),
        b=real(4),
    ),
    Case(
        "F.layer_norm(x, (2, 3), None, b, 0.1), F.layer_norm(x, (3,))",
        "ref.standardize(x, 2, 0.1) + b, ref.standardize(x, 1, 1e-5)",
        x=real(2, 3),
        b=real(2, 3),
    ),
    Case("F.layer_norm(x, (3,), w)", "x", x=real(0, 3), w=real(3)),
    Case(
        "F.rms_norm(x, (4,), w, 1e-3)", "ref.standardize(x, 1, 1e-3, False) * w", x=real(2, 3, 4), w=real(4)
    ),
    Case("F.rms_norm(x, (3, 2))", "ref.standardize(x, 2, 0, False)", x=real(2, 3, 2)),
    *(
        Case(
            f"F.cross_entropy(x, t, reduction='{name}')",
            f"ref.cross_entropy(x, t, reduction='{name}')",
            x=real(4, 3),
            t=index(3, 4),
        )
        for name in ("mean", "sum", "none")
    ),
    Case(
        "F.cross_entropy(x, t, ignore_index=1)",
        "ref.cross_entropy(x, t, ignore=1)",
        x=real(8, 3),
        t=index(3, 8),
    ),
    Case("F.cross_entropy(x, t)", "ref.cross_entropy(x, t)", x=real(3), t=index(3)),
    Case(
        "F.cross_entropy(x, t, reduction='none')",
        "ref.cross_entropy(x, t, reduction='none')",
        x=real(2, 3, 2),
        t=index(3, 2, 2),
    ),
    Case(
        "F.cross_entropy(x, t, w, ignore_index=0, label_smoothing=0.2)",
        "ref.cross_entropy(x, t, w, 0, smoothing=0.2)",
        x=real(8, 3),
        t=index(3, 8),
        w=positive(3),
        peer="values",
    ),
    Case(
        "F.cross_entropy(x, p, w, label_smoothing=0.1)",
        "ref.cross_entropy(x, p, w, smoothing=0.1)",
        x=real(2, 3),
        p=positive(2, 3),
        w=positive(3),
    ),
    Case(f"{ATTEND}(q, k, v)", "ref.attention(q, k, v)", **HEADS),
    Case(
        f"{ATTEND}(q, k, v, is_causal=True, scale=0.3)",
        "ref.attention(q, k, v, causal=True, scale=0.3)",
        **HEADS,
    ),
    Case(f"{ATTEND}(q, k, v, m)", "ref.attention(q, k, v, m)", **HEADS, m=mask(2, 1, 3, 4)),
    Case(f"{ATTEND}(q, k, v, b)", "ref.attention(q, k, v, b)", **HEADS, b=real(3, 4)),
    Case(
        f"{ATTEND}(q, k, v, m, is_causal=True)",
        "ref.attention(q, k, v, m, True)",
        **HEADS,
        m=mask(2, 1, 1, 4),
        peer=False,
    ),
    Case(
        f"{ATTEND}(q, k, v, is_causal=True, enable_gqa=True)",
        "ref.attention(q, k, v, causal=True)",
        q=real(4, 3, 2),
        k=real(2, 3, 2),
        v=real(2, 3, 2),
    ),
    Case(
        f"{ATTEND}(q, k, v)", "ref.attention(q, k, v)", q=real(2, 2, 3, 2), k=real(4, 2), v=real(2, 1, 4, 3)
    ),
    Case(f"{ATTEND}(q, q, q, is_causal=True)", "ref.attention(q, q, q, causal=True)", q=real(3, 2)),
    Case(f"{ATTEND}(q, k, k)", "q * 0", q=real(2, 3, 2), k=real(2, 0, 2)),
    Case(
        f"tg.manual_seed(2); {ATTEND}(q, k, v, dropout_p=0.4)",
        "ref.attention(q, k, np.eye(4)) * ref.dropout_factors(2, (2, 2, 3, 4), 0.4) @ v",
        **HEADS,
        peer=False,
    ),
    *(
        Case(
            f"F.ctc_loss(x.log_softmax(2), t, (6, 5, 2), (3, 2, 0), reduction='{name}')",
            f"ref.ctc_loss(sp.log_softmax(x, 2), t, (6, 5, 2), (3, 2, 0), '{name}')",
            x=real(6, 3, 3),
            t=Integers((3, 3), 1, 3),
            halves=False,
        )
        for name in ("none", "mean")
    ),
    Case(
        "F.ctc_loss(x.log_softmax(2), tg.tensor([0, 0, 1]), tg.tensor([2, 3]), tg.tensor([2, 1]), 2, 'sum', True)",
        "ref.ctc_loss(sp.log_softmax(x, 2)[:, 1:], [[1]], [3], [1], 'sum', blank=2)",
        x=real(3, 2, 3),
        halves=False,
    ),
    Case(
        "F.ctc_loss(x, t, 4, 2)",
        "ref.ctc_loss(x[:, None], [t], [4], [2], 'mean')",
        x=real(4, 3),
        t=Integers((2,), 1, 3),
        halves=False,
        peer=False,
    ),
    Case("F.rope(x)", "ref.rope(x)", x=real(2, 3, 4), peer=False),
    Case(
        "F.rotate_pairs(x, c, s)",
        "a, b = np.split(x, 2, -1); np.concatenate([a * c - b * s, b * c + a * s], -1)",
        x=real(2, 3, 4),
        c=real(3, 2),
        s=real(3, 2),
        peer=False,
    ),
    Case(
        "F.rope(x, 5, base=100, interleaved=True)", "ref.rope(x, 5, 100, True)", x=real(2, 3, 6), peer=False
    ),
    Case(
        "F.rope(x, i, frequencies=f)",
        "ref.rope(x, i, frequencies=f)",
        x=real(3, 4),
        i=index(3),
        f=positive(2),
        peer=False,
    ),
]
