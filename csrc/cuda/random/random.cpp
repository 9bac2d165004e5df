#include "kernels/random.h"

#include "cuda/launch.h"
#include "cuda/random/random.cuh"
#include "kernels/copy.h"

namespace tg::kernels::cuda {
namespace {

// Launches the kernel `name`, which makes `per_quad` elements of four words. Its arguments are
// make(slices, a contiguous output).
template <class Make>
void draw_with(const char* name, std::initializer_list<Parameter> parameters, const Tensor& keys,
               int64_t per_quad, const Tensor& out, const Make& make) {
  if (out.numel() == 0) return;
  const Staged staged(out, out.dtype());
  const RandomKeys on_device(keys);
  const int64_t count = keys.numel() / 2;
  const int64_t length = out.numel() / count;
  // Four threads share each group of 16 quads.
  const int64_t threads = 4 * ceil_div(length, 16 * per_quad);
  const gpu::DrawnSlices slices{on_device.argument(), length, divider(threads), count * threads,
                                is_aligned(staged.tensor()) && (count == 1 || length % per_quad == 0)};
  kernel("cuda/random/random.cuh", name, gpu::kDrawThreads, parameters)(
      {blocks_for(slices.threads, gpu::kDrawThreads)}, make(slices, staged.tensor()));
  staged.commit();
}

int64_t reals_per_quad(DType dtype) { return dtype == DType::Float64 ? 2 : 4; }

}  // namespace

void uniform(const Tensor& keys, double low, double high, const Tensor& out) {
  if (is_complex(out.dtype())) return uniform(keys, low, high, as_real_pairs(out));
  draw_with("draw_uniform", {out.dtype()}, keys, reals_per_quad(out.dtype()), out,
            [&](const gpu::DrawnSlices& slices, const Tensor& to) {
              return gpu::DrawUniform{slices, address_of(to), low, high, float_limits(to.dtype()).digits};
            });
}

void normal(const Tensor& keys, const Tensor& out) {
  const bool has_pairs = is_complex(out.dtype());
  const Tensor reals = has_pairs ? as_real_pairs(out) : out;
  draw_with("draw_normal", {reals.dtype()}, keys, reals_per_quad(reals.dtype()), reals,
            [&](const gpu::DrawnSlices& slices, const Tensor& to) {
              return gpu::DrawNormal{slices, address_of(to), has_pairs ? 1.0 : 2.0};
            });
}

void uniform_integers(const Tensor& keys, int64_t low, uint64_t range, const Tensor& out) {
  draw_with("draw_integers", {}, keys, 1, out, [&](const gpu::DrawnSlices& slices, const Tensor& to) {
    return gpu::DrawIntegers{slices, any_array(to), low, range};
  });
}

void dropout(const Tensor& keys, double probability, const Tensor& x, const Tensor& y) {
  const Tensor input = contiguous(x, y.dtype());
  const DropRule rule = drop_rule({}, probability);
  draw_with("drop_elements", {y.dtype()}, keys, 4, y, [&](gpu::DrawnSlices slices, const Tensor& to) {
    slices.are_packed &= is_aligned(input);
    return gpu::DropElements{slices, address_of(input), address_of(to), rule.threshold, rule.scale};
  });
}

}  // namespace tg::kernels::cuda
