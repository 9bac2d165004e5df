from .table import Case, Integers, mask, positive, real, unit

UNARY = [
    *(
        (name, f"np.{name}", real, "fic")
        for name in ("square", "exp", "expm1", "sin", "cos", "sinh", "cosh", "tanh", "abs", "conj")
    ),
    *((name, f"np.{name}", positive, "fic") for name in ("sqrt", "log", "log1p", "log2", "log10")),
    *((name, f"np.{name}", real, "fi") for name in ("sign", "floor", "ceil", "trunc", "round")),
    *((name, f"np.{name}", real, "fic") for name in ("isnan", "isinf", "isfinite", "logical_not", "angle")),
    *((name, f"np.arc{name[1:]}", unit, "fc") for name in ("asin", "acos", "atan", "atanh")),
    ("neg", "np.negative", real, "fic"),
    ("tan", "np.tan", unit, "fc"),
    ("asinh", "np.arcsinh", real, "fic"),
    ("exp2", "np.exp2", real, "fic"),
    ("erf", "sp.erf", real, "fi"),
    ("erfc", "sp.erfc", real, "fi"),
    ("erfinv", "sp.erfinv", unit, "f"),
    ("lgamma", "sp.gammaln", positive, "fi"),
    ("digamma", "sp.digamma", positive, "fi"),
]

BINARY = [
    ("add", "a + b", real, "fic"),
    ("sub", "a - b", real, "fic"),
    ("mul", "a * b", real, "fic"),
    ("div", "a / b", positive, "fic"),
    ("pow", "a ** b", positive, "fic"),
    ("hypot", "np.hypot(a, b)", real, "f"),
    ("atan2", "np.arctan2(a, b)", real, "fi"),
    ("logaddexp", "np.log(np.exp(a) + np.exp(b))", real, "fc"),
    ("xlogy", "sp.xlogy(a, b)", positive, "fi"),
    ("maximum", "np.maximum(a, b)", real, "fi"),
    ("minimum", "np.minimum(a, b)", real, "fi"),
    ("clamp_min", "np.maximum(a, b)", real, "fi"),
    ("clamp_max", "np.minimum(a, b)", real, "fi"),
    ("fmod", "np.fmod(a, b)", real, "fi"),
    ("remainder", "a % b", real, "fi"),
    ("eq", "a == b", real, "fic"),
    ("ne", "a != b", real, "fic"),
    ("lt", "a < b", real, "fi"),
    ("le", "a <= b", real, "fi"),
    ("gt", "a > b", real, "fi"),
    ("ge", "a >= b", real, "fi"),
]

BITS = Integers((2, 3), -40, 40)
SHIFTS = Integers((3,), 0, 5)

