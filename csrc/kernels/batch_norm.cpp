#include "kernels/batch_norm.h"

#include "kernels/copy.h"
#include "kernels/panels.h"

namespace tg::kernels {
namespace {

template <class T>
struct MomentRow {
  simd::Moments<T> moments;
  T mean, unbiased_variance;
};
static_assert(sizeof(MomentRow<float>) == kMomentColumns * sizeof(float));

// Where the channels lie. Rows too short for the vector loops are first gathered, channel by channel.
struct Layout {
  static constexpr int64_t kShortestRow = 16;
  int64_t channels, count;
  bool is_gathered;
  simd::Channel channel{};

  explicit Layout(const Tensor& x)
      : channels(x.size(1)), count(x.numel() / channels), is_gathered(count / x.size(0) < kShortestRow) {
    const int64_t width = is_gathered ? count : count / x.size(0);
    channel = {count / width, width, channels * width};
  }
  Tensor arranged(const Tensor& tensor) const {
    return tensor && is_gathered ? tensor.transposed(0, 1) : tensor;
  }

  void for_channels(FunctionRef<void(int64_t number, int64_t start)> body) const {
    parallel_ranges(channels, grain_for(4 * count + 128), [&](int64_t begin, int64_t end) {
      for (int64_t number = begin; number < end; ++number) body(number, number * channel.width);
    });
  }
};

}  // namespace

void batch_norm(const Tensor& x, const Tensor& weight, const Tensor& bias, double epsilon, const Tensor& y,
                const Tensor& moments) {
  const Layout layout(x);
  const auto count = static_cast<double>(layout.count);
  with_real_type(y.dtype(), [&]<class T>(T) {
    const Tensor input = contiguous(layout.arranged(x), dtype_of<T>());
    const Tensor gains = contiguous(weight, dtype_of<T>());
    const Tensor shifts = contiguous(bias, dtype_of<T>());
    const Staged output(layout.arranged(y), dtype_of<T>());
    layout.for_channels([&](int64_t number, int64_t start) {
      const simd::Moments<T> m = layer_loops<T>().batch_norm(
          layout.channel, input.data<T>() + start, epsilon, weight ? gains.data<T>()[number] : 1,
          bias ? shifts.data<T>()[number] : 0, output.data<T>() + start);
      moments.data<MomentRow<T>>()[number] = {
          m, (m.mean + m.mean_error) / m.shrink,
          static_cast<T>(m.variance * (count / (count - 1)) / m.shrink / m.shrink)};
    });
    output.commit();
  });
}

void batch_norm_backward(const Tensor& dy, const Tensor& x, const Tensor& weight, const Tensor& moments,
                         const Tensor& dx, const Tensor& dweight, const Tensor& dbias) {
  const Layout layout(x);
  with_real_type(x.dtype(), [&]<class T>(T) {
    const Tensor seeds = contiguous(layout.arranged(dy), dtype_of<T>());
    const Tensor input = contiguous(layout.arranged(x), dtype_of<T>());
    const Tensor gains = contiguous(weight, dtype_of<T>());
    const Tensor rows = contiguous(moments, dtype_of<T>());
    const Staged output(layout.arranged(dx), dtype_of<T>());
    layout.for_channels([&](int64_t number, int64_t start) {
      layer_loops<T>().batch_norm_backward(
          layout.channel, input.data<T>() + start, rows.data<MomentRow<T>>()[number].moments,
          weight ? gains.data<T>()[number] : 1, seeds.data<T>() + start,
          dx ? output.data<T>() + start : nullptr, dweight.data<T>() + number, dbias.data<T>() + number);
    });
    output.commit();
  });
}

}  // namespace tg::kernels
