// The vector loops of kernels/formulas/real.h.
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

// exp(y log|x|) in double, whose spare digits absorb the error that the product magnifies.
void float_power(const void* const* in, void* out, int64_t count) {
  using V = Vec<double>;
  using Narrow = Vec<float, kLanes<double>>;
  for (int64_t i = 0; i < count; i += kLanes<double>) {
    const int64_t lanes = smaller(kLanes<double>, count - i);
    const auto widened = [&](const void* array) TG_LAMBDA_INLINE {
      const Vec<float> loaded = load_first(static_cast<const float*>(array) + i, lanes);
      Narrow half;
      __builtin_memcpy(&half, &loaded, sizeof half);
      return __builtin_convertvector(half, V);
    };
    const V x = widened(in[0]);
    const V y = widened(in[1]);
    V power = exp(y == 0 || (abs(x) == 1 && (x > 0 || !is_nan(y))) ? V{} : y * log(abs(x)));
    if (any(to_bits(x) < 0)) {
      const auto is_whole = round(y) == y;
      power = is_whole && round(y / 2) != y / 2 ? copysign(power, x) : power;
      power = !is_whole && x < 0 && x > -kInfinity<double> ? splat<V>(kNan<double>) : power;
    }
    const auto half = __builtin_convertvector(power, Narrow);
    Vec<float> stored{};
    __builtin_memcpy(&stored, &half, sizeof half);
    store_first(static_cast<float*>(out) + i, stored, lanes);
  }
}

template <class T, int... F>
void install(Loops<T>& loops, std::integer_sequence<int, F...>) {
  ((loops.map[F] = loop_for<T, static_cast<Fn>(F)>()), ...);
}

}  // namespace

void install_elementwise(Table& table) {
  install(table.f32, std::make_integer_sequence<int, kFnCount>());
  install(table.f64, std::make_integer_sequence<int, kFnCount>());
  table.f32.map[static_cast<int>(Fn::Pow)] = float_power;
}

}  // namespace tg::simd::TG_ISA
