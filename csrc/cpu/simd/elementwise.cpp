// The vector loops of kernels/formulas/real.h, and of the formulas in elementwise/.
#include "cpu/simd/elementwise/complex.h"
#include "cpu/simd/elementwise/rarer.h"
#include "cpu/simd/math.h"

#define TG_FORMULA_SCOPE tg::simd::TG_ISA
#include "kernels/formulas/real.h"

namespace tg::simd::TG_ISA {
namespace {

// Whole vectors and the tail run the same instructions, so a result never depends on its position.
template <class T, Fn F, int... I>
void map_loop(const void* const* in, void* out, int64_t count) {
  const T* const inputs[] = {static_cast<const T*>(in[I])...};
  for_vectors<T>(count, [&](auto at) TG_LAMBDA_INLINE {
    at.store(static_cast<T*>(out), formula(Named<F>{}, at.load(inputs[I])...));
  });
}

// For a formula that is one long chain of steps. The processor does not look far enough ahead to overlap
// enough of those, so the steps of several vectors take turns. On x86, GCC orders them so only if asked.
template <class T, Fn F, int... I>
#if defined(__x86_64__) && !defined(__clang__)
[[gnu::optimize("schedule-insns", "sched-pressure")]]
#endif
void interleaved_loop(const void* const* in, void* out, int64_t count) {
  constexpr int kVectors = 4;
  const T* inputs[] = {static_cast<const T*>(in[I])...};
  auto* target = static_cast<T*>(out);
  for (; count >= kVectors * kLanes<T>; count -= kVectors * kLanes<T>) {
    Vec<T> results[kVectors];
#pragma GCC unroll 4
    for (Vec<T>& result : results) {
      result = formula(Named<F>{}, load(inputs[I])...);
      ((inputs[I] += kLanes<T>), ...);
    }
#pragma GCC unroll 4
    for (const Vec<T>& result : results) {
      store(target, result);
      target += kLanes<T>;
    }
  }
  const void* const rest[] = {inputs[I]...};
  if (count > 0) map_loop<T, F, I...>(rest, target, count);
}

template <Fn F>
constexpr MapLoop interleaved_loop_for() {
  if constexpr (requires(Vec<float> x) { formula(Named<F>{}, x); }) {
    return interleaved_loop<float, F, 0>;
  } else {
    return interleaved_loop<float, F, 0, 1>;
  }
}

template <Fn... F>
void install_interleaved([[maybe_unused]] MapLoop* loops) {
  if constexpr (kVectorRegisters == 32) ((loops[static_cast<int>(F)] = interleaved_loop_for<F>()), ...);
}

// An input that is one value along a row is read again and again from a vector of that value.
template <class T, auto Function, int... I>
void rows_loop(const Matrix<const void>* in, void* out, int64_t out_stride, int64_t rows, int64_t width) {
  const T* starts[] = {static_cast<const T*>(in[I].data)...};
  const int64_t strides[] = {in[I].row_stride...};
  const int64_t masks[] = {-in[I].column_stride...};
  alignas(kVectorBytes) T repeated[sizeof...(I)][kLanes<T>];
  const auto row_of = [&](int i) TG_LAMBDA_INLINE -> const T* {
    if (masks[i] != 0) return starts[i];
    store(repeated[i], splat<Vec<T>>(*starts[i]));
    return repeated[i];
  };
  const auto each_row = [&](auto head_of) TG_LAMBDA_INLINE {
    for (auto* target = static_cast<T*>(out); rows > 0; --rows, target += out_stride) {
      const T* const inputs[] = {row_of(I)...};
      const auto step = [&]<class At>(At at) TG_LAMBDA_INLINE {
        at.store(target, Function(At{at.index & masks[I], at.count}.load(inputs[I])...));
      };
      const int64_t head = head_of(target);
      const int64_t tail = (width - head) & (kLanes<T> - 1);
      if (head > 0) step(Cursor<T, true>{0, head});
      for (int64_t i = head; i < width - tail; i += kLanes<T>) step(Cursor<T, false>{i});
      if (tail > 0) step(Cursor<T, true>{width - tail, tail});
      ((starts[I] += strides[I]), ...);
    }
  };
  // A long row repays a first step that aligns the stores. Short ones all have the same tail.
  if (width < 8 * kLanes<T>) return each_row([](const T*) { return 0; });
  each_row([](const T* target) { return -reinterpret_cast<uintptr_t>(target) % kVectorBytes / sizeof(T); });
}

template <class T, Fn F>
constexpr RowsLoop rows_loop_for() {
  constexpr auto kFormula = [](auto... x) TG_LAMBDA_INLINE { return formula(Named<F>{}, x...); };
  if constexpr (requires(Vec<T> x) { formula(Named<F>{}, x, x); }) {
    return rows_loop<T, kFormula, 0, 1>;
  } else {
    return rows_loop<T, kFormula, 0, 1, 2>;
  }
}

template <class T, Fn... F>
void install_rows(RowsLoop* loops) {
  ((loops[static_cast<int>(F)] = rows_loop_for<T, F>()), ...);
}

// Null for a function that has no formula there.
template <class T, Fn F>
constexpr MapLoop loop_for() {
  if constexpr (requires(Vec<T> x) { formula(Named<F>{}, x); }) return map_loop<T, F, 0>;
  if constexpr (requires(Vec<T> x) { formula(Named<F>{}, x, x); }) return map_loop<T, F, 0, 1>;
  if constexpr (requires(Vec<T> x) { formula(Named<F>{}, x, x, x); }) return map_loop<T, F, 0, 1, 2>;
  return nullptr;
}

template <class T, Fn F, int... I>
void complex_loop(const void* const* in, void* out, int64_t count) {
  const T* const inputs[] = {static_cast<const T*>(in[I])...};
  for_vectors<T>(2 * count, [&](auto at) TG_LAMBDA_INLINE {
    at.store(static_cast<T*>(out), complex_formula(Named<F>{}, at.load(inputs[I])...));
  });
}

template <class T, Fn F>
constexpr MapLoop complex_loop_for() {
  if constexpr (requires(Vec<T> z) { complex_formula(Named<F>{}, z); }) return complex_loop<T, F, 0>;
  if constexpr (requires(Vec<T> z) { complex_formula(Named<F>{}, z, z); }) return complex_loop<T, F, 0, 1>;
  if constexpr (requires(Vec<T> z) { complex_formula(Named<F>{}, z, z, z); })
    return complex_loop<T, F, 0, 1, 2>;
  return nullptr;
}

// A function of vectors of double, over arrays of T.
template <class T, auto Function, int... I>
void wide_loop(const void* const* in, void* out, int64_t count) {
  const T* const inputs[] = {static_cast<const T*>(in[I])...};
  for (int64_t i = 0; i < count; i += kLanes<double>) {
    const int64_t lanes = smaller(kLanes<double>, count - i);
    store_narrowed(static_cast<T*>(out) + i, Function(load_widened(inputs[I] + i, lanes)...), lanes);
  }
}

// A logarithm with the digits that a result in float needs.
TG_INLINE Vec<double> finite_short_log(Vec<double> x) {
  const SplitLog<Vec<double>, 6> split(x);
  return split.exponent * kLogTwo + split.rest;
}
TG_INLINE Vec<double> short_log(Vec<double> x) { return with_log_special_values(x, finite_short_log(x)); }

TG_INLINE Vec<double> wide_log10(Vec<double> x) { return short_log(x) * kLog10E; }

// For float, whose whole range fits many times into double's.
TG_INLINE Vec<double> wide_ldexp(Vec<double> x, Vec<double> y) {
  return x * (abs(y) == kInfinity<double> ? at_least(y, Vec<double>{}) : ldexp_factor(clamp(y, -1000, 1000)));
}

// x^y by squaring, for a whole y from -7 to 7.
TG_INLINE Vec<double> small_power(Vec<double> x, Vec<double> y) {
  using V = Vec<double>;
  const Bits<V> bits = to_bits(abs(y) + rounder<V>());
  V power = (bits & 1) != 0 ? x : splat<V>(1);
  power = (bits & 2) != 0 ? power * (x * x) : power;
  power = (bits & 4) != 0 ? power * ((x * x) * (x * x)) : power;
  return any(y < 0) ? (y < 0 ? 1 / power : power) : power;
}

// exp(y log|x|), for float: the spare digits absorb the error that the product magnifies.
TG_INLINE Vec<double> wide_power(Vec<double> x, Vec<double> y) {
  using V = Vec<double>;
  const auto exp_of = [](V exponent) TG_LAMBDA_INLINE {
    const SplitExp<V, 8> split(clamp(exponent, -200, 200));
    return (split.fraction + 1) * power_of_two(split.n);
  };
  const auto is_small = abs(y) < 8 && (y + rounder<V>()) - rounder<V>() == y;
  if (!any(is_small || !(x > 0 && abs(x * y) < kInfinity<double>))) return exp_of(y * finite_short_log(x));
  if (!any(~is_small)) return small_power(x, y);
  V power = exp_of(abs(x) == 1 && (x > 0 || !is_nan(y)) ? V{} : y * short_log(abs(x)));
  if (any(to_bits(x) < 0)) {
    const auto is_whole = round(y) == y;
    power = is_whole && round(y / 2) != y / 2 ? copysign(power, x) : power;
    power = !is_whole && x < 0 && x > -kInfinity<double> ? splat<V>(kNan<double>) : power;
  }
  return any(is_small) ? (is_small ? small_power(x, y) : power) : power;
}

using Words = Vec<uint64_t>;
using Integers = Vec<int64_t>;

TG_INLINE Words shifted_left(Words x, Words count) { return count < 64 ? x << (count & 63) : Words{}; }
TG_INLINE Integers shifted_right(Integers x, Integers count) {
  return x >> (count >= 0 && count < 63 ? count : splat<Integers>(63));
}

TG_INLINE Words bits_in_both(Words a, Words b) { return a & b; }
TG_INLINE Words bits_in_either(Words a, Words b) { return a | b; }
TG_INLINE Words bits_in_one(Words a, Words b) { return a ^ b; }

TG_INLINE Words inverted_bits(Words x) { return ~x; }
TG_INLINE Words magnitudes(Words x) { return x >> 63 != 0 ? -x : x; }

template <auto Function>
void unary_loop(const void* const* in, void* out, int64_t count) {
  const auto* x = static_cast<const uint64_t*>(in[0]);
  for_vectors<uint64_t>(
      count, [&](auto at) TG_LAMBDA_INLINE { at.store(static_cast<uint64_t*>(out), Function(at.load(x))); });
}

template <class T, auto Function>
void binary_loop(const void* const* in, void* out, int64_t count) {
  const auto* a = static_cast<const T*>(in[0]);
  const auto* b = static_cast<const T*>(in[1]);
  for_vectors<T>(count, [&](auto at) TG_LAMBDA_INLINE {
    at.store(static_cast<T*>(out), Function(at.load(a), at.load(b)));
  });
}

template <class T, auto Function>
void install_bitwise(Table& table, Fn fn) {
  table.integer_map[static_cast<int>(fn)] = binary_loop<T, Function>;
  table.integer_map_rows[static_cast<int>(fn)] = rows_loop<T, Function, 0, 1>;
}

// Arithmetic is unsigned, so that it wraps around.
template <class T, Fn... F>
void install_integers(Table& table) {
  ((table.integer_map[static_cast<int>(F)] = loop_for<T, F>()), ...);
}

template <class T, int... F>
void install(Loops<T>& loops, std::integer_sequence<int, F...>) {
  ((loops.map[F] = loop_for<T, static_cast<Fn>(F)>()), ...);
  ((loops.complex_map[F] = complex_loop_for<T, static_cast<Fn>(F)>()), ...);
  using enum Fn;
  install_rows<T, Add, Sub, Mul, Div, Direction, MulAdd, Lerp, Weighted, NanToNum, LeakyRelu,
               LeakyReluBackward, Elu, InfToNum, Within, KeepAbove, Maximum, Minimum, Clamp>(loops.map_rows);
  loops.map[static_cast<int>(Fn::LogAddExp2)] = wide_loop<T, wide_logaddexp2<T>, 0, 1>;
  loops.map[static_cast<int>(Fn::Ndtri)] = wide_loop<T, wide_normal_quantile, 0>;
  loops.map[static_cast<int>(Fn::Digamma)] = wide_loop<T, wide_digamma, 0>;
  loops.map[static_cast<int>(Fn::Trigamma)] = wide_loop<T, wide_trigamma, 0>;
}

}  // namespace

void install_elementwise(Table& table) {
  install(table.f32, std::make_integer_sequence<int, kFnCount>());
  install(table.f64, std::make_integer_sequence<int, kFnCount>());
  table.f32.map[static_cast<int>(Fn::Pow)] = wide_loop<float, wide_power, 0, 1>;
  table.f64.map[static_cast<int>(Fn::NarrowPow)] = wide_loop<double, wide_power, 0, 1>;
  table.f32.map[static_cast<int>(Fn::Lgamma)] = wide_loop<float, wide_lgamma, 0>;
  table.f32.map[static_cast<int>(Fn::Log10)] = wide_loop<float, wide_log10, 0>;
  table.f32.map[static_cast<int>(Fn::Ldexp)] = wide_loop<float, wide_ldexp, 0, 1>;
  using enum Fn;
  install_interleaved<Exp, Tanh, Sigmoid, Silu, SiluBackward, Gelu, GeluBackward, GeluTanh, GeluTanhBackward>(
      table.f32.map);
  install_integers<uint64_t, Add, Sub, Mul, MulAdd, Neg, Square, Cube, Identity, One>(table);
  install_integers<int64_t, Eq, Ne, Lt, Le, Gt, Ge, Maximum, Minimum, Clamp, Where, Sign, Relu>(table);
  install_rows<uint64_t, Add, Sub, Mul>(table.integer_map_rows);
  install_rows<int64_t, Maximum, Minimum>(table.integer_map_rows);
  table.integer_map[static_cast<int>(BitwiseNot)] = unary_loop<inverted_bits>;
  table.integer_map[static_cast<int>(Abs)] = unary_loop<magnitudes>;
  install_bitwise<uint64_t, bits_in_both>(table, BitwiseAnd);
  install_bitwise<uint64_t, bits_in_either>(table, BitwiseOr);
  install_bitwise<uint64_t, bits_in_one>(table, BitwiseXor);
  install_bitwise<uint64_t, shifted_left>(table, ShiftLeft);
  install_bitwise<int64_t, shifted_right>(table, ShiftRight);
}

}  // namespace tg::simd::TG_ISA
