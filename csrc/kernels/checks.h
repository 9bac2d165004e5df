// Checks of values. The GPU raises their errors when the host next waits for it.
#pragma once

#include "kernels/kernel.h"

namespace tg::kernels {

// Throws the message unless every element of the bool tensor is true.
TG_KERNEL(void, require, const Tensor& condition, const std::string& message, ErrorKind kind);

// Throws unless every element lies in [low, high]. `subject` is a string literal.
struct Bounds {
  const char* subject;
  double low, high;
  ErrorKind kind;

  [[noreturn]] void refuse(double value) const {
    throw_error(kind, {subject, " must lie in [", low, ", ", high, "], but one is ", value});
  }
};
TG_KERNEL(void, check_range, const Bounds& bounds, const Tensor& x);

}  // namespace tg::kernels
