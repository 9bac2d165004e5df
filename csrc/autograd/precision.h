// The thread's autocast modes. They live here because the backward pass turns them off.
#pragma once

#include <optional>

#include "core/dtype.h"

namespace tg {

struct Precision {
  bool is_mixed;
  DType low;  // what products run in while it is mixed

  std::optional<DType> products() const { return is_mixed ? std::optional(low) : std::nullopt; }
};

// Each applies to the tensors on its device alone.
struct Precisions {
  Precision cpu{false, DType::BFloat16}, gpu{false, DType::Float16};

  Precision& of(bool on_gpu) { return on_gpu ? gpu : cpu; }
};
inline constinit thread_local Precisions thread_precision;

// Whether a product of this dtype is one that the CPU's autocast lowers.
inline bool is_mixed_product(DType dtype) {
  return thread_precision.cpu.products() == dtype && is_half(dtype);
}

// Turns autocast off for a scope.
class FullPrecision {
 public:
  FullPrecision() : before_(thread_precision) {
    thread_precision.cpu.is_mixed = thread_precision.gpu.is_mixed = false;
  }
  FullPrecision(const FullPrecision&) = delete;
  FullPrecision& operator=(const FullPrecision&) = delete;
  ~FullPrecision() { thread_precision = before_; }

 private:
  Precisions before_;
};

}  // namespace tg
