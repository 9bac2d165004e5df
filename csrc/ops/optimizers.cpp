#include "ops/optimizers.h"

#include "autograd/families.h"
#include "kernels/convert.h"
#include "kernels/optimizers.h"

namespace tg {
namespace {

// The inputs are the settings, which change between steps, then the gradients, then everything that is
// written. The outputs are lists of equal length laid end to end: the parameters, and each kind of state.
class Update : public Constant {
 public:
  Update(const char* name, int count) : Constant(name), count_(count) {}

  Specs infer(const Operands& in) const final {
    Specs specs;
    for (int i = 1 + count_; i < in.size(); ++i) specs.push_back(Spec::like(in[i], in[i].dtype()));
    return specs;
  }

  void apply_to(std::initializer_list<double> settings, VarSpan gradients,
                std::initializer_list<VarSpan> lists) const {
    Vars inputs{Var(Tensor::from<double>(settings, {std::ssize(settings)}))};
    inputs.reserve(1 + count_ * (1 + std::ssize(lists)));
    inputs.append(gradients.begin(), gradients.end());
    for (const VarSpan& list : lists) inputs.append(list.begin(), list.end());
    for (const Var& input : inputs) {
      const VarState& state = input.current();
      if (state.level || state.has_tangent())
        fail(name(), ": an update in place cannot be batched, or carry a tangent");
    }
    apply_into(name(), *this, inputs, VarSpan(inputs).from(1 + count_));
  }

 protected:
  int count() const { return count_; }
  // Undefined for a list that was left out.
  Tensor written(const Operands& out, int list, int i) const {
    return list * count_ < out.size() ? out[list * count_ + i] : Tensor();
  }

 private:
  int count_;
};

class Adam final : public Update {
 public:
  Adam(int count, bool is_decoupled, bool maximize)
      : Update(is_decoupled ? "AdamW" : "Adam", count), is_decoupled_(is_decoupled), maximize_(maximize) {}

  void run(const Operands& in, const Operands& out) const override {
    const double* s = in[0].data<double>();
    std::vector<kernels::AdamUpdate> updates;
    updates.reserve(count());
    for (int i = 0; i < count(); ++i) {
      const Tensor& steps = out[count() + i];
      const double step = kernels::read<double>(steps) + 1;
      kernels::write(steps, step);
      updates.push_back({{s[0], s[1], s[2], s[3], s[4], step, is_decoupled_, maximize_},
                         out[i],
                         in[1 + i],
                         written(out, 2, i),
                         written(out, 3, i),
                         written(out, 4, i)});
    }
    kernels::adam(updates);
  }

 private:
  bool is_decoupled_, maximize_;
};

class Sgd final : public Update {
 public:
  Sgd(int count, const SgdSettings& settings)
      : Update("SGD", count),
        is_first_(settings.is_first),
        nesterov_(settings.nesterov),
        maximize_(settings.maximize) {}

  void run(const Operands& in, const Operands& out) const override {
    const double* s = in[0].data<double>();
    std::vector<kernels::SgdUpdate> updates;
    updates.reserve(count());
    for (int i = 0; i < count(); ++i)
      updates.push_back(
          {{s[0], s[1], s[2], s[3], is_first_, nesterov_, maximize_}, out[i], in[1 + i], written(out, 1, i)});
    kernels::sgd(updates);
  }

 private:
  bool is_first_, nesterov_, maximize_;
};

void check_list(const char* op, const char* role, VarSpan parameters, VarSpan list) {
  if (list.size() != parameters.size())
    fail(op, ": got ", list.size(), " tensors as ", role, " for ", parameters.size(), " parameters");
  for (int i = 0; i < list.size(); ++i) {
    const Var& parameter = parameters[i];
    if (!is_inexact(parameter.dtype())) fail(op, ": cannot update a parameter of ", parameter.dtype());
    if (list[i].shape() == parameter.shape() && category(list[i].dtype()) == category(parameter.dtype()))
      continue;
    fail(op, ": ", role, " of ", list[i].dtype(), " and shape ", list[i].shape(), " does not fit parameter ",
         i, " of ", parameter.dtype(), " and shape ", parameter.shape());
  }
}

}  // namespace

void adam_step(VarSpan parameters, VarSpan gradients, VarSpan steps, VarSpan means, VarSpan squares,
               VarSpan largest_squares, const AdamSettings& settings) {
  const auto op = Op::make<Adam>(parameters.size(), settings.is_decoupled, settings.maximize);
  check_list(op->name(), "the gradient", parameters, gradients);
  check_list(op->name(), "exp_avg", parameters, means);
  check_list(op->name(), "exp_avg_sq", parameters, squares);
  if (!largest_squares.empty()) check_list(op->name(), "max_exp_avg_sq", parameters, largest_squares);
  if (steps.size() != parameters.size() ||
      std::ranges::any_of(steps, [](const Var& step) { return step.numel() != 1; })) {
    fail(op->name(), ": each parameter needs a step count of one element");
  }
  op->apply_to(
      {settings.learning_rate, settings.beta1, settings.beta2, settings.epsilon, settings.weight_decay},
      gradients, {parameters, steps, means, squares, largest_squares});
}

void sgd_step(VarSpan parameters, VarSpan gradients, VarSpan velocities, const SgdSettings& settings) {
  check_list("SGD", "the gradient", parameters, gradients);
  if (!velocities.empty()) check_list("SGD", "momentum_buffer", parameters, velocities);
  Op::make<Sgd>(parameters.size(), settings)
      ->apply_to({settings.learning_rate, settings.momentum, settings.dampening, settings.weight_decay},
                 gradients, {parameters, velocities});
}

}  // namespace tg
