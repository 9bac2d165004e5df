// Conversion of contiguous runs between any two dtypes.
#pragma once

#include "core/witness.h"
#include "kernels/copy.h"

namespace tg::kernels {

// Complex numbers lose their imaginary part. Floats truncate to int64, saturating and with NaN as 0, and
// then wrap to a narrower or unsigned integer; but positive ones saturate only at the top of uint64.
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
  if constexpr (std::is_same_v<T, int64_t>) {
    if (value < 0 && tensor.dtype() == DType::UInt64)
      fail<ErrorKind::Value>("the uint64 value ", std::to_string(static_cast<uint64_t>(value)),
                             " does not fit int64");
  }
  return value;
}

// To a tensor on the host.
template <class T>
void write(const Tensor& tensor, T value) {
  convert(&value, dtype_of<T>(), tensor.bytes(), tensor.dtype(), 1);
}

}  // namespace tg::kernels
