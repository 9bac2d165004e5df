#include "transforms/control/graph.h"

#include <ranges>

#include "autograd/basic_ops.h"
#include "autograd/families.h"
#include "autograd/tape.h"

namespace tg::control {

Vars Graph::operator()(VarSpan arguments) const {
  std::vector<Var> vars(values.size());
  for (size_t v = 0; v < values.size(); ++v) {
    if (values[v].tensor) vars[v] = Var(values[v].tensor);
  }
  for (int i = 0; i < inputs.size(); ++i) vars[inputs[i]] = arguments[i];
  const auto vars_of = [&](const Numbers& numbers) {
    Vars found;
    for (const int number : numbers) found.push_back(number < 0 ? Var() : vars[number]);
    return found;
  };
  for (const Call& call : calls) {
    const Recording recording(is_recording() && call.is_recorded);
    Vars operands = vars_of(call.inputs);
    if (call.op->kind() == Op::Kind::Write)
      operands[0] = copy_of(operands[0], operands[0].dtype(), values[call.inputs[0]].tensor.strides());
    // The operand of a view may be laid out otherwise than when the graph was made, which `of` allows for.
    const Vars results = call.op->kind() == Op::Kind::View
                             ? Vars{static_cast<const View&>(*call.op).of(operands[0])}
                             : apply_all(*call.op, operands);
    for (int i = 0; i < std::min(results.size(), call.outputs.size()); ++i) {
      if (call.outputs[i] >= 0) vars[call.outputs[i]] = results[i];
    }
  }
  return vars_of(outputs);
}

void Graph::prune() {
  std::vector<bool> is_needed(values.size());
  for (const int output : outputs) is_needed[output] = true;
  for (Call& call : std::views::reverse(calls)) {
    if (std::ranges::none_of(call.outputs, [&](int output) { return output >= 0 && is_needed[output]; })) {
      call.op = {};
      continue;
    }
    for (const int input : call.inputs) {
      if (input >= 0) is_needed[input] = true;
    }
  }
  std::erase_if(calls, [](const Call& call) { return !call.op; });
}

Tensor layout(const Shape& shape, DType dtype) { return {{}, 0, shape, contiguous_strides(shape), dtype}; }

Tensor layout_like(const Tensor& tensor) {
  if (!tensor.is_dense() || std::ranges::any_of(tensor.strides(), [](int64_t stride) { return stride < 0; }))
    return layout(tensor.shape(), tensor.dtype());
  return {{}, 0, tensor.shape(), tensor.strides(), tensor.dtype()};
}

}  // namespace tg::control
