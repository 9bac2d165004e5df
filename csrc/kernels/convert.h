// Conversion of contiguous runs between any two dtypes.
#pragma once

#include "core/witness.h"
#include "kernels/copy.h"

namespace tg::kernels {

// Complex numbers lose their imaginary part. Floats truncate to int64, saturating and with NaN as 0, and
// then wrap to a narrower integer.
namespace cpu {
void convert(const void* from, DType from_dtype, void* to, DType to_dtype, int64_t count);
}
using cpu::convert;

// The first element, as a T. It waits for the GPU.
template <class T>
T read(const Tensor& tensor) {
  note_reading(nullptr, tensor);
  T value{};
  convert(tensor.device() == Device::Cpu ? tensor.bytes() : on_host(tensor.restrided({}, {})).bytes(),
          tensor.dtype(), &value, dtype_of<T>(), 1);
  return value;
}

// To a tensor on the host.
template <class T>
void write(const Tensor& tensor, T value) {
  convert(&value, dtype_of<T>(), tensor.bytes(), tensor.dtype(), 1);
}

}  // namespace tg::kernels
