#include "transforms/anomaly.h"

#include "autograd/node.h"
#include "kernels/index.h"
#include "kernels/map.h"

namespace tg {
namespace {

bool has_nan(const Var& var) {
  if (!var || !is_inexact(var.dtype())) return false;
  const Tensor& value = innermost_value(var);
  if (value.device() == Device::Meta) return false;
  const Tensor flags = Tensor::empty(value.shape(), DType::Bool, value.device());
  kernels::map(Fn::IsNan, var.dtype(), {&value}, flags);
  return kernels::count_true(flags) > 0;
}

}  // namespace

// A rule may make a NaN in a branch that it then drops, so rules are judged by their results alone. An op
// without inputs gives blank memory.
void AnomalyDetector::before_op(VarSpan inputs) {
  is_excused_ = rule_depth_ > 0 || inputs.empty() || std::ranges::any_of(inputs, has_nan);
}

void AnomalyDetector::after_op(const Op& op, VarSpan inputs, VarSpan outputs) {
  if (is_excused_ || std::ranges::none_of(outputs, has_nan)) return;
  std::string shapes;
  for (const Var& input : inputs) shapes += input ? concat(shapes.empty() ? "" : ", ", input.shape()) : "";
  fail("detect_anomaly: ", op.name(), " made a NaN from inputs of shapes ", shapes, ", at ", locate_());
}

void AnomalyDetector::after_recording(Node& node) { node.origin = std::make_unique<std::string>(locate_()); }

void AnomalyDetector::check_rule(const Node& node, VarSpan seeds, VarSpan gradients) {
  const Var* found = std::ranges::find_if(gradients, has_nan);
  if (found == gradients.end() || std::ranges::any_of(seeds, has_nan)) return;
  const auto input = found - gradients.begin();
  fail("detect_anomaly: the backward pass of ", node.op->name(), " made a NaN for input ", input,
       " of shape ", node.inputs[input].shape,
       node.origin ? "; the op ran at " + *node.origin
                   : "; run the forward pass under detect_anomaly too, to see its line");
}

}  // namespace tg
