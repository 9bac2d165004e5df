#include "ops/shape/creation.h"

#include <array>
#include <cmath>

#include "autograd/exporting/described.h"
#include "autograd/families.h"
#include "autograd/write.h"
#include "kernels/convert.h"
#include "kernels/copy.h"
#include "kernels/index.h"
#include "ops/shape/views.h"

namespace tg {
namespace {

class Empty final : public Constant, public Described {
 public:
  Empty(Shape shape, DType dtype, Device device)
      : Constant("empty"), shape_(std::move(shape)), dtype_(dtype), device_(device) {}
  Specs infer(const Operands&) const override {
    return {{.shape = shape_, .dtype = dtype_, .device = device_}};
  }
  void run(const Operands&, const Operands&) const override {}
  bool only_moves(int) const override { return true; }
  Description describe(const Operands&) const override { return {"empty"}; }

 private:
  Shape shape_;
  DType dtype_;
  Device device_;
};

// start + i step, computed in T.
template <class T>
class Range final : public Constant, public Described {
 public:
  Range(T start, T step, int64_t count, DType dtype, Device device)
      : Constant("arange"), start_(start), step_(step), count_(count), dtype_(dtype), device_(device) {}

  Specs infer(const Operands&) const override {
    return {{.shape = {count_}, .dtype = dtype_, .device = device_}};
  }
  void run(const Operands&, const Operands& out) const override {
    if constexpr (std::is_integral_v<T>) {
      kernels::fill_integer_range(start_, step_, out[0]);
    } else {
      kernels::fill_real_range(start_, step_, out[0]);
    }
  }
  Description describe(const Operands&) const override {
    return {"arange", {{"start", start_}, {"step", step_}}};
  }

 private:
  T start_, step_;
  int64_t count_;
  DType dtype_;
  Device device_;
};

}  // namespace

Var empty(const Shape& shape, DType dtype, Device device) { return apply<Empty>({}, shape, dtype, device); }

Var empty_strided(const Shape& shape, const Strides& strides, DType dtype, Device device) {
  if (shape.size() != strides.size() || std::ranges::any_of(strides, [](int64_t step) { return step < 0; }))
    fail("empty_strided: the shape ", shape, " needs as many strides that are not negative, not ", strides);
  if (count_elements(shape) == 0) return empty(shape, dtype, device);
  int64_t length = 1;
  for (int d = 0; d < shape.size(); ++d)
    length =
        checked_add("empty_strided", length, checked_multiply("empty_strided", shape[d] - 1, strides[d]));
  return detach(as_strided(empty({length}, dtype, device), shape, strides, 0));
}

Var empty_permuted(const Shape& shape, const Dims& order, DType dtype, Device device) {
  const int rank = shape.size();
  if (order.size() != rank || DimSet("empty_permuted", order, rank).size() != rank ||
      std::ranges::any_of(order, [](int64_t dim) { return dim < 0; }))
    fail("empty_permuted: the layout ", order, " is no order of the dimensions of ", shape);
  Strides strides(rank);
  int64_t step = 1;
  for (int i = rank - 1; i >= 0; --i) {
    strides[order[i]] = step;
    step = checked_multiply("empty_permuted", step, std::max<int64_t>(shape[order[i]], 1));
  }
  return empty_strided(shape, strides, dtype, device);
}

void check_single(const char* op, const Var& value) {
  if (value.rank() > 0) fail(op, ": the value must be a number or 0-d, not of shape ", value.shape());
}

Var fill_value(const char* op, const Var& value, DType dtype) {
  if (!value.value().is_number()) return cast(value, dtype);
  const auto number = kernels::read<Complex>(value.value());
  if (!is_complex(dtype) && dtype != DType::Bool && number.imag() != 0)
    fail(op, ": a complex number does not fit ", dtype);
  bool fits = true;
  if (is_integer(dtype)) {
    const IntegerRange range = integer_range(dtype);
    // PyTorch lets a negative integer wrap into uint8, and scripts fill masks with -1.
    const auto lowest = static_cast<double>(
        dtype == DType::UInt8 && is_integer(value.dtype()) ? -range.highest : range.lowest);
    fits = value.dtype() == dtype ||
           (dtype == DType::UInt64 && is_integer(value.dtype()) && number.real() >= 0) ||
           (std::trunc(number.real()) >= lowest && number.real() < static_cast<double>(range.highest) + 1);
  } else if (is_inexact(dtype) && std::isfinite(number.real())) {
    const FloatLimits limits = float_limits(dtype);
    fits = std::abs(number.real()) <= limits.highest * (1 + limits.epsilon / 4);
  }
  // Python's integers from 2^63 on have been rounded to a double by now.
  if (!fits && dtype == DType::UInt64 && number.real() > 0 && number.real() <= 0x1p64)
    fail(op, ": a number as large as ", number.real(), " must come as tensor(..., dtype=uint64)");
  if (!fits) fail(op, ": the value ", number.real(), " cannot be converted to ", dtype, " without overflow");
  return category(value.dtype()) <= category(dtype) ? value : cast(value, dtype);
}

Var arange(int64_t count, Device device) {
  return apply<Range<int64_t>>({}, 0, 1, count, DType::Int64, device);
}

Var arange(const Var& start, const Var& end, const Var& step, std::optional<DType> dtype, Device device) {
  bool is_integral = true;
  for (const Var& bound : {start, end, step}) {
    check_single("arange", bound);
    if (is_complex(bound.dtype())) fail("arange: is not defined for complex numbers");
    if (is_tracked(bound)) fail("arange: has no derivative by its bounds; use linspace, or detach() them");
    is_integral &= !is_inexact(bound.dtype());
  }
  const auto [first, last, stride] =
      std::array{kernels::read<double>(start.value()), kernels::read<double>(end.value()),
                 kernels::read<double>(step.value())};
  const double count = std::ceil((last - first) / stride);
  if (!(count >= 0 && count < 0x1p62) || !std::isfinite(stride) || (last - first) * stride < 0) {
    fail("arange: cannot go from ", first, " to ", last, " in steps of ", stride);
  }
  if (!is_integral)
    return apply<Range<double>>({}, first, stride, static_cast<int64_t>(count),
                                dtype.value_or(default_dtype()), device);
  // Doubles cannot count exactly above 2^53.
  const auto from = kernels::read<int64_t>(start.value());
  const auto by = kernels::read<int64_t>(step.value());
  const __int128_t distance = __int128_t{kernels::read<int64_t>(end.value())} - from;
  const auto exact = static_cast<int64_t>(distance / by + (distance % by != 0 ? 1 : 0));
  return apply<Range<int64_t>>({}, from, by, exact, dtype.value_or(DType::Int64), device);
}

Var eye(int64_t rows, int64_t columns, DType dtype, Device device) {
  Var result = zeros({rows, columns}, dtype, device);
  write("eye", diagonal(result), 1);
  return result;
}

Var triangle_indices(bool is_upper, int64_t rows, int64_t columns, int64_t offset, Device device) {
  return clone(to_device(Var(kernels::triangle_positions(is_upper, rows, columns, offset)), device));
}

}  // namespace tg
