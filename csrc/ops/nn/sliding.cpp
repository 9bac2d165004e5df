#include "ops/nn/sliding.h"

#include "autograd/basic_ops.h"
#include "ops/elementwise/logic.h"

namespace tg {

Shape for_each_axis(const char* op, const char* name, const Shape& given, int rank, int64_t lowest) {
  if (given.size() != 1 && given.size() != rank)
    fail(op, ": ", name, " needs 1 or ", rank, " numbers, not ", given);
  for (const int64_t value : given) {
    if (value < lowest || value > INT32_MAX)
      fail(op, ": ", name, " must lie in [", lowest, ", 2^31), but is ", given);
  }
  return given.size() == rank ? given : Shape(rank, given[0]);
}

kernels::Sliding sliding_over(const char* op, const Var& x, int rank, const WindowSettings& settings) {
  if (x.rank() != rank + 1 && x.rank() != rank + 2) {
    fail(op, ": expected an input of ", rank + 2, " dimensions, or ", rank + 1,
         " without the batch, not shape ", x.shape());
  }
  const Shape kernel = for_each_axis(op, "the kernel size", settings.kernel, rank, 1);
  const Shape stride = for_each_axis(op, "stride", settings.stride, rank, 1);
  const Shape padding = for_each_axis(op, "padding", settings.padding, rank, 0);
  const Shape dilation = for_each_axis(op, "dilation", settings.dilation, rank, 1);
  count_elements(kernel);
  kernels::Sliding sliding{rank, {}};
  for (int i = 0; i < rank; ++i) {
    const int64_t size = x.size(i - rank);
    if (size == 0) fail(op, ": an input of shape ", x.shape(), " has no positions");
    axes_in_use(sliding)[i] = {size, kernel[i], 1, stride[i], padding[i], dilation[i]};
  }
  return sliding;
}

int64_t reach_of(const char* op, const kernels::Axis& axis) {
  return checked_multiply(op, axis.kernel - 1, axis.dilation) + 1;
}

int64_t count_windows(const char* op, const kernels::Sliding& sliding, const kernels::Axis& axis,
                      int64_t padding, bool rounds_up) {
  using kernels::Axis;
  const int64_t room =
      checked_add(op, axis.input, padding + (rounds_up ? axis.stride - 1 : 0)) - reach_of(op, axis);
  if (room < 0) {
    fail(op, ": a kernel of size ", sliding.sizes(&Axis::kernel), " and dilation ",
         sliding.sizes(&Axis::dilation), " does not fit an input of size ", sliding.sizes(&Axis::input),
         " with padding ", sliding.sizes(&Axis::padding));
  }
  const int64_t count = room / axis.stride + 1;
  // A window may not start in the padding at the end.
  return rounds_up && (count - 1) * axis.stride >= axis.input + axis.padding ? count - 1 : count;
}

Var digit_of(const Var& x, int first, int count) {
  return cast(bitwise_and(bitwise_right_shift(cast(x, DType::Int64), first), (int64_t{1} << count) - 1),
              DType::Float64);
}

std::vector<int64_t> listed_axes(kernels::Sliding sliding) {
  std::vector<int64_t> list;
  for (const kernels::Axis& a : axes_in_use(sliding))
    list.insert(list.end(),
                {a.input, a.kernel, a.output, a.stride, a.padding, a.dilation, a.is_adaptive ? 1 : 0});
  return list;
}

}  // namespace tg
