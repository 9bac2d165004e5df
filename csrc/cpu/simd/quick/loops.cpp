// The loops of the quick forms.
#include "cpu/simd/quick/arithmetic.h"
#include "cpu/simd/quick/bessel.h"
#include "cpu/simd/quick/special.h"

namespace tg::simd::TG_ISA {
namespace {

template <Fn F, int... I>
void quick_loop(const void* const* in, void* out, int64_t count, MapLoop scalar) {
  const double* const inputs[] = {static_cast<const double*>(in[I])...};
  for (int64_t i = 0; i < count; i += kLanes<double>) {
    const int64_t lanes = smaller(kLanes<double>, count - i);
    Doubles result = quick_formula(Named<F>{}, load_widened(inputs[I] + i, lanes)...);
    if (any(is_nan(result))) [[unlikely]] {
      // Mended before they are stored, since `out` may be an input.
      double results[kLanes<double>];
      store(results, result);
      for (int64_t lane = 0; lane < lanes; ++lane) {
        const void* const arguments[] = {inputs[I] + i + lane...};
        if (__builtin_isnan(results[lane])) scalar(arguments, results + lane, 1);
      }
      result = load(results);
    }
    store_narrowed(static_cast<double*>(out) + i, result, lanes);
  }
}

template <Fn F>
constexpr QuickLoop quick_loop_for() {
  if constexpr (requires(Doubles x) { quick_formula(Named<F>{}, x); }) return quick_loop<F, 0>;
  if constexpr (requires(Doubles x) { quick_formula(Named<F>{}, x, x); }) return quick_loop<F, 0, 1>;
  if constexpr (requires(Doubles x) { quick_formula(Named<F>{}, x, x, x); }) return quick_loop<F, 0, 1, 2>;
  return nullptr;
}

template <int... F>
void install(Table& table, std::integer_sequence<int, F...>) {
  ((table.quick_map[F] = quick_loop_for<static_cast<Fn>(F)>()), ...);
}

}  // namespace

void install_quick_forms(Table& table) { install(table, std::make_integer_sequence<int, kFnCount>()); }

}  // namespace tg::simd::TG_ISA
