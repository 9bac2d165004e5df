#include "kernels/checks.h"

#include "cuda/launch.h"
#include "cuda/reduce/checks.cuh"

namespace tg::kernels::cuda {
namespace {

void launch_check(const Bounds& bounds, const Tensor& x, Raise raise) {
  kernel("cuda/reduce/checks.cuh", "check_bounds", 256)(
      {blocks_for(x.numel(), 256)},
      gpu::RangeCheck{any_array(x), strided<1>(x.shape(), {x.strides()}), x.numel(), bounds.low, bounds.high,
                      static_cast<int64_t>(bounds.kind), fault(bounds.subject, raise)});
}

}  // namespace

void require(const Tensor& condition, const std::string& message, ErrorKind kind) {
  launch_check({interned(message), 1, 1, kind}, condition, [](const char* text, const int64_t* values) {
    throw Error(static_cast<ErrorKind>(values[0]), text);
  });
}

void check_range(const Bounds& bounds, const Tensor& x) {
  launch_check(bounds, x, [](const char* subject, const int64_t* values) {
    const auto real = [&](int i) { return std::bit_cast<double>(values[i]); };
    Bounds{subject, real(1), real(2), static_cast<ErrorKind>(values[0])}.refuse(real(3));
  });
}

}  // namespace tg::kernels::cuda
