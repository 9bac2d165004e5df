// The gradient of a view whose positions share elements, such as `unfold`'s.
#include "core/thread_pool.h"
#include "cpu/cursor.h"
#include "cpu/even_split.h"
#include "cpu/isa.h"
#include "kernels/copy.h"
#include "kernels/index.h"

namespace tg::kernels::cpu {
namespace {

// The view's order in memory, but with a long dimension last.
Dims order_of_sums(const Tensor& view) {
  constexpr int64_t kShortRun = 16;
  Dims order = memory_order(view.shape(), view.strides());
  const auto is_long = [&](int64_t d) { return view.size(d) >= kShortRun; };
  int64_t* last = order.end() - 1;
  while (last > order.begin() && !is_long(*last)) --last;
  if (is_long(*last)) std::rotate(last, last + 1, order.end());
  return order;
}

// Sum is float64 or wider than the view's dtype, so that each result is rounded once.
template <class Sum>
void sum_into_view(const Tensor& from, const Tensor& view) {
  constexpr int64_t kBlock = kBlockBytes / sizeof(Sum);
  const Extent extent = extent_of(view.shape(), view.strides());
  const Tensor flat = view.restrided({extent.length()}, {1}, extent.lowest);
  const Tensor sums = flat.dtype() == dtype_of<Sum>() ? flat : copied(flat, dtype_of<Sum>());
  Cursor source(from, 0);
  Cursor target(sums.restrided(view.shape(), view.strides(), -extent.lowest), 0);
  const int64_t step = target.step() / static_cast<int64_t>(sizeof(Sum));
  Sum terms[kBlock];
  for (int64_t left = view.numel(); left > 0; left -= kBlock) {
    const int64_t count = std::min(left, kBlock);
    source.read(terms, dtype_of<Sum>(), count);
    for (int64_t done = 0, run = 0; done < count; done += run, target.advance(run)) {
      run = std::min(count - done, target.run());
      auto* to = reinterpret_cast<Sum*>(target.at());
      if (step == 1) {
        for (int64_t i = 0; i < run; ++i) to[i] += terms[done + i];
      } else {
        for (int64_t i = 0; i < run; ++i) to[i * step] += terms[done + i];
      }
    }
  }
  if (flat.dtype() != sums.dtype()) copy(sums, flat);
}

}  // namespace

void spread(const Tensor& from, const Tensor& zeroed_view) {
  if (!zeroed_view.overlaps_itself()) return copy(from, zeroed_view);
  const Dims order = order_of_sums(zeroed_view);
  Tensor source = from.expanded(zeroed_view.shape()).permuted(order);
  Tensor view = zeroed_view.permuted(order);
  while (view.size(0) == 1) {
    source = source.selected(0, 0);
    view = view.selected(0, 0);
  }
  // Slices that lie apart in memory go to different threads.
  const Tensor slice = view.selected(0, 0);
  const int64_t count = view.size(0);
  const bool are_apart = std::abs(view.stride(0)) >= extent_of(slice.shape(), slice.strides()).length();
  with_compute_type(promote(view.dtype(), DType::Float64), [&]<class Sum>(Sum) {
    parallel_ranges(count, are_apart ? even_grain(count, grain_for(2 * slice.numel())) : count,
                    [&](int64_t begin, int64_t end) {
                      sum_into_view<Sum>(source.narrowed(0, begin, end - begin),
                                         view.narrowed(0, begin, end - begin));
                    });
  });
}

}  // namespace tg::kernels::cpu
