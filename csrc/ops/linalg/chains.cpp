#include "ops/linalg/chains.h"

#include "core/interrupts.h"
#include "ops/elementwise/arithmetic.h"
#include "ops/elementwise/complex.h"
#include "ops/linalg/einsum.h"
#include "ops/linalg/products.h"
#include "ops/reduce/reductions.h"
#include "ops/shape/views.h"

namespace tg {

Var multi_dot(VarSpan factors) {
  const int count = factors.size();
  if (count < 2) fail("multi_dot: needs two or more matrices, not ", count);
  // Factor i is sizes[i] by sizes[i + 1].
  std::vector<double> sizes;
  for (int i = 0; i < count; ++i) {
    const int rank = factors[i].rank();
    if (rank != 2 && (rank != 1 || (i > 0 && i < count - 1)))
      fail("multi_dot: needs matrices, or vectors at the ends, but tensor ", i, " has shape ",
           factors[i].shape());
    sizes.push_back(static_cast<double>(i == 0 && rank == 1 ? 1 : factors[i].size(0)));
  }
  sizes.push_back(static_cast<double>(factors[count - 1].rank() == 1 ? 1 : factors[count - 1].size(1)));

  // For each range of factors, the least cost and where its last product splits it.
  struct Plan {
    double cost = 0;
    int split = 0;
  };
  CachedVector<Plan> plans(static_cast<size_t>(count) * (count + 1));
  const auto plan = [&](int64_t start, int64_t stop) -> Plan& { return plans[start * (count + 1) + stop]; };
  InterruptPoll check_interrupts;
  for (int stop = 2; stop <= count; ++stop) {
    check_interrupts();
    for (int start = stop - 2; start >= 0; --start) {
      for (int split = start + 1; split < stop; ++split) {
        const double cost =
            plan(start, split).cost + plan(split, stop).cost + sizes[start] * sizes[split] * sizes[stop];
        if (split == start + 1 || cost < plan(start, stop).cost) plan(start, stop) = {cost, split};
      }
    }
  }
  // Each range comes after the one that it is part of, so from the end on its halves are always ready.
  std::vector<std::pair<int, int>> ranges{{0, count}};
  for (size_t i = 0; i < ranges.size(); ++i) {
    const auto [start, stop] = ranges[i];
    const int split = plan(start, stop).split;
    if (split - start > 1) ranges.emplace_back(start, split);
    if (stop - split > 1) ranges.emplace_back(split, stop);
  }
  Vars products(factors.begin(), factors.end());  // of the range that starts there
  for (; !ranges.empty(); ranges.pop_back()) {
    const auto [start, stop] = ranges.back();
    products[start] = matmul(products[start], std::exchange(products[plan(start, stop).split], Var()));
  }
  return products[0];
}

Var vecdot(const Var& x, const Var& y, int64_t dim) {
  constexpr int64_t kFewTerms = 4096;
  const Shape shape = broadcast_shapes("vecdot", x.shape(), y.shape());
  const DType dtype = result_dtype(x.as_stored(), y.as_stored());
  if (count_elements(shape) <= std::max({x.numel(), y.numel(), kFewTerms}) || !is_inexact(dtype))
    return sum(conj(x) * y, {dim});
  // Both sides are broadcast, so a matrix product does it without holding every term.
  const auto vectors = [&](const Var& side) {
    return movedim(view(cast(side, dtype), Shape(shape.size() - side.rank(), 1) + side.shape()), {dim}, {-1});
  };
  return einsum("...i,...i->...", {conj(vectors(x)), vectors(y)});
}

}  // namespace tg
