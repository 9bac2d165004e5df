// Fits sin(x) with a network of one hidden layer, by gradient descent. It fails if the fit is poor.
#include <cstdio>
#include <tapegrad.hpp>

namespace {

using tg::Var;

constexpr tg::DType kFloat = tg::DType::Float32;

Var parameter(const tg::Shape& shape, double bound, const tg::Generator& generator) {
  Var values = tg::uniform(shape, kFloat, -bound, bound, generator);
  values.set_requires_grad(true);
  return values;
}

}  // namespace

int main() {
  const tg::Generator generator(0);
  const Var x = tg::uniform({256, 1}, kFloat, -3, 3, generator);
  const Var y = tg::sin(x);

  const Var w1 = parameter({32, 1}, 1, generator);
  const Var b1 = parameter({32}, 1, generator);
  const Var w2 = parameter({1, 32}, 0.2, generator);
  const auto compute_loss = [&] {
    const Var hidden = tg::tanh(tg::linear(x, w1, b1));
    return tg::mean(tg::square(tg::linear(hidden, w2) - y));
  };

  // Gradients need no Tape. An open one lists the ops that are recorded.
  const auto tape = std::make_shared<tg::Tape>();
  {
    const tg::OpenScope scope(*tape);
    compute_loss();
  }
  std::printf("the loss takes %d ops\n", static_cast<int>(tape->size()));

  for (int step = 0; step < 2000; ++step) {
    tg::backward({compute_loss()});
    const tg::NoGrad no_grad;
    for (const Var& weight : {w1, b1, w2}) {
      tg::sub.in_place("step", weight, {weight, 0.05 * weight.grad()});
      weight.zero_grad();
    }
  }

  const auto loss = tg::kernels::read<double>(compute_loss().value());
  std::printf("mean squared error %.5f\n", loss);
  return loss < 0.01 ? 0 : 1;
}