ROWS = [
    *(
        Case(f"a.{name}()", f"{same}(a)", a=draw(*shape), kinds=kinds)
        for name, same, draw, kinds in UNARY
        for shape in [(2, 3), ()]
    ),
    *(Case(f"a.{name}(b)", same, a=draw(2, 3), b=draw(3), kinds=kinds) for name, same, draw, kinds in BINARY),
    *(
        Case(f"tg.{name}(a, b)", same, a=draw(3, 1), b=draw(2, 1, 2), kinds=kinds)
        for name, same, draw, kinds in BINARY
    ),
    *(Case(f"a.{name}(b)", same, a=draw(0, 3), b=draw(), kinds=kinds) for name, same, draw, kinds in BINARY),
    Case("a.reciprocal()", "1 / a", a=positive(2, 3), kinds="fic"),
    Case("a.rsqrt()", "a ** -0.5", a=positive(2, 3), kinds="fic"),
    Case("a.acosh()", "np.arccosh(a)", a=real(2, 3, low=1.3, high=3), kinds="fic"),
    Case("a.sigmoid()", "1 / (1 + np.exp(-a))", a=real(2, 3), kinds="fic"),
    Case("a.relu()", "np.maximum(a, 0)", a=real(2, 3), kinds="fi"),
    Case("a.frac()", "a - np.trunc(a)", a=real(2, 3)),
    Case("a.sgn()", "a / abs(a)", a=real(2, 3), kinds="fc"),
    Case("a.round(decimals=1)", "np.round(a, 1)", a=real(2, 3)),
    Case("a.round(decimals=-1)", "np.round(a, -1)", a=real(2, 3, low=-40, high=40)),
    Case("a.digamma(), a.lgamma()", "sp.digamma(a), sp.gammaln(a)", a=real(4, low=-2.8, high=-2.2)),
    Case("tg.polygamma(2, a), a.polygamma(1)", "sp.polygamma(2, a), sp.polygamma(1, a)", a=positive(4)),
    Case("special.logit(a)", "sp.logit(a)", a=real(5, low=0.1, high=0.9)),
    Case("a.logit(0.3)", "sp.logit(a.clip(0.3, 0.7))", a=real(4, low=0.1, high=0.9)),
    Case("special.expit(a), special.xlogy(2, a)", "sp.expit(a), 2 * np.log(a)", a=positive(3)),
    Case("special.multigammaln(a, 3)", "sp.multigammaln(a, 3)", a=real(2, 2, low=1.5, high=4)),
    Case("1 + a, 2 - a, 3 * a, 4 / a, 1.5 ** a, -a, +a, abs(a)", None, a=positive(2, 3), kinds="fic"),
    Case("a ** 0, a ** 1, a ** 2, a ** 3, a ** 4", None, a=real(2, 3), kinds="fic"),
    Case("a ** 0.5, a ** -0.5, a ** -1, a ** -2, a ** 2.3", None, a=positive(2, 3), kinds="fc"),
    Case("a + b, a - b, a * b, a / b, a % b, a ** b", None, a=positive(2, 3), b=positive(), kinds="fi"),
    Case(
        "a + i, a * i, a / (i + 9), i / a, a ** i",
        None,
        a=positive(2, 3),
        i=Integers((3,), 0, 4),
        kinds="fic",
    ),
    Case("a * m + m", None, a=real(2, 3), m=mask(3), kinds="fic"),
    Case("a * 1j + 2", None, a=real(2, 3), kinds="fc", halves=False),
    Case(
        "a.floor_divide(b), a // 0.75, 5 // b",
        "a // b, a // 0.75, 5 // b",
        a=real(2, 3),
        b=real(3),
        kinds="fi",
        peer="values",
    ),
    Case("a.div(b, rounding_mode='floor')", "a // b", a=real(2, 3), b=real(3), kinds="fi"),
    Case("a.div(b, rounding_mode='trunc')", "np.trunc(a / b)", a=real(2, 3), b=real(3), kinds="fi"),
    Case("a.add(b, alpha=3)", "a + 3 * b", a=real(2, 3), b=real(3), kinds="fic"),
    Case("a.sub(b, alpha=0.5)", "a - 0.5 * b", a=real(2, 3), b=real(3), kinds="fc"),
    Case("a.addcmul(b, c, value=2)", "a + 2 * b * c", a=real(2, 3), b=real(3), c=real(2, 1), kinds="fic"),
    Case(
        "a.addcdiv(b, c, value=0.5)", "a + 0.5 * b / c", a=real(2, 3), b=real(3), c=positive(2, 1), kinds="fc"
    ),
    Case("a.lerp(b, w)", "a + w * (b - a)", a=real(2, 3), b=real(3), w=real(2, 1), kinds="fc"),
    Case("a.lerp(b, 0.25)", "a + 0.25 * (b - a)", a=real(2, 3), b=real(3)),
    Case("a.clamp(-1, 1)", "a.clip(-1, 1)", a=real(2, 3), kinds="fi"),
    Case("a.clip(min=0), a.clamp(max=0.5)", "a.clip(0), a.clip(None, 0.5)", a=real(2, 3), kinds="fi"),
    Case(
        "a.clamp(b, c)", "np.minimum(np.maximum(a, b), c)", a=real(4, 3), b=real(3), c=real(4, 1), kinds="fi"
    ),
    Case("tg.where(m, a, b)", "np.where(m, a, b)", m=mask(2, 3), a=real(3), b=real(2, 1), kinds="fic"),
    Case(
        "a.where(m, 2), tg.where(m, 1, a)",
        "np.where(m, a, 2), np.where(m, 1, a)",
        a=real(2, 3),
        m=mask(3),
        kinds="fic",
    ),
    Case("a.masked_fill(m, 7)", "np.where(m, 7, a)", a=real(2, 3), m=mask(3), kinds="fic"),
    Case("a.masked_fill(m, v)", "np.where(m, v, a)", a=real(2, 3), m=mask(3), v=real(), kinds="fic"),
    Case("a.nan_to_num()", "a", a=real(2, 3), kinds="fi"),
    Case("a.nan_to_num()", "a", a=real(3), kinds="c", peer="values"),
    Case("a.masked_fill(m, inf).nan_to_num(posinf=5)", "np.where(m, 5, a)", a=real(2, 3), m=mask(3)),
    Case(
        "a.isclose(b, atol=1.0, rtol=0.1)",
        "np.isclose(a, b, atol=1.0, rtol=0.1)",
        a=real(2, 3),
        b=real(3),
        kinds="fic",
    ),
    Case(
        "a.allclose(a), a.allclose(b), a.equal(a), a.equal(b)",
        "True, False, True, False",
        a=real(5),
        b=positive(5),
        kinds="fic",
        batches=False,
    ),
    *(
        Case(
            f"m.logical_{name}(a * n)",
            f"np.logical_{name}(m, a * n)",
            m=mask(2, 3),
            n=mask(3),
            a=real(3),
            kinds="fic",
        )
        for name in ("and", "or", "xor")
    ),
    *(
        Case(f"i.bitwise_{name}(j)", f"np.bitwise_{name}(i, j)", i=BITS, j=BITS)
        for name in ("and", "or", "xor")
    ),
    *(
        Case(f"i.bitwise_{name}(j)", f"np.{name}(i, j)", i=BITS, j=SHIFTS)
        for name in ("left_shift", "right_shift")
    ),
    Case("i.bitwise_not()", "~i", i=BITS),
    Case("i & j, i | j, i ^ j, ~i, i << j, i >> j, 1 << j", None, i=BITS, j=SHIFTS),
    Case("m & n, m | n, m ^ n, ~m, m + n, m * n", None, m=mask(2, 3), n=mask(3)),
    Case("a < b, a <= b, a > 0, 0 >= a, a == b, a != b", None, a=real(2, 3), b=real(3), kinds="fi"),
    Case("tg.complex(a, b)", "a + 1j * b", a=real(2, 3), b=real(3), halves=False),
    Case("tg.polar(a, b)", "a * np.exp(1j * b)", a=positive(2, 3), b=real(3), halves=False),
    Case(
        "tg.real(a), tg.imag(a), a.real * a.imag", "a.real, a.imag, a.real * a.imag", a=real(2, 3), kinds="c"
    ),
    Case("tg.view_as_real(a.resolve_conj())", "np.stack([a.real, a.imag], -1)", a=real(2, 3), kinds="c"),
    Case(
        "tg.view_as_complex(a.flatten().clone().view(3, 2))",
        "a[:, 0] + 1j * a[:, 1]",
        a=real(3, 2),
        halves=False,
    ),
    Case("a.clone(), a.contiguous(), a.cpu()", "a, a, a", a=real(2, 3), kinds="fic"),
    Case(
        "a.double(), a.cdouble(), a.to(b), a.type_as(b)",
        "a, a + 0j, a, a",
        a=real(2, 3),
        b=real(),
        kinds="fi",
    ),
    Case(
        "a.long(), a.int(), a.short(), a.char(), a.byte(), a.bool()",
        "*[np.trunc(a)] * 5, a != 0",
        a=positive(2, 3),
        kinds="fi",
    ),
]
