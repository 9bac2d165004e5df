"""The special functions. PyTorch has no derivative for most of them, so those are compared on values alone."""

from .table import Case, Integers, positive, real

# Ours, SciPy's, the inputs, and whether PyTorch has the derivative.
UNARY = [
    ("i0", "sp.i0(a)", real, True),
    ("i1", "sp.i1(a)", real, True),
    ("i0e", "sp.i0e(a)", real, True),
    ("i1e", "sp.i1e(a)", real, True),
    ("erfcx", "sp.erfcx(a)", real, True),
    ("log_ndtr", "sp.log_ndtr(a)", real, True),
    ("entr", "sp.entr(a)", positive, True),
    ("airy_ai", "sp.airy(a)[0]", real, False),
    ("spherical_bessel_j0", "np.sin(a) / a", real, False),
    *((f"bessel_j{n}", f"sp.j{n}(a)", real, False) for n in (0, 1)),
    *((f"bessel_y{n}", f"sp.y{n}(a)", positive, False) for n in (0, 1)),
    *((f"modified_bessel_i{n}", f"sp.i{n}(a)", real, False) for n in (0, 1)),
    *((f"modified_bessel_k{n}", f"sp.k{n}(a)", positive, False) for n in (0, 1)),
    *((f"scaled_modified_bessel_k{n}", f"sp.k{n}e(a)", positive, False) for n in (0, 1)),
]

CHEBYSHEV = {
    "t": "sp.eval_chebyt(n, {x})",
    "u": "sp.eval_chebyu(n, {x})",
    "v": "sp.eval_chebyu(n, {x}) - sp.eval_chebyu(n - 1, {x})",
    "w": "sp.eval_chebyu(n, {x}) + sp.eval_chebyu(n - 1, {x})",
}
POLYNOMIALS = {
    **{f"chebyshev_polynomial_{kind}": same.format(x="a") for kind, same in CHEBYSHEV.items()},
    **{
        f"shifted_chebyshev_polynomial_{kind}": same.format(x="2 * a - 1") for kind, same in CHEBYSHEV.items()
    },
    "hermite_polynomial_h": "sp.eval_hermite(n, a)",
    "hermite_polynomial_he": "sp.eval_hermitenorm(n, a)",
    "laguerre_polynomial_l": "sp.eval_laguerre(n, a)",
    "legendre_polynomial_p": "sp.eval_legendre(n, a)",
}

WHOLE = Integers((2, 3), -40, 40)

ROWS = [
    *(
        Case(f"special.{name}(a)", same, a=draw(2, 3), kinds="fi", peer=has_derivative or "values")
        for name, same, draw, has_derivative in UNARY
    ),
    *(
        Case(
            f"special.{name}(a, n)",
            same,
            a=real(2, 3, low=0, high=1.2),
            n=Integers((3,), 1, 6),
            peer="values",
        )
        for name, same in POLYNOMIALS.items()
    ),
    Case("a.i0()", "sp.i0(a)", a=real()),
    Case("special.ndtri(a)", "sp.ndtri(a)", a=real(2, 3, low=0.05, high=0.95)),
    Case("special.xlog1py(a, b)", "sp.xlog1py(a, b)", a=real(2, 3), b=positive(3), kinds="fi"),
    Case("special.zeta(a, b)", "sp.zeta(a, b)", a=real(2, 3, low=1.5, high=4), b=positive(3), peer="values"),
    Case("special.zeta(3, a)", "sp.zeta(3, a)", a=positive(4)),
    Case("a.igamma(b)", "sp.gammainc(a, b)", a=positive(2, 3), b=real(3, low=0.3, high=5), peer="values"),
    Case("a.igammac(b)", "sp.gammaincc(a, b)", a=positive(2, 3), b=real(3, low=0.3, high=5), peer="values"),
    Case("a.mvlgamma(2)", "sp.multigammaln(a, 2)", a=real(3, low=1, high=4)),
    Case("i.gcd(j), i.lcm(j)", "np.gcd(i, j), np.lcm(i, j)", i=WHOLE, j=WHOLE),
    Case("a.ldexp(i)", "np.ldexp(a, i)", a=real(2, 3), i=Integers((3,), -3, 4), peer="values"),
    Case("a.ldexp(b)", "a * 2**b", a=real(2, 3), b=real(3), kinds="fc"),
    Case("a.frexp()", "np.frexp(a)", a=real(2, 3, low=-5, high=5)),
    Case("a.nextafter(b)", "np.nextafter(a, b)", a=real(2, 3), b=real(3)),
]
