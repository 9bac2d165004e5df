#include "kernels/optimizers.h"

#include <cmath>

#include "kernels/convert.h"

namespace tg::kernels {
namespace {

double nadam_momentum(const double* settings, double step) {
  return settings[3] * (1 - 0.5 * std::pow(0.96, step * settings[5]));
}

// Adam, whose mean looks one step ahead under a momentum that warms up.
template <class T>
void look_ahead(StepFactors<T>& f, const double* settings, double step, const Tensor& product_of_momenta) {
  const double now = nadam_momentum(settings, step);
  const double next = nadam_momentum(settings, step + 1);
  const double product = read<double>(product_of_momenta) * now;
  write(product_of_momenta, product);
  f.gradient_rate = settings[0] * (1 - now) / (1 - product);
  f.rate = settings[0] * next / (1 - product * next);
}

// Adam times a rectifier, once the mean square rests on more than 5 samples (rho); until then, momentum
// alone.
template <class T>
void rectify(StepFactors<T>& f, const double* settings, double step, double rate) {
  const double faded = std::pow(settings[4], step);
  const double limit = 2 / (1 - settings[4]) - 1;
  const double rho = limit - 2 * step * faded / (1 - faded);
  f.root_scale = rho > 5 ? 1 : 0;
  if (rho > 5)
    f.rate = rate * std::sqrt((rho - 4) * (rho - 2) * limit / ((limit - 4) * (limit - 2) * rho)) *
             std::sqrt(1 - faded);
}

// ASGD takes the rate and the gain that the last step left, and leaves those of the next.
template <class T>
void take_turn(StepFactors<T>& f, const double* settings, double step, const Tensor& rate,
               const Tensor& gain) {
  f.penalty = settings[1] + settings[2];
  f.rate = read<double>(rate);
  f.mean_gain = read<double>(gain);
  write(rate, settings[0] / std::pow(1 + settings[2] * settings[0] * step, settings[3]));
  write(gain, 1 / std::max(step - settings[4], 1.0));
}

}  // namespace

template <class T>
StepFactors<T> advance(const UpdateRule& rule, const Tensor& setting_vector, const Update& update) {
  using enum Algorithm;
  const double* s = setting_vector.data<double>();
  const double step = update.numbers[0] ? read<double>(*update.numbers[0]) + 1 : 0;
  if (update.numbers[0]) write(*update.numbers[0], step);
  StepFactors<T> f{};
  f.sign = rule.maximize ? -1 : 1;
  f.penalty = rule.is_decoupled ? 0 : s[1];
  f.shrinkage = rule.is_decoupled ? 1 - s[0] * s[1] : 1;
  f.rate = s[0];
  f.epsilon = s[2];
  f.buffer_count = static_cast<int>(3 - std::ranges::count(update.buffers, nullptr));
  f.nesterov = rule.nesterov;
  f.is_centred = rule.is_centred;
  f.mean_gain = 1 - s[3];
  const bool has_betas = rule.algorithm == Adam || rule.algorithm == Adamax || rule.algorithm == NAdam ||
                         rule.algorithm == RAdam;
  f.square_kept = s[has_betas ? 4 : 3];
  f.square_gain = 1 - s[has_betas ? 4 : 3];
  if (has_betas) {
    const double rate = s[0] / (1 - std::pow(s[3], step));
    f.rate = rate;
    f.root_scale = 1 / std::sqrt(1 - std::pow(s[4], step));
    if (rule.algorithm == NAdam) look_ahead(f, s, step, *update.numbers[1]);
    if (rule.algorithm == RAdam) rectify(f, s, step, rate);
  }
  if (rule.algorithm == Sgd) f.momentum = s[2];
  if (rule.algorithm == RmsProp) f.momentum = s[4];
  if (rule.algorithm == Adagrad) f.rate = s[0] / (1 + (step - 1) * s[3]);
  if (rule.algorithm == Asgd) take_turn(f, s, step, *update.numbers[1], *update.numbers[2]);
  if (rule.algorithm == Rprop) {
    f.penalty = 0;
    f.step_decay = s[0];
    f.step_growth = s[1];
    f.smallest_step = s[2];
    f.largest_step = s[3];
  }
  return f;
}
template StepFactors<float> advance(const UpdateRule&, const Tensor&, const Update&);
template StepFactors<double> advance(const UpdateRule&, const Tensor&, const Update&);

StagedUpdate::StagedUpdate(const Update& update, DType parameter_dtype)
    : count(update.parameter->numel() * (is_complex(update.parameter->dtype()) ? 2 : 1)) {
  // All are taken in the parameter's memory order.
  const Tensor& leader = *update.parameter;
  const Dims order = leader.is_contiguous() ? Dims() : memory_order(leader.shape(), leader.strides());
  const auto stage = [&](const Tensor* given, DType dtype, std::vector<Staged>& copies) -> void* {
    if (!given) return nullptr;
    const Tensor turned = order.empty() ? Tensor() : given->permuted(order);
    const Tensor& tensor = order.empty() ? *given : turned;
    if (tensor.is_contiguous() && real_dtype(tensor.dtype()) == dtype) return tensor.bytes();
    const Tensor reals = is_complex(tensor.dtype()) ? as_real_pairs(tensor) : tensor;
    return copies.emplace_back(reals, dtype, Staged::kCopy).tensor().bytes();
  };
  const DType wide = at_least_float32(parameter_dtype);
  gradient = stage(update.gradient, wide, gradient_copy_);
  parameter = stage(update.parameter, parameter_dtype, written_copies_);
  for (int i = 0; i < 3; ++i) buffers[i] = stage(update.buffers[i], wide, written_copies_);
}

void StagedUpdate::commit() const {
  for (const Staged& staged : written_copies_) staged.commit();
}

}  // namespace tg::kernels
