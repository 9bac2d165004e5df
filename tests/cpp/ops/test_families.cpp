// One known answer from each family that the other tests leave out. tests/python has the full table.
#include "autograd/backward.h"
#include "check.h"
#include "ops/indexing/indexing.h"
#include "ops/indexing/sorting.h"
#include "ops/linalg/einsum.h"
#include "ops/linalg/solvers.h"
#include "ops/nn/convolution.h"
#include "ops/nn/pooling.h"
#include "ops/reduce/reductions.h"
#include "ops/reduce/scans.h"
#include "ops/shape/creation.h"

namespace tg::test {
namespace {

Var slope(const Var& y, const Var& x) { return grad({sum(y)}, {x})[0]; }

}  // namespace

TEST(gathering_checks_its_indices_and_adds_up_repeats) {
  const Var x = leaf({5, 6, 7});
  const Var picked = gather(x, 0, cast(values({2, 0, 2}, {3}), DType::Int64));
  CHECK(is_near(picked, {7, 5, 7}) && is_near(slope(picked, x), {1, 0, 2}));
  CHECK_FAILS("index 3 at position (3,)", gather(x, 0, arange(4, Device::Cpu)));
}

TEST(a_gradient_follows_its_element_through_a_sort) {
  const Var x = leaf({2, 9, 4});
  const Selection best = topk(x, 2, 0, true);
  CHECK(is_near(best.indices, {1, 2}) && is_near(slope(best.values, x), {0, 1, 1}));
}

TEST(a_running_product_has_its_gradient_at_a_zero) {
  const Var x = leaf({2, 0, 3});
  CHECK(is_near(slope(cumprod(x, 0), x), {1, 8, 0}));
}

TEST(lapack_solves_and_refuses_a_singular_matrix) {
  CHECK(is_near(solve(values({2, 1, 1, 3}, {2, 2}), values({4, 7}, {2})), {1, 2}));
  const Var x = leaf({1, 2, 2, 4});
  CHECK_FAILS("singular", inverse(view(x, {2, 2})));
  CHECK(is_near(slope(det(view(x, {2, 2})), x), {4, -2, -2, 1}));
}

TEST(einsum_contracts_and_takes_diagonals) {
  const Var a = values({1, 2, 3, 4}, {2, 2});
  CHECK(is_near(einsum("ij,jk,kk->i", {a, a, a}), {47, 103}));
  CHECK_FAILS("is in no operand", einsum("ij->k", {a}));
}

TEST(windows_slide_forward_and_backward) {
  const Var x = leaf({1, 3, 2, 5});
  const Var signal = view(x, {1, 1, 4});
  const Var filtered = convolution(signal, values({1, 10}, {1, 1, 2}), {}, {"conv1d", 1, {1}, {0}, {1}});
  CHECK(is_near(filtered, {31, 23, 52}) && is_near(slope(filtered, x), {1, 11, 11, 10}));
  const Var maxima =
      max_pool("pool", signal, pooling_windows("pool", signal, 1, {{2}, {1}, {0}, {1}}, false))[0];
  CHECK(is_near(maxima, {3, 3, 5}) && is_near(slope(maxima, x), {0, 2, 0, 1}));
}

}  // namespace tg::test
