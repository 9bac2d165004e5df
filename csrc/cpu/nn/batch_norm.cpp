#include "kernels/batch_norm.h"

#include "cpu/blocks.h"
#include "cpu/nn/moment_row.h"
#include "cpu/products/panels.h"
#include "kernels/copy.h"

namespace tg::kernels::cpu {
namespace {

// Where the channels lie. They are first gathered, each into one stretch, if their rows are too short for the
// vector loops, or have a weight each.
struct Layout {
  static constexpr int64_t kShortestRow = 16;
  int64_t channels, count, width;
  bool has_row_weights, is_gathered;

  Layout(const Tensor& x, const Tensor& weight)
      : channels(x.size(1)),
        count(x.numel() / channels),
        width(count / x.size(0)),
        has_row_weights(weight && weight.rank() == 2),
        is_gathered(has_row_weights || width < kShortestRow) {
    if (is_gathered && !has_row_weights) width = count;
  }

  Tensor arranged(const Tensor& tensor) const {
    return tensor && is_gathered ? tensor.transposed(0, 1) : tensor;
  }
  Runs runs(int64_t channel) const {
    return {channel * (is_gathered ? count : width), count / width, width,
            is_gathered ? width : channels * width};
  }
  simd::Channel channel(int64_t stride) const {
    return {count / width, width, stride, has_row_weights ? channels : 0};
  }
  int64_t grain() const { return grain_for(4 * count + 128); }
};

// An image with its channels last, or features (batch, channels) that are enough to fill a vector.
bool has_rows_of_channels(const Tensor& x) {
  return suits_pixel_norm(x) || (x.numel() == x.size(0) * x.size(1) && x.size(1) >= 8 && x.is_contiguous());
}

}  // namespace

void batch_norm(const Tensor& x, const Tensor& weight, const Tensor& bias, double epsilon, const Tensor& y,
                const Tensor& moments) {
  const Layout layout(x, weight);
  if (!layout.has_row_weights && has_rows_of_channels(x) &&
      pixel_norm(x, 0, weight, bias, epsilon, y, moments))
    return;
  const auto count = static_cast<double>(layout.count);
  const Tensor input = contiguous(layout.arranged(x), x.dtype());
  const Staged output(layout.arranged(y), x.dtype());
  with_real_type(y.dtype(), [&]<class T>(T) {
    const Tensor gains = contiguous(weight, dtype_of<T>());
    const Tensor shifts = contiguous(bias, dtype_of<T>());
    parallel_ranges(layout.channels, layout.grain(), [&](int64_t begin, int64_t end) {
      const Blocks<T> inputs(input, layout.count);
      const Blocks<T> outputs(output.tensor(), layout.count);
      for (int64_t c = begin; c < end; ++c) {
        const Runs runs = layout.runs(c);
        const simd::Matrix<const T> values = inputs.read(runs);
        const simd::Moments<T> m = layer_loops<T>().batch_norm(
            layout.channel(values.row_stride), values.data, epsilon, weight ? gains.data<T>() + c : nullptr,
            bias ? shifts.data<T>() + c : nullptr, outputs.place(runs).data);
        outputs.commit(runs);
        const double unbiased = m.variance * (count / (count - 1)) / m.shrink / m.shrink;
        moments.data<MomentRow<T>>()[c] = {m, (m.mean + m.mean_error) / m.shrink, static_cast<T>(unbiased)};
      }
    });
  });
  output.commit();
}

void batch_norm_backward(const Tensor& dy, const Tensor& x, const Tensor& weight, const Tensor& moments,
                         const Tensor& dx, const Tensor& dweight, const Tensor& dbias) {
  const Layout layout(x, weight);
  if (!layout.has_row_weights && has_rows_of_channels(x) &&
      pixel_norm_backward(dy, x, 0, weight, moments, dx, dweight, dbias))
    return;
  const Tensor seed = contiguous(layout.arranged(dy), x.dtype());
  const Tensor input = contiguous(layout.arranged(x), x.dtype());
  const Staged output(layout.arranged(dx), x.dtype());
  with_real_type(x.dtype(), [&]<class T>(T) {
    const Tensor gains = contiguous(weight, dtype_of<T>());
    const Tensor rows = contiguous(moments, dtype_of<T>());
    parallel_ranges(layout.channels, layout.grain(), [&](int64_t begin, int64_t end) {
      const Blocks<T> seeds(seed, layout.count);
      const Blocks<T> inputs(input, layout.count);
      const Blocks<T> outputs(output.tensor(), layout.count);
      for (int64_t c = begin; c < end; ++c) {
        const Runs runs = layout.runs(c);
        const simd::Matrix<const T> values = inputs.read(runs);
        layer_loops<T>().batch_norm_backward(
            layout.channel(values.row_stride), values.data, rows.data<MomentRow<T>>()[c].moments,
            weight ? gains.data<T>() + c : nullptr, seeds.read(runs).data, outputs.place(runs).data,
            dweight.data<T>() + c, dbias.data<T>() + c);
        outputs.commit(runs);
      }
    });
  });
  output.commit();
}

}  // namespace tg::kernels::cpu
