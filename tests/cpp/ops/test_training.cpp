#include "autograd/backward.h"
#include "check.h"
#include "kernels/convert.h"
#include "ops/elementwise/activations.h"
#include "ops/elementwise/arithmetic.h"
#include "ops/elementwise/logic.h"
#include "ops/indexing/sorting.h"
#include "ops/linalg/products.h"
#include "ops/nn/losses.h"
#include "ops/nn/optimizers.h"
#include "ops/random/random.h"
#include "ops/reduce/reductions.h"
#include "ops/shape/views.h"

namespace tg::test {

// Whether a point's coordinates have the same sign, which no linear model can tell.
TEST(a_small_network_learns_from_cpp_alone) {
  constexpr DType kFloat = DType::Float32;
  const Generator generator(1);
  const Var points = randn({256, 2}, kFloat, generator);
  const Var labels = cast(gt(select(points, 1, 0) * select(points, 1, 1), 0), DType::Int64);
  const Vars parameters{randn({16, 2}, kFloat, generator), zeros({16}, kFloat, Device::Cpu),
                        randn({2, 16}, kFloat, generator) / 4, zeros({2}, kFloat, Device::Cpu)};
  const Var settings(Tensor::from<double>(std::initializer_list<double>{0.02, 0, 1e-8, 0.9, 0.999}, {5}));
  Vars state;
  for (const Var& parameter : parameters) {
    parameter.set_requires_grad(true);
    state.push_back(zeros({}, DType::Float64, Device::Cpu));
    state.push_back(zeros_like(parameter));
    state.push_back(zeros_like(parameter));
  }
  const auto logits = [&] {
    return linear(relu(linear(points, parameters[0], parameters[1])), parameters[2], parameters[3]);
  };
  const auto accuracy = [&] {
    return kernels::read<double>(
        mean(eq(arg_extreme(true, logits(), 1, false), labels), {}, false, kFloat).value());
  };

  CHECK(accuracy() < 0.8);
  for (int step = 0; step < 300; ++step) {
    backward({cross_entropy(logits(), labels)});
    update_parameters({Algorithm::Adam}, parameters, state, settings);
    for (const Var& parameter : parameters) parameter.zero_grad();
  }
  CHECK(accuracy() > 0.97);
}

}  // namespace tg::test
