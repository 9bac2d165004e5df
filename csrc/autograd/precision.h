// The thread's autocast mode. It lives here because the backward pass turns it off.
#pragma once

#include <utility>

#include "core/dtype.h"

namespace tg {

struct Precision {
  bool is_mixed = false;
  DType low = DType::BFloat16;  // what products run in while it is mixed
};
inline constinit thread_local Precision thread_precision;

// Turns autocast off for a scope.
class FullPrecision {
 public:
  FullPrecision() : was_mixed_(std::exchange(thread_precision.is_mixed, false)) {}
  FullPrecision(const FullPrecision&) = delete;
  FullPrecision& operator=(const FullPrecision&) = delete;
  ~FullPrecision() { thread_precision.is_mixed = was_mixed_; }

 private:
  bool was_mixed_;
};

}  // namespace tg
