// Rows for the special functions. Those with the prefix are in `tapegrad.special` alone.
#include "ops/elementwise/special.h"

#include "bindings/module.h"
#include "ops/elementwise/digits.h"
#include "ops/elementwise/functions.h"

namespace tg::python {
namespace {

// Either operand may be a number, but not both.
void check_has_tensor(const char* op, In a, In b) {
  if (a.value().is_number() && b.value().is_number())
    fail<ErrorKind::Type>(op, ": needs a tensor, but both operands are numbers");
}

template <const Pointwise& Family>
void bind_bessel(Table& table, const char* name, const char* ending, const char* kind) {
  table.add(
      kFunction, concat(name, 0, ending, "(input)").c_str(), [](In x) { return Family(0, x); },
      concat(kind, ", of order 0.").c_str());
  table.add(
      kFunction, concat(name, 1, ending, "(input)").c_str(), [](In x) { return Family(1, x); },
      concat(kind, ", of order 1.").c_str());
}

template <const Pointwise& Family>
void bind_polynomials(Table& table, const char* kind) {
  const std::string signature = concat(Family.name(), "(x: Operand, n: Operand)");
  table.add(
      kFunction, signature.c_str(),
      [](In x, In n) {
        check_has_tensor(Family.name(), x, n);
        return Family(0, x, n);
      },
      concat(kind, ", of degree `n`. That is truncated, and a negative one gives 0.").c_str());
  if (Family.fn() > Fn::ChebyshevW) return;
  table.add(
      kFunction, concat("shifted_", signature).c_str(),
      [](In x, In n) {
        check_has_tensor(Family.name(), x, n);
        return shifted_polynomial(Family, x, n);
      },
      concat("`", Family.name(), "` at 2x - 1.").c_str());
}

void bind_special_only(Table table) {
  table.add_pointwise(kFunction, "airy_ai(x)", airy_ai, "Airy's function Ai.");
  table.add_pointwise(kFunction, "entr(input)", entr, "-input * log(input); 0 at zero, and -inf below it.");
  table.add(kFunction, "erfcx(input)", erfcx, "exp(input^2) * erfc(input), with no overflow on the way.");
  table.add_pointwise(kFunction, "log_ndtr(input)", log_ndtr, "log(ndtr(input)), accurate in both tails.");
  table.add_pointwise(kFunction, "ndtri(input)", ndtri,
                      "The inverse of `ndtr`: a standard normal's quantile.");
  table.add(
      kFunction, "xlog1py(input: Operand, other: Operand)",
      [](In x, In y) {
        check_has_tensor("xlog1py", x, y);
        return xlog1py(x, y);
      },
      "input * log1p(other), and 0 where input is 0.");
  table.add(
      kFunction, "zeta(input: Operand, other: Operand)",
      [](In s, In q) {
        check_has_tensor("zeta", s, q);
        return zeta(s, q);
      },
      "Hurwitz's zeta function: the sum over k >= 0 of (other + k) ** -input.");
  table.add(kFunction, "spherical_bessel_j0(x)", spherical_bessel_j0, "sin(x) / x, and 1 at zero.");
  bind_bessel<bessel_j>(table, "bessel_j", "", "The Bessel function of the first kind");
  bind_bessel<bessel_y>(table, "bessel_y", "", "The Bessel function of the second kind");
  bind_bessel<bessel_i>(table, "modified_bessel_i", "", "The modified Bessel function of the first kind");
  bind_bessel<bessel_k>(table, "modified_bessel_k", "", "The modified Bessel function of the second kind");
  bind_bessel<scaled_bessel_i>(table, "i", "e",
                               "exp(-abs(input)) times the modified Bessel function of the first kind");
  bind_bessel<scaled_bessel_k>(table, "scaled_modified_bessel_k", "",
                               "exp(input) times the modified Bessel function of the second kind");
  bind_polynomials<chebyshev_t>(table, "Chebyshev's polynomial of the first kind");
  bind_polynomials<chebyshev_u>(table, "Chebyshev's polynomial of the second kind");
  bind_polynomials<chebyshev_v>(table, "Chebyshev's polynomial of the third kind");
  bind_polynomials<chebyshev_w>(table, "Chebyshev's polynomial of the fourth kind");
  bind_polynomials<hermite_h>(table, "The physicists' Hermite polynomial");
  bind_polynomials<hermite_he>(table, "The probabilists' Hermite polynomial");
  bind_polynomials<laguerre>(table, "Laguerre's polynomial");
  bind_polynomials<legendre>(table, "Legendre's polynomial");
}

}  // namespace

void bind_special(Table& table) {
  table.add(
      kAllForms, "i0(input)", [](In x) { return bessel_i(0, x); },
      "The modified Bessel function of the first kind, of order 0.");
  table.add(kAllForms, "igamma(input, other)", igamma,
            "The regularized lower incomplete gamma function: Gamma(input, 1)'s probability below `other`.");
  table.add_pointwise(kAllForms, "igammac(input, other)", igammac,
                      "1 - igamma(input, other), accurate in the tail.");
  table.add(kAllForms, "mvlgamma(input, p)", multigammaln,
            "The logarithm of the multivariate gamma function of dimension `p`.");
  table.add(kAllForms, "sinc(input)", sinc, "sin(pi * input) / (pi * input), and 1 at zero.");
  table.add_pointwise(kAllForms, "gcd(input, other)", gcd, "The greatest common divisor of integers.");
  table.add_pointwise(kAllForms, "lcm(input, other)", lcm, "The least common multiple of integers.");
  table.add(kAllForms, "ldexp(input, other)", ldexp, "input * 2 ** other, with no overflow on the way.");
  table.add(kBoth, "frexp(input) -> MantissaExponent", frexp,
            "The input as mantissa * 2 ** exponent, with a mantissa whose magnitude is in [0.5, 1).");
  table.add(kAllForms, "nextafter(input, other)", nextafter,
            "The next value of the dtype after `input`, in the direction of `other`.");
  bind_special_only(table.with_prefix("_special_"));
}

}  // namespace tg::python
