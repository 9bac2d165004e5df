#include "check.h"
#include "ops/elementwise/arithmetic.h"
#include "ops/reduce/reductions.h"
#include "transforms/levels.h"

namespace tg::test {
namespace {

using Function = FunctionRef<Var(const Var&)>;

Var reverse_slope(Function f, const Var& at) {
  const auto level = std::make_shared<GradLevel>();
  level->open();
  const Var x = level->watch(at);
  const Port input = level->port(x);
  const Port output = level->port(f(x));
  level->close();
  return GradLevel::pull_back({&output, 1}, {full(output.shape, 1, output.dtype, Device::Cpu)}, {&input, 1},
                              false)[0];
}

Var forward_slope(Function f, const Var& at) {
  const auto level = std::make_shared<JvpLevel>();
  level->open();
  Var slope = level->tangent(f(level->pair(at, full(at.shape(), 1, at.dtype(), Device::Cpu))));
  level->close();
  return slope;
}

}  // namespace

// d/dx [x * d/dy (x + y)] is 1; a library that mixes up the two perturbations gives 2.
TEST(nested_derivatives_keep_their_perturbations_apart) {
  const Var one = values({1}, {});
  for (const auto outer : {reverse_slope, forward_slope}) {
    for (const auto inner : {reverse_slope, forward_slope}) {
      CHECK(is_near(
          outer([&](const Var& x) { return x * inner([&](const Var& y) { return x + y; }, one); }, one),
          {1}));
    }
  }
}

TEST(vmap_gives_each_sample_its_own_gradient) {
  const Var weight = values({1, 1}, {2});
  const auto level = std::make_shared<VmapLevel>(3, Randomness::Error);
  level->open();
  const Var sample = level->batch(values({1, 2, 3, 4, 5, 6}, {3, 2}), 0);
  const Var gradients =
      level->unbatch(reverse_slope([&](const Var& w) { return sum(w * w * sample); }, weight), 0);
  level->close();
  CHECK(is_near(gradients, {2, 4, 6, 8, 10, 12}));
}

}  // namespace tg::test
