// A row of windows shares its rows of the input, which are added up first, with neighbouring columns in the
// lanes.
#include "cpu/convolution/few_planes.h"

#include "core/allocator.h"
#include "core/thread_pool.h"
#include "cpu/isa.h"

namespace tg::kernels::cpu {
namespace {

// Rows of windows, counted through all the planes.
class WindowRows {
 public:
  WindowRows(const Sliding& sliding, const simd::Windows& windows)
      : inputs_(sliding.inputs()), depths_(windows.axes[0]), heights_(windows.axes[1]) {}

  int64_t in_a_plane() const { return depths_.outputs * heights_.outputs; }

  // Calls visit(offset) for each of the input's rows that it covers. Returns its factor of the divisor.
  template <class Visit>
  double for_inputs(int64_t row, const Visit& visit) const {
    const simd::Span& depth = depths_.spans[row / heights_.outputs % depths_.outputs];
    const simd::Span& height = heights_.spans[row % heights_.outputs];
    const int64_t first = row / in_a_plane() * inputs_ + depth.first + height.first;
    for (int64_t d = 0; d < depth.count; ++d) {
      for (int64_t h = 0; h < height.count; ++h) visit(first + d * depths_.step + h * heights_.step);
    }
    return depth.divisor * height.divisor;
  }

 private:
  int64_t inputs_;
  simd::WindowAxis depths_, heights_;
};

// The terms are scaled by a power of two, so that an average overflows only if its result does.
template <class T>
void average_rows(const Sliding& sliding, const simd::Windows& windows, int64_t planes, const T* x, T* y) {
  const WindowRows rows(sliding, windows);
  const int64_t width = sliding.axes[2].input;
  const std::span spans(windows.axes[2].spans, windows.axes[2].outputs);
  const auto share = static_cast<T>(windows.share);
  parallel_ranges(planes * rows.in_a_plane(), grain_for(2 * sliding.inputs() / rows.in_a_plane()),
                  [&](int64_t begin, int64_t end) {
                    const Scratch<T> room(width);
                    T* __restrict sums = room.data();
                    for (int64_t row = begin; row < end; ++row) {
                      std::fill_n(sums, width, T{0});
                      const double divisor = windows.share * rows.for_inputs(row, [&](int64_t offset) {
                        for (int64_t i = 0; i < width; ++i) sums[i] += x[offset + i] * share;
                      });
                      for (T* out = y + row * std::ssize(spans); const simd::Span& span : spans) {
                        T total = 0;
                        for (int64_t i = 0; i < span.count; ++i) total += sums[span.first + i];
                        *out++ = total / static_cast<T>(divisor * span.divisor);
                      }
                    }
                  });
}

// Each thread owns some of the input's rows, which get their terms in one order however they are shared out.
template <class T>
void spread_rows(const Sliding& sliding, const simd::Windows& windows, int64_t planes, const T* y, T* x) {
  const WindowRows rows(sliding, windows);
  const int64_t width = sliding.axes[2].input;
  const int64_t count = planes * sliding.inputs() / width;
  const std::span spans(windows.axes[2].spans, windows.axes[2].outputs);
  parallel_ranges(
      count, std::max(grain_for(width), ceil_div(count, thread_count())), [&](int64_t begin, int64_t end) {
        std::fill(x + begin * width, x + end * width, T{0});
        const auto is_own = [&](int64_t offset) { return offset >= begin * width && offset < end * width; };
        const Scratch<T> room(width);
        T* __restrict shares = room.data();
        for (int64_t row = 0; row < planes * rows.in_a_plane(); ++row) {
          bool is_needed = false;
          const double divisor = rows.for_inputs(row, [&](int64_t offset) { is_needed |= is_own(offset); });
          if (!is_needed) continue;
          std::fill_n(shares, width, T{0});
          for (const T* seed = y + row * std::ssize(spans); const simd::Span& span : spans) {
            const T share = *seed++ / static_cast<T>(divisor * span.divisor);
            for (int64_t i = 0; i < span.count; ++i) shares[span.first + i] += share;
          }
          rows.for_inputs(row, [&](int64_t offset) {
            if (!is_own(offset)) return;
            for (int64_t i = 0; i < width; ++i) x[offset + i] += shares[i];
          });
        }
      });
}

}  // namespace

void average_by_rows(const Sliding& sliding, const simd::Windows& windows, bool is_adjoint,
                     const Tensor& from, const Tensor& to) {
  const int64_t planes = (is_adjoint ? to : from).numel() / sliding.inputs();
  with_real_type(to.dtype(), [&]<class T>(T) {
    (is_adjoint ? spread_rows<T> : average_rows<T>)(sliding, windows, planes, from.data<T>(), to.data<T>());
  });
}

}  // namespace tg::kernels::cpu
