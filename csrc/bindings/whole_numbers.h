// What PyTorch does with a fraction that a function of integers is given as a factor or a bound.
#pragma once

#include <cmath>

#include "bindings/python.h"
#include "kernels/convert.h"
#include "ops/elementwise/arithmetic.h"

namespace tg::python {

// Cuts it towards zero if the result has an integer dtype. That is seldom meant, so it warns of a number.
inline Var whole_for(const char* op, std::optional<DType> dtype, const Var& given) {
  if (!dtype || !is_integer(*dtype) || !is_floating(given.dtype())) return given;
  if (!given.value().is_number()) return trunc(given);
  const auto number = kernels::read<double>(given.value());
  if (!(std::abs(number) < 0x1p63)) fail(op, ": the value ", number, " does not fit ", *dtype);
  const auto whole = static_cast<int64_t>(number);
  if (static_cast<double>(whole) != number)
    warn(concat(op, ": ", number, " counts as ", whole, ", since the result is ", *dtype).c_str());
  return whole;
}

}  // namespace tg::python
