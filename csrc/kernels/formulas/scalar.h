// The elementwise functions that have no vector form, for both devices: rare ones of real numbers, which are
// computed in double, and those of integers.
#pragma once

#include "kernels/fn.h"
#include "kernels/formulas/special.h"

#define TG_RARE_FORMULA(name, ...) inline double rare_formula(Named<Fn::name>, __VA_ARGS__)
#define TG_INTEGER_FORMULA(name, ...) inline int64_t integer_formula(Named<Fn::name>, __VA_ARGS__)
// What integers and complex numbers have in common.
#define TG_LOGIC_FORMULA(name, ...) \
  template <class T>                \
  T logic_formula(Named<Fn::name>, __VA_ARGS__)

namespace tg::formulas {

// The CPU throws here. A GPU kernel has reported the zero, and goes on with another divisor.
int64_t in_place_of_zero_divisor(const char* op, int64_t dividend);

// The sign of the result is the divisor's, as in Python.
inline double floored_remainder(double a, double b) {
  const double rest = fmod(a, b);
  if (rest == 0) return copysign(0.0, b);
  return (rest < 0) != (b < 0) ? rest + b : rest;
}

// Works from the exact remainder, since floor(a / b) is off by one when the quotient rounds up.
inline double floor_divide(double a, double b) {
  if (b == 0 || isinf(a)) return a / b;
  const double rest = fmod(a, b);
  const double quotient = round((a - rest) / b) - (rest != 0 && (rest < 0) != (b < 0) ? 1 : 0);
  return quotient == 0 ? copysign(0.0, a / b) : quotient;
}

// The neighbour of x among the floats with this many bits of fraction, of which x is one.
inline double next_after(double x, double goal, int bits) {
  const double nudged = nextafter(x, goal);
  if (bits == 52 || x == goal || isnan(nudged)) return nudged;
  const int highest = bits == 10 ? 15 : 127;
  if (isinf(x)) return copysign(ldexp(2 - ldexp(1.0, -bits), highest), x);
  const int exponent = ilogb(nudged);
  const double step = ldexp(1.0, (exponent > 1 - highest ? exponent : 1 - highest) - bits);
  return copysign(goal > x ? x + step : x - step, nudged);
}

TG_RARE_FORMULA(NextAfter, double x, double goal, double bits) {
  return next_after(x, goal, static_cast<int>(bits));
}
TG_RARE_FORMULA(Ldexp, double x, double y) {
  if (!isfinite(y)) return x * exp2(y);
  const double whole = trunc(y);
  return ldexp(whole == y ? x : x * exp2(y - whole), static_cast<int>(fmin(fmax(whole, -4096.0), 4096.0)));
}
TG_RARE_FORMULA(BinaryExponent, double x) { return x != 0 && isfinite(x) ? ilogb(x) + 1 : 0; }
TG_RARE_FORMULA(Pow, double a, double b) { return pow(a, b); }
// For a result that will be rounded to float32.
TG_RARE_FORMULA(NarrowPow, double a, double b) { return pow(a, b); }
TG_RARE_FORMULA(Hypot, double a, double b) { return hypot(a, b); }
TG_RARE_FORMULA(Fmod, double a, double b) { return fmod(a, b); }
TG_RARE_FORMULA(FmodQuotient, double a, double b) { return round((a - fmod(a, b)) / b); }
TG_RARE_FORMULA(Remainder, double a, double b) { return floored_remainder(a, b); }
TG_RARE_FORMULA(FloorDivide, double a, double b) { return floor_divide(a, b); }
TG_RARE_FORMULA(Log10, double x) { return log10(x); }
TG_RARE_FORMULA(LogAddExp2, double a, double b) {
  return a == b ? a + 1 : fmax(a, b) + log1p(exp2(-fabs(a - b))) * 1.4426950408889634;
}
TG_RARE_FORMULA(XLogY, double x, double y) { return x == 0 && !isnan(y) ? 0 : x * log(y); }
TG_RARE_FORMULA(Tan, double x) { return tan(x); }
TG_RARE_FORMULA(Asin, double x) { return asin(x); }
TG_RARE_FORMULA(Acos, double x) { return acos(x); }
TG_RARE_FORMULA(Atan, double x) { return atan(x); }
TG_RARE_FORMULA(Atan2, double y, double x) { return atan2(y, x); }
TG_RARE_FORMULA(Sinh, double x) { return sinh(x); }
TG_RARE_FORMULA(Cosh, double x) { return cosh(x); }
TG_RARE_FORMULA(Asinh, double x) { return asinh(x); }
TG_RARE_FORMULA(Acosh, double x) { return acosh(x); }
TG_RARE_FORMULA(Atanh, double x) { return atanh(x); }
TG_RARE_FORMULA(Erfinv, double x) { return inverse_erf(x); }
TG_RARE_FORMULA(Lgamma, double x) { return log_gamma(x); }
TG_RARE_FORMULA(Erfcx, double order, double x) { return scaled_erfc(static_cast<int>(order), x); }
TG_RARE_FORMULA(LogNdtr, double x) { return log_normal_cdf(x); }
TG_RARE_FORMULA(Ndtri, double p) { return normal_quantile(p); }
TG_RARE_FORMULA(SineRatio, double order, double x) {
  return isinf(x) ? 0 : sine_ratio(static_cast<int>(order), x, fabs(x));
}
TG_RARE_FORMULA(Sinc, double x) { return rare_formula(Named<Fn::SineRatio>{}, 0, x * 3.141592653589793); }
TG_RARE_FORMULA(Entr, double x) { return x < 0 ? -kInfinite : (x == 0 ? 0 : -x * log(x)); }
TG_RARE_FORMULA(XLog1pY, double x, double y) { return x == 0 && !isnan(y) ? 0 : x * log1p(y); }
TG_RARE_FORMULA(Digamma, double x) { return digamma(x); }
TG_RARE_FORMULA(Trigamma, double x) { return polygamma(1, x); }
TG_RARE_FORMULA(Polygamma, double order, double x) { return polygamma(static_cast<int>(order), x); }
TG_RARE_FORMULA(Logit, double p) { return fabs(p - 0.5) < 0.25 ? 2 * atanh(2 * p - 1) : log(p / (1 - p)); }

// Integer arithmetic wraps around, so it is done on unsigned values.
inline uint64_t bits(int64_t x) { return static_cast<uint64_t>(x); }

// The CPU traps on a zero divisor, and on the lowest integer divided by -1.
struct Division {
  int64_t quotient, rest;

