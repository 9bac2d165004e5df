"""`masked`, against NumPy's masked arrays. Each row of the mask shows at least its first and last elements."""

from .table import Case, mask, real


def _row(call, reference, kinds="f", **options):
    return Case(
        f"k = m | (tg.arange(4) % 3 == 0); {call}",
        f"k = m | (np.arange(4) % 3 == 0); h = np.ma.array(a, mask=~k); {reference}",
        a=real(2, 4),
        m=mask(2, 4),
        kinds=kinds,
        **options,
    )


_SOFTMAX = "sp.softmax(h.filled(-inf), 1)"
ROWS = [
    *(
        _row(f"masked.{name}(a, 1, mask=k)", reference, kinds)
        for name, reference, kinds in [
            ("sum", "h.sum(1)", "fic"),
            ("prod", "h.prod(1)", "fc"),
            ("cumsum", "h.filled(0).cumsum(1)", "fic"),
            ("cumprod", "h.filled(1).cumprod(1)", "fc"),
            ("amax", "h.max(1)", "fi"),
            ("amin", "h.min(1)", "fi"),
            ("mean", "h.mean(1)", "fc"),
            ("median", "np.sort(h.filled(inf))[[0, 1], (k.sum(1) - 1) // 2]", "f"),
            ("logsumexp", "sp.logsumexp(h.filled(-inf), 1)", "f"),
            ("var", "h.var(1, ddof=1)", "fc"),
            ("std", "h.std(1, ddof=1)", "f"),
            ("softmax", _SOFTMAX, "f"),
            ("softmin", "sp.softmax(-h.filled(inf), 1)", "f"),
        ]
    ),
    _row(
        "masked.argmax(a, 1, mask=k).long(), masked.argmin(a, mask=k).long()", "h.argmax(1), h.argmin()", "fi"
    ),
    _row("masked.log_softmax(a, 1, mask=k).exp()", _SOFTMAX),
    _row("masked.logaddexp(a, 2 * a, input_mask=k)", "np.logaddexp(h.filled(-inf), 2 * a)"),
    _row(
        "masked.norm(a, 3, 1, mask=k), masked.norm(a, -inf, mask=k)",
        "la.norm(h.filled(0), 3, 1), abs(h).min()",
    ),
    _row("masked.normalize(a, 2, 1, mask=k)", "h.filled(0) / la.norm(h.filled(0), 2, 1, True)"),
]
