// Convolutions over one to three axes, plain and transposed.
#pragma once

#include <string_view>

#include "autograd/op.h"
#include "kernels/convolution.h"

namespace tg {

// Each list has one number for each axis, or one for all.
struct ConvolutionSettings {
  const char* op;
  int rank;
  Shape stride, padding, dilation;
  int64_t groups = 1;
};

// x is ([batch,] inputs, spatial...) and the weight (outputs, inputs / groups, kernel...). A `named_padding`
// of "valid" or "same" takes the place of the numbers.
Var convolution(const Var& x, const Var& weight, const Var& bias, const ConvolutionSettings& settings,
                std::optional<std::string_view> named_padding = {});

// The weight is (inputs, outputs / groups, kernel...).
Var transposed_convolution(const Var& x, const Var& weight, const Var& bias,
                           const ConvolutionSettings& settings, const Shape& output_padding);

// Null unless the op is a plain convolution, whose inputs are (x, weight, nothing, bias).
const kernels::Convolution* settings_if_convolution(const Op& op);

}  // namespace tg
