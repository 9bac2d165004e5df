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
  return nullptr;
}

// A function of vectors of double, over arrays of T.
template <class T, auto Function, int... I>
void wide_loop(const void* const* in, void* out, int64_t count) {
  using Narrow = Vec<T, kLanes<double>>;
  for (int64_t i = 0; i < count; i += kLanes<double>) {
    const int64_t lanes = smaller(kLanes<double>, count - i);
    const auto widened = [&](const void* array) TG_LAMBDA_INLINE {
      const Vec<T> loaded = load_first(static_cast<const T*>(array) + i, lanes);
      Narrow part;
      __builtin_memcpy(&part, &loaded, sizeof part);
      return __builtin_convertvector(part, Vec<double>);
    };
    const auto part = __builtin_convertvector(Function(widened(in[I])...), Narrow);
    Vec<T> stored{};
    __builtin_memcpy(&stored, &part, sizeof part);
    store_first(static_cast<T*>(out) + i, stored, lanes);
  }
}

// exp(y log|x|), for float: the spare digits absorb the error that the product magnifies.
TG_INLINE Vec<double> wide_power(Vec<double> x, Vec<double> y) {
  using V = Vec<double>;
  V power = exp(y == 0 || (abs(x) == 1 && (x > 0 || !is_nan(y))) ? V{} : y * log(abs(x)));
  if (any(to_bits(x) < 0)) {
    const auto is_whole = round(y) == y;
    power = is_whole && round(y / 2) != y / 2 ? copysign(power, x) : power;
    power = !is_whole && x < 0 && x > -kInfinity<double> ? splat<V>(kNan<double>) : power;
  }
  return power;
}

template <class T, int... F>
void install(Loops<T>& loops, std::integer_sequence<int, F...>) {
  ((loops.map[F] = loop_for<T, static_cast<Fn>(F)>()), ...);
  ((loops.complex_map[F] = complex_loop_for<T, static_cast<Fn>(F)>()), ...);
  loops.map[static_cast<int>(Fn::Ndtri)] = wide_loop<T, wide_normal_quantile, 0>;
  loops.map[static_cast<int>(Fn::Digamma)] = wide_loop<T, wide_digamma, 0>;
  loops.map[static_cast<int>(Fn::Trigamma)] = wide_loop<T, wide_trigamma, 0>;
}

}  // namespace

void install_elementwise(Table& table) {
  install(table.f32, std::make_integer_sequence<int, kFnCount>());
  install(table.f64, std::make_integer_sequence<int, kFnCount>());
  table.f32.map[static_cast<int>(Fn::Pow)] = wide_loop<float, wide_power, 0, 1>;
  table.f32.map[static_cast<int>(Fn::Lgamma)] = wide_loop<float, wide_lgamma, 0>;
}

}  // namespace tg::simd::TG_ISA
