#include "kernels/normalize.h"

#include "core/thread_pool.h"
#include "cpu/isa.h"
#include "kernels/copy.h"
#include "kernels/reduce.h"

namespace tg::kernels::cpu {

void normalize(const Normalization& settings, const Tensor& x, const Tensor& weight, const Tensor& bias,
               const Tensor& y) {
  if (y.numel() == 0) return;
  with_real_type(y.dtype(), [&]<class T>(T) {
    const Tensor input = contiguous(x, dtype_of<T>());
    const Tensor gain = contiguous(weight, dtype_of<T>());
    const Tensor shift = contiguous(bias, dtype_of<T>());
    const Staged output(y, dtype_of<T>());
    parallel_ranges(x.numel() / settings.width, grain_for(3 * settings.width + 128),
                    [&](int64_t begin, int64_t end) {
                      loops<T>().norm({end - begin, settings.width, input.data<T>() + begin * settings.width,
                                       gain.data_or_null<T>(), settings.epsilon, settings.is_centred},
                                      shift.data_or_null<T>(), output.data<T>() + begin * settings.width);
                    });
    output.commit();
  });
}

// Each block of rows sums its own share of the weight's and the bias's gradients.
void normalize_backward(const Normalization& settings, const Tensor& dy, const Tensor& x,
                        const Tensor& weight, const Tensor& dx, const Tensor& dweight, const Tensor& dbias) {
  constexpr int64_t kBlockRows = 64;
  if (settings.width == 0) return;
  const int64_t rows = x.numel() / settings.width;
  with_real_type(x.dtype(), [&]<class T>(T) {
    const Tensor seeds = contiguous(dy, dtype_of<T>());
    const Tensor input = contiguous(x, dtype_of<T>());
    const Tensor gain = contiguous(weight, dtype_of<T>());
    const Staged output(dx, dtype_of<T>());
    const Shape shares{ceil_div(rows, kBlockRows), settings.width};
    const Tensor weight_shares = dweight ? Tensor::empty(shares, dtype_of<T>()) : Tensor();
    const Tensor bias_shares = dbias ? Tensor::empty(shares, dtype_of<T>()) : Tensor();
    const auto run_block = [&](int64_t begin, int64_t end) {
      const auto cleared_share = [&](const Tensor& all) -> T* {
        return all ? std::fill_n(all.data<T>() + begin / kBlockRows * settings.width, settings.width, T{0}) -
                         settings.width
                   : nullptr;
      };
      const int64_t start = begin * settings.width;
      loops<T>().norm_backward({end - begin, settings.width, input.data<T>() + start, gain.data_or_null<T>(),
                                settings.epsilon, settings.is_centred},
                               seeds.data<T>() + start, dx ? output.data<T>() + start : nullptr,
                               cleared_share(weight_shares), cleared_share(bias_shares));
    };
    parallel_ranges(rows, kBlockRows * grain_for(8 * kBlockRows * settings.width),
                    [&](int64_t begin, int64_t end) {
                      for (; begin < end; begin += kBlockRows)
                        run_block(begin, std::min(end, begin + kBlockRows));
                    });
    output.commit();
    const DimSet blocks("layer_norm", {0}, 2);
    if (dweight) reduce(Reduce::Sum, weight_shares, blocks, dweight);
    if (dbias) reduce(Reduce::Sum, bias_shares, blocks, dbias);
  });
}

}  // namespace tg::kernels::cpu
