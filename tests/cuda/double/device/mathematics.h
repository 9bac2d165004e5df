// CUDA's mathematical functions, from the C library where it has them. They are declared here because its
// headers take longer to compile than most kernels.
#pragma once

// clang-format off
#define UNARY(name) \
  extern "C" double name(double) noexcept; extern "C" float name##f(float) noexcept; \
  inline float name(float x) { return name##f(x); }
#define BINARY(name) \
  extern "C" double name(double, double) noexcept; extern "C" float name##f(float, float) noexcept; \
  inline float name(float x, float y) { return name##f(x, y); }
UNARY(sqrt) UNARY(cbrt) UNARY(exp) UNARY(exp2) UNARY(exp10) UNARY(expm1) UNARY(log) UNARY(log2) UNARY(log10)
UNARY(log1p) UNARY(logb) UNARY(sin) UNARY(cos) UNARY(tan) UNARY(asin) UNARY(acos) UNARY(atan) UNARY(sinh)
UNARY(cosh) UNARY(tanh) UNARY(asinh) UNARY(acosh) UNARY(atanh) UNARY(erf) UNARY(erfc) UNARY(lgamma) UNARY(tgamma)
UNARY(fabs) UNARY(floor) UNARY(ceil) UNARY(trunc) UNARY(round) UNARY(rint) UNARY(nearbyint)
UNARY(j0) UNARY(j1) UNARY(y0) UNARY(y1)
BINARY(pow) BINARY(atan2) BINARY(hypot) BINARY(fmod) BINARY(remainder) BINARY(fmin) BINARY(fmax) BINARY(fdim)
BINARY(copysign) BINARY(nextafter)
#undef UNARY
#undef BINARY

extern "C" {
double fma(double, double, double) noexcept; float fmaf(float, float, float) noexcept;
double ldexp(double, int) noexcept;          float ldexpf(float, int) noexcept;
double scalbn(double, int) noexcept;         float scalbnf(float, int) noexcept;
int ilogb(double) noexcept;
double frexp(double, int*) noexcept;         float frexpf(float, int*) noexcept;
double modf(double, double*) noexcept;       float modff(float, float*) noexcept;
long long llrint(double) noexcept;           long long llrintf(float) noexcept;
double nan(const char*) noexcept;            float nanf(const char*) noexcept;
}
inline float fma(float a, float b, float c) { return fmaf(a, b, c); }
inline float ldexp(float x, int n) { return ldexpf(x, n); }
inline float scalbn(float x, int n) { return scalbnf(x, n); }
inline float frexp(float x, int* n) { return frexpf(x, n); }
inline float modf(float x, float* whole) { return modff(x, whole); }

template <class T> bool isnan(T x) { return x != x; }
template <class T> bool isinf(T x) { return __builtin_isinf(x); }
template <class T> bool isfinite(T x) { return __builtin_isfinite(x); }
template <class T> bool signbit(T x) { return __builtin_signbit(x); }
template <class T> T abs(T x) { return x <= 0 ? 0 - x : x; }
inline long long llabs(long long x) { return abs(x); }
template <class A, class B> auto min(A a, B b) -> decltype(a + b) { return b < a || a != a ? b : a; }
template <class A, class B> auto max(A a, B b) -> decltype(a + b) { return b > a || a != a ? b : a; }

// Those that the C library lacks are in special_functions.cpp.
#define SPECIAL(name) \
  extern "C" double double_##name(double); \
  inline double name(double x) { return double_##name(x); } \
  inline float name(float x) { return double_##name(x); } \
  inline float name##f(float x) { return double_##name(x); }
SPECIAL(rsqrt) SPECIAL(sinpi) SPECIAL(cospi) SPECIAL(erfinv) SPECIAL(erfcinv) SPECIAL(erfcx) SPECIAL(normcdf)
SPECIAL(normcdfinv) SPECIAL(cyl_bessel_i0) SPECIAL(cyl_bessel_i1)
#undef SPECIAL
template <class T> void sincos(decltype(T{}) x, T* sine, T* cosine) { *sine = sin(x), *cosine = cos(x); }
template <class T> void sincospi(decltype(T{}) x, T* sine, T* cosine) { *sine = sinpi(x), *cosine = cospi(x); }
#define sincosf sincos<float>
#define sincospif sincospi<float>

// The fast forms, which are less exact on a GPU than here.
#define __expf expf
#define __exp10f exp10f
#define __logf logf
#define __log2f log2f
#define __sinf sinf
#define __cosf cosf
#define __sincosf sincosf
#define __powf powf
#define __fmaf_rn fmaf
#define __fsqrt_rn sqrtf
#define __frsqrt_rn rsqrtf
inline float __fdividef(float a, float b) { return fabsf(b) > 0x1p126F ? a * (0 / b) : a / b; }
inline float __frcp_rn(float x) { return 1 / x; }
inline float __fadd_rn(float a, float b) { return a + b; }
inline float __fsub_rn(float a, float b) { return a - b; }
inline float __fmul_rn(float a, float b) { return a * b; }
inline float __fdiv_rn(float a, float b) { return a / b; }
inline float __saturatef(float x) { return fminf(fmaxf(x, 0), 1); }
// clang-format on