  Division(const char* op, int64_t a, int64_t b, bool is_floored) {
    if (b == 0) b = in_place_of_zero_divisor(op, a);
    quotient = b == -1 ? static_cast<int64_t>(-bits(a)) : a / b;
    rest = b == -1 ? 0 : a % b;
    if (is_floored && rest != 0 && (rest < 0) != (b < 0)) {
      --quotient;
      rest += b;
    }
  }
};

inline uint64_t integer_power(int64_t base, int64_t exponent) {
  if (exponent < 0) return base != 1 && base != -1 ? 0 : exponent % 2 == 0 ? 1 : bits(base);
  uint64_t result = 1;
  uint64_t square = bits(base);
  for (uint64_t left = bits(exponent); left > 0; left >>= 1, square *= square)
    result *= (left & 1) != 0 ? square : 1;
  return result;
}

inline uint64_t magnitude(int64_t x) { return x < 0 ? -bits(x) : bits(x); }

inline uint64_t common_divisor(uint64_t a, uint64_t b) {
  while (b != 0) {
    const uint64_t rest = a % b;
    a = b;
    b = rest;
  }
  return a;
}

TG_INTEGER_FORMULA(Gcd, int64_t a, int64_t b) { return common_divisor(magnitude(a), magnitude(b)); }
TG_INTEGER_FORMULA(Lcm, int64_t a, int64_t b) {
  return a == 0 ? 0 : magnitude(a) / common_divisor(magnitude(a), magnitude(b)) * magnitude(b);
}
TG_INTEGER_FORMULA(Add, int64_t a, int64_t b) { return bits(a) + bits(b); }
TG_INTEGER_FORMULA(Sub, int64_t a, int64_t b) { return bits(a) - bits(b); }
TG_INTEGER_FORMULA(Mul, int64_t a, int64_t b) { return bits(a) * bits(b); }
TG_INTEGER_FORMULA(MulAdd, int64_t a, int64_t b, int64_t c) { return bits(a) * bits(b) + bits(c); }
TG_INTEGER_FORMULA(Neg, int64_t x) { return -bits(x); }
TG_INTEGER_FORMULA(Abs, int64_t x) { return magnitude(x); }
TG_INTEGER_FORMULA(Sign, int64_t x) { return (x > 0 ? 1 : 0) - (x < 0 ? 1 : 0); }
TG_INTEGER_FORMULA(Square, int64_t x) { return bits(x) * bits(x); }
TG_INTEGER_FORMULA(Cube, int64_t x) { return bits(x) * bits(x) * bits(x); }
TG_INTEGER_FORMULA(Identity, int64_t x) { return x; }
TG_INTEGER_FORMULA(One, int64_t) { return 1; }
TG_INTEGER_FORMULA(Pow, int64_t a, int64_t b) { return integer_power(a, b); }
TG_INTEGER_FORMULA(Fmod, int64_t a, int64_t b) { return Division("fmod", a, b, false).rest; }
TG_INTEGER_FORMULA(Remainder, int64_t a, int64_t b) { return Division("remainder", a, b, true).rest; }
TG_INTEGER_FORMULA(TruncDivide, int64_t a, int64_t b) { return Division("div", a, b, false).quotient; }
TG_INTEGER_FORMULA(FloorDivide, int64_t a, int64_t b) {
  return Division("floor_divide", a, b, true).quotient;
}
TG_INTEGER_FORMULA(Floor, int64_t x) { return x; }
TG_INTEGER_FORMULA(Ceil, int64_t x) { return x; }
TG_INTEGER_FORMULA(Round, int64_t x) { return x; }
TG_INTEGER_FORMULA(Trunc, int64_t x) { return x; }
TG_INTEGER_FORMULA(IsNan, int64_t) { return false; }
TG_INTEGER_FORMULA(IsInf, int64_t) { return false; }
TG_INTEGER_FORMULA(IsFinite, int64_t) { return true; }
TG_INTEGER_FORMULA(Relu, int64_t x) { return x > 0 ? x : 0; }
TG_INTEGER_FORMULA(Lt, int64_t a, int64_t b) { return a < b; }
TG_INTEGER_FORMULA(Le, int64_t a, int64_t b) { return a <= b; }
TG_INTEGER_FORMULA(Gt, int64_t a, int64_t b) { return a > b; }
TG_INTEGER_FORMULA(Ge, int64_t a, int64_t b) { return a >= b; }
TG_INTEGER_FORMULA(BitwiseAnd, int64_t a, int64_t b) { return a & b; }
TG_INTEGER_FORMULA(BitwiseOr, int64_t a, int64_t b) { return a | b; }
TG_INTEGER_FORMULA(BitwiseXor, int64_t a, int64_t b) { return a ^ b; }
TG_INTEGER_FORMULA(BitwiseNot, int64_t x) { return ~x; }
TG_INTEGER_FORMULA(ShiftLeft, int64_t a, int64_t b) { return bits(b) < 64 ? bits(a) << b : 0; }
TG_INTEGER_FORMULA(ShiftRight, int64_t a, int64_t b) { return a >> (bits(b) < 63 ? b : 63); }
TG_INTEGER_FORMULA(Maximum, int64_t a, int64_t b) { return a > b ? a : b; }
TG_INTEGER_FORMULA(Minimum, int64_t a, int64_t b) { return a < b ? a : b; }
TG_INTEGER_FORMULA(Clamp, int64_t x, int64_t low, int64_t high) {
  return x > high || low > high ? high : (x < low ? low : x);
}

TG_LOGIC_FORMULA(Eq, T a, T b) { return a == b; }
TG_LOGIC_FORMULA(Ne, T a, T b) { return a != b; }
TG_LOGIC_FORMULA(LogicalAnd, T a, T b) { return a != T{} && b != T{}; }
TG_LOGIC_FORMULA(LogicalOr, T a, T b) { return a != T{} || b != T{}; }
TG_LOGIC_FORMULA(LogicalXor, T a, T b) { return (a != T{}) != (b != T{}); }
TG_LOGIC_FORMULA(LogicalNot, T x) { return x == T{}; }
TG_LOGIC_FORMULA(Where, T condition, T a, T b) { return condition != T{} ? a : b; }

}  // namespace tg::formulas

#undef TG_RARE_FORMULA
#undef TG_INTEGER_FORMULA
#undef TG_LOGIC_FORMULA
