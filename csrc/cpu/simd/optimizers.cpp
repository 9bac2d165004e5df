// Parameter updates, each in one pass over memory.
#include "cpu/simd/vec.h"

#define TG_FORMULA_SCOPE tg::simd::TG_ISA
#include "kernels/formulas/updates.h"

namespace tg::simd::TG_ISA {
namespace {

template <class T, Algorithm A>
void update_loop(StepFactors<T> factors, T* parameter, const T* gradient, T* const* buffers, int64_t count) {
  T* const kept[] = {buffers[0], buffers[1], buffers[2]};
  for_vectors<T>(count, [&](auto at) TG_LAMBDA_INLINE {
    Vec<T> p = at.load(parameter);
    Vec<T> state[3];
#pragma GCC unroll 3
    for (int i = 0; i < 3; ++i) state[i] = kept[i] ? at.load(kept[i]) : Vec<T>{};
    update_elements<A>(factors, p, at.load(gradient), state);
#pragma GCC unroll 3
    for (int i = 0; i < 3; ++i) {
      if (kept[i]) at.store(kept[i], state[i]);
    }
    at.store(parameter, p);
  });
}

template <Algorithm... A>
void install_updates(Table& table) {
  ((table.f32.update[static_cast<int>(A)] = update_loop<float, A>), ...);
  ((table.f64.update[static_cast<int>(A)] = update_loop<double, A>), ...);
}

}  // namespace

void install_optimizers(Table& table) {
  using enum Algorithm;
  install_updates<Sgd, Adam, Adamax, Adagrad, Adadelta, RmsProp, Asgd, Rprop>(table);
}

}  // namespace tg::simd::TG_ISA
