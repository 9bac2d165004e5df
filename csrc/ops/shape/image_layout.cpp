#include "ops/shape/image_layout.h"

#include "autograd/tape.h"
#include "autograd/witness.h"
#include "core/memory_format.h"

namespace tg {
namespace {

bool layouts_differ(const Shape& shape) {
  return shape[0] > 0 && shape[1] > 1 && count_elements(shape.last(shape.size() - 2)) > 1;
}

}  // namespace

Spec provisional_images(const Shape& shape, DType dtype) {
  if (!layouts_differ(shape) || thread_modes.level || open_tracer()) return {shape, dtype};
  return {.shape = shape, .dtype = dtype, .strides = channels_last_strides(shape), .is_provisional = true};
}

Spec images_like(const Tensor& x, const Shape& shape, DType dtype, bool is_gradient) {
  if (x.device() != Device::Cpu || !has_channels_last(x) || !layouts_differ(shape)) return {shape, dtype};
  const bool is_asked = !is_gradient && !x.is_provisional() && (x.rank() == 4 || x.rank() == 5) &&
                        x.with_dim_last(1).is_contiguous() && !thread_modes.level;
  return is_asked ? Spec{shape, dtype, channels_last_strides(shape)} : provisional_images(shape, dtype);
}

}  // namespace tg
