// Rows for convolutions, pooling, channel norms and recurrent layers.
#include "autograd/basic_ops.h"
#include "bindings/function.h"
#include "ops/channel_norms.h"
#include "ops/convolution.h"
#include "ops/pooling.h"
#include "ops/recurrent.h"

namespace tg::python {
namespace {

using In = const Var&;
using Ints = const Shape&;

// The name of a function of each rank. It lasts as long as the process, as an op's name must.
template <int Rank>
const char* ranked(const char* stem) {
  return (new std::string(concat(stem, Rank, "d")))->c_str();
}

template <int Rank>
struct Names {
  static inline const char* const conv = ranked<Rank>("conv");
  static inline const char* const conv_transpose = ranked<Rank>("conv_transpose");
  static inline const char* const max_pool = ranked<Rank>("max_pool");
  static inline const char* const avg_pool = ranked<Rank>("avg_pool");
  static inline const char* const adaptive_max_pool = ranked<Rank>("adaptive_max_pool");
  static inline const char* const adaptive_avg_pool = ranked<Rank>("adaptive_avg_pool");
};

py::object maxima(const Vars& pooled, bool has_indices) {
  return has_indices ? to_python(Vars{pooled[0], cast(pooled[1], DType::Int64)}) : to_python(pooled[0]);
}

// None, in a list of sizes, keeps the input's.
Shape output_size(const char* op, In x, py::handle given) {
  if (Argument<Shape>::kType.accepts(given)) return Argument<Shape>::load(given);
  if (!PyTuple_Check(given.ptr()) && !PyList_Check(given.ptr()))
    fail<ErrorKind::Type>(op, ": output_size is an int or a tuple, not ", Py_TYPE(given.ptr())->tp_name);
  const py::tuple sizes(py::reinterpret_borrow<py::object>(given));
  Shape shape;
  int64_t dim = -static_cast<int64_t>(sizes.size());
  if (-dim > x.rank()) fail(op, ": got ", -dim, " output sizes for an input of shape ", x.shape());
  for (const py::handle size : sizes) {
    shape.push_back(size.is_none() ? x.size(dim) : Argument<int64_t>::load(size));
    ++dim;
  }
  return shape;
}

template <int Rank>
void bind_sliding(Table& table) {
  using N = Names<Rank>;
  const auto add = [&](const char* name, const char* parameters, auto function, const char* doc = "") {
    table.add(kFunction, concat(name, parameters).c_str(), function, doc);
  };
  add(
      N::conv, "(input, weight, bias=None, stride=1, padding=0, dilation=1, groups=1)",
      [](In x, In weight, In bias, Ints stride, Ints padding, Ints dilation, int64_t groups) {
        return convolution(x, weight, bias, {N::conv, Rank, stride, padding, dilation, groups});
      },
      "Slides a weight (outputs, inputs / groups, kernel...) over ([batch,] inputs, spatial...).\n"
      "The padding is numbers, 'valid' or 'same'.");
  add(N::conv, "(input, weight, bias=None, stride=1, padding='valid', dilation=1, groups=1)",
      [](In x, In weight, In bias, Ints stride, std::string_view padding, Ints dilation, int64_t groups) {
        return convolution(x, weight, bias, {N::conv, Rank, stride, {0}, dilation, groups}, padding);
      });
  add(
      N::conv_transpose,
      "(input, weight, bias=None, stride=1, padding=0, output_padding=0, groups=1, dilation=1)",
      [](In x, In weight, In bias, Ints stride, Ints padding, Ints extra, int64_t groups, Ints dilation) {
        return transposed_convolution(x, weight, bias,
                                      {N::conv_transpose, Rank, stride, padding, dilation, groups}, extra);
      },
      "The adjoint of a convolution. The weight is (inputs, outputs / groups, kernel...).");
  add(
      N::max_pool,
      "(input, kernel_size, stride=None, padding=0, dilation=1, ceil_mode=False, return_indices=False)",
      [](In x, Ints kernel, Ints stride, Ints padding, Ints dilation, bool rounds_up, bool has_indices) {
        const auto windows =
            pooling_windows(N::max_pool, x, Rank, {kernel, stride, padding, dilation}, rounds_up);
        return maxima(max_pool(N::max_pool, x, windows), has_indices);
      },
      "The largest value of each window and, if asked for, its position in the flattened plane.");
  add(
      N::avg_pool,
      "(input, kernel_size, stride=None, padding=0, ceil_mode=False, count_include_pad=True, "
      "divisor_override=None)",
      [](In x, Ints kernel, Ints stride, Ints padding, bool rounds_up, bool counts_padding,
         std::optional<int64_t> divisor) {
        const auto windows = pooling_windows(N::avg_pool, x, Rank, {kernel, stride, padding, {1}}, rounds_up);
        return average_pool(N::avg_pool, x, windows, {divisor, counts_padding});
      },
      "The mean of each window.");
  add(
      N::adaptive_max_pool, "(input, output_size, return_indices=False)",
      [](In x, py::handle size, bool has_indices) {
        const char* op = N::adaptive_max_pool;
        return maxima(max_pool(op, x, adaptive_windows(op, x, Rank, output_size(op, x, size))), has_indices);
      },
      "The largest value of windows chosen to give an output of this size. None keeps a size.");
  add(
      N::adaptive_avg_pool, "(input, output_size)",
      [](In x, py::handle size) {
        const char* op = N::adaptive_avg_pool;
        return average_pool(op, x, adaptive_windows(op, x, Rank, output_size(op, x, size)));
      },
      "The mean of windows chosen to give an output of this size. None keeps a size.");
}

template <auto Normalize>
Var with_running_moments(In x, In mean, In variance, In weight, In bias, bool uses_input, In momentum,
                         double epsilon) {
  return Normalize(x, {mean, variance, momentum}, weight, bias, uses_input, epsilon);
}

}  // namespace

void bind_layers(Table& table) {
  Table functional = table.with_prefix("_nn_");
  bind_sliding<1>(functional);
  bind_sliding<2>(functional);
  bind_sliding<3>(functional);
  functional.add(
      kFunction,
      "batch_norm(input, running_mean=None, running_var=None, weight=None, bias=None, training=False, "
      "momentum: Operand=0.1, eps=1e-05)",
      with_running_moments<batch_norm>,
      "Standardizes each channel of (batch, channels, ...): in training by its own statistics, which the "
      "running ones then move towards, and otherwise by the running ones.");
  functional.add(kFunction,
                 "instance_norm(input, running_mean=None, running_var=None, weight=None, bias=None, "
                 "use_input_stats=True, momentum: Operand=0.1, eps=1e-05)",
                 with_running_moments<instance_norm>, "`batch_norm`, with each sample's own statistics.");
  functional.add(kFunction, "group_norm(input, num_groups, weight=None, bias=None, eps=1e-05)", group_norm,
                 "Standardizes each group of channels in each sample of (batch, channels, ...).");
  table.add(kFunction,
            "_recur(mode, input, h, c=None, weight_ih=None, weight_hh=None, bias_ih=None, bias_hh=None, "
            "weight_hr=None)",
            [](std::string_view mode, In x, In h, In c, In input, In hidden, In input_bias, In hidden_bias,
               In projection) {
              return recur(mode, x, h, c, {input, hidden, input_bias, hidden_bias, projection});
            });
}

}  // namespace tg::python
