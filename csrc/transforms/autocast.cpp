#include "transforms/autocast.h"

#include "autograd/basic_ops.h"

namespace tg {

const char* rule_name(Autocast rule) {
  constexpr const char* kNames[] = {"unchanged", "low", "float32", "low on the GPU", "float32 on the GPU"};
  return kNames[static_cast<int>(rule)];
}

Var autocast(Autocast rule, const Var& operand) {
  if (!is_in_force(rule) || operand.device() == Device::Meta) return operand;
  const bool on_gpu = operand.device() == Device::Cuda;
  const Precision& precision = thread_precision.of(on_gpu);
  if (!precision.is_mixed || (!on_gpu && !applies_to_cpu(rule))) return operand;
  const DType dtype = operand.dtype();
  if (!is_floating(dtype) || dtype == DType::Float64 || operand.as_stored().is_number()) return operand;
  const bool is_product = rule == Autocast::ToLow || rule == Autocast::ToLowOnGpu;
  return is_product ? rounded_operand(operand, precision.low) : cast(operand, DType::Float32);
}

}  // namespace tg
