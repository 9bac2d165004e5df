// Values and gradients on every instruction set, against float64 on the baseline. These are in C++ so that an
// emulator can run them, at sizes that are small and yet cross tiles, blocks and pairs.
#include <array>
#include <cmath>
#include <functional>

#include "autograd/backward.h"
#include "check.h"
#include "cpu/isa.h"
#include "ops/elementwise/activations.h"
#include "ops/elementwise/arithmetic.h"
#include "ops/elementwise/functions.h"
#include "ops/linalg/products.h"
#include "ops/nn/attention.h"
#include "ops/nn/channel_norms.h"
#include "ops/nn/convolution.h"
#include "ops/nn/normalization.h"
#include "ops/nn/pooling.h"
#include "ops/nn/recurrent.h"
#include "ops/nn/softmax.h"
#include "ops/random/random.h"
#include "ops/shape/views.h"

namespace tg::test {
namespace {

using Formula = std::function<Var(const Vars&)>;
using Results = std::vector<std::vector<double>>;

// The result, and its gradient by each input. Every dtype holds the drawn numbers exactly.
Results run(const Formula& formula, const std::vector<Shape>& shapes, DType dtype) {
  const auto draw = [&, generator = Generator(1)](const Shape& shape) {
    return cast(randint(shape, DType::Float32, -128, 128, generator) / 64, dtype);
  };
  Vars inputs;
  for (const Shape& shape : shapes) {
    inputs.push_back(draw(shape));
    inputs.back().set_requires_grad(true);
  }
  const Var result = formula(inputs);
  Results results{elements_of(result.value())};
  for (const Var& gradient : grad({result}, inputs, {draw(result.shape())}))
    results.push_back(elements_of(gradient.value()));
  return results;
}

// The largest difference, as a share of the largest value. NaN stays NaN.
double error_of(const std::vector<double>& found, const std::vector<double>& expected) {
  double error = 0;
  double largest = 0;
  for (size_t i = 0; i < expected.size(); ++i) {
    if (std::isnan(found[i])) return found[i];
    error = std::max(error, std::abs(found[i] - expected[i]));
    largest = std::max(largest, std::abs(expected[i]));
  }
  return error / largest;
}

// `roundings` is how often a bfloat16 value is rounded on its way to a result.
void agrees(const Formula& formula, const std::vector<Shape>& shapes, int roundings = 1) {
  cpu::select_isa("baseline");
  const Results expected = run(formula, shapes, DType::Float64);
  for (const std::string& isa : cpu::available_isas()) {
    if (isa == "amx") continue;  // it differs from avx512 only where products are rounded
    cpu::select_isa(isa);
    for (const auto& [dtype, bound] :
         {std::pair{DType::Float64, 1e-13}, {DType::Float32, 1e-5}, {DType::BFloat16, roundings * 0x1p-8}}) {
      if (isa.ends_with("bf16") && dtype != DType::BFloat16) continue;  // these are another set's loops
      const Results found = run(formula, shapes, dtype);
      for (size_t i = 0; i < found.size(); ++i) {
        if (const double error = error_of(found[i], expected[i]); !(error <= bound))
          fail(isa, ", ", dtype, ", from ", shapes[0], ": result ", i, " is off by ", error);
      }
    }
  }
}

}  // namespace

TEST(products_agree_in_every_layout) {
  for (const auto& [m, k, n] :
       {std::array<int64_t, 3>{2, 1, 2}, {27, 2, 3}, {31, 66, 134}, {26, 531, 17}, {5, 67, 259}})
    agrees([](const Vars& x) { return linear(x[0], x[1], x[2]); }, {{m, k}, {n, k}, {n}});
  agrees([](const Vars& x) { return matmul(x[0], x[1]); }, {{2, 9, 40}, {2, 40, 49}});
  // Rows that start between two pairs, and rows whose next element must not join the last pair.
  agrees([](const Vars& x) { return linear(narrow(x[0], 1, 1, 6), narrow(x[1], 1, 0, 6)); },
         {{7, 8}, {5, 7}});
  agrees([](const Vars& x) { return linear(narrow(x[0], 1, 0, 5), narrow(x[1], 1, 2, 5)); },
         {{7, 8}, {5, 8}});
  // A few rows, which read the weight in place.
  agrees([](const Vars& x) { return linear(x[0], x[1]); }, {{5, 131}, {37, 131}});
}

TEST(convolutions_agree) {
  const auto convolve = [](int64_t stride, int64_t groups) {
    return [=](const Vars& x) {
      return convolution(x[0], x[1], x[2], {"conv2d", 2, {stride}, {1}, {1}, groups});
    };
  };
  agrees(convolve(1, 1), {{3, 5, 7, 6}, {37, 5, 3, 2}, {37}});
  agrees(convolve(1, 1), {{2, 1, 11, 12}, {4, 1, 3, 3}, {4}});
  agrees(convolve(1, 1), {{4, 17, 11, 12}, {19, 17, 3, 3}, {19}});  // by Winograd's method
  agrees(convolve(2, 1), {{1, 74, 3, 3}, {66, 74, 3, 3}, {66}});
  agrees(convolve(2, 3), {{4, 9, 8, 5}, {15, 3, 2, 3}, {15}});
  agrees(convolve(1, 19), {{2, 19, 5, 6}, {19, 1, 3, 3}, {19}});
}

TEST(attention_agrees) {
  const auto attend = [](bool is_causal) {
    return [=](const Vars& x) { return scaled_dot_product_attention(x[0], x[1], x[2], {}, 0, is_causal); };
  };
  agrees(attend(true), {{2, 71, 9}, {2, 71, 9}, {2, 71, 1}}, 3);
  agrees(attend(false), {{1, 67, 32}, {1, 33, 32}, {1, 33, 18}}, 3);
  agrees(attend(false), {{1, 19, 131}, {1, 5, 131}, {1, 5, 70}}, 3);
  agrees(attend(false), {{2, 1, 64}, {2, 70, 64}, {2, 70, 64}}, 3);
  agrees([](const Vars& x) { return rope(x[0]); }, {{2, 5, 38}});
}

TEST(norms_and_pooling_agree) {
  agrees([](const Vars& x) { return layer_norm(x[0], {83}, x[1], x[2], 1e-5); }, {{9, 83}, {83}, {83}});
  agrees([](const Vars& x) { return batch_norm(x[0], {.momentum = 0.1}, x[1], x[2], true, 1e-5); },
         {{4, 3, 41}, {3}, {3}});
  agrees([](const Vars& x) { return softmax(x[0], 1); }, {{7, 53}}, 2);
  agrees([](const Vars& x) { return log_softmax(x[0], 0); }, {{7, 53}}, 2);
  const auto windows = [](const Var& x) { return pooling_windows("pool", x, 2, {{3}, {2}, {1}, {1}}, true); };
  agrees([&](const Vars& x) { return max_pool("pool", x[0], windows(x[0]))[0]; }, {{2, 11, 9, 8}});
  agrees([&](const Vars& x) { return average_pool("pool", x[0], windows(x[0])); }, {{2, 11, 9, 8}});
}

TEST(recurrent_layers_agree) {
  agrees([](const Vars& x) { return recur("GRU", x[0], x[1], {}, {x[2], x[3] / 8})[0]; },
         {{3, 7, 2}, {7, 21}, {63, 2}, {63, 21}}, 3);
  agrees([](const Vars& x) { return recur("LSTM", x[0], x[1], x[2], {x[3], x[4] / 8})[0]; },
         {{3, 7, 2}, {7, 21}, {7, 21}, {84, 2}, {84, 21}}, 3);
}

TEST(elementwise_functions_agree) {
  for (const Pointwise* function : {&exp, &sin, &cos, &erf, &tanh, &sigmoid, &silu, &relu})
    agrees([=](const Vars& x) { return (*function)(x[0]); }, {{83}}, 3);
  agrees([](const Vars& x) { return gelu(x[0]); }, {{83}});
  agrees([](const Vars& x) { return log(x[0] + 3); }, {{83}}, 3);
}

}  // namespace tg::test
