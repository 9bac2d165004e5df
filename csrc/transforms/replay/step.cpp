#include "transforms/replay/step.h"

namespace tg::replay {

// The schedule has made sure that whatever a run writes, it reaches only position by position. So a value
// that was written to a place stands for that place from then on, and only the last one needs storing.
void fuse(Step& step, std::span<const Element> elements, const FusionSetting& setting) {
  // A place, and the layouts through which it is seen unless it is read directly.
  using Key = std::tuple<int, int64_t, DType, int, int>;
  const Trace& trace = setting.trace;
  const auto key_of = [&](const Place& place, Element::Access access, const Place& output) {
    const bool is_scattered = access == Element::Access::Scattered;
    return Key(place.buffer, place.offset, trace.layout(place).dtype(),
               is_scattered ? place.layout : -1 - static_cast<int>(access), is_scattered ? output.layout : 0);
  };
  // The CPU keeps only the storages of its operands, which saves memory in a long program.
  const bool is_on_cpu = trace.device(elements[0].output()) == Device::Cpu;
  std::deque<Tensor> passing;
  const auto operand_at = [&](const Place& place, const Place& output) -> const Tensor& {
    Tensor operand = in_order_of(trace.layout(output), setting.tensor_at(place));
    return is_on_cpu ? passing.emplace_back(std::move(operand)) : setting.keep(std::move(operand));
  };
  Operands in;
  Operands out;
  SmallVector<bool, 8> is_constant;

  auto expression = std::make_unique<kernels::Expression>();
  std::map<Key, int> values;  // an input's number, or for a step, -1 less its number
  for (const Element& element : elements) {
    kernels::Expression::Step made{element.plan, trace.layout(element.output()).dtype(), {}};
    for (int i = 0; i < element.plan.inputs; ++i) {
      const auto [value, is_new] =
          values.try_emplace(key_of(element.input(i), element.accesses[i], element.output()), in.size());
      if (is_new) {
        in.add(operand_at(element.input(i), element.output()));
        is_constant.push_back(trace.buffers[element.input(i).buffer].kind == Buffer::Constant);
      }
      made.operands[i] = value->second;
    }
    values[key_of(element.output(), Element::Access::Direct, {})] = -1 - expression->steps.size();
    expression->steps.push_back(made);
  }
  expression->input_count = in.size();
  for (int s = 0; s < expression->steps.size(); ++s) {
    for (int& operand : expression->steps[s].operands)
      operand = operand < 0 ? in.size() - 1 - operand : operand;
    const Place& output = elements[s].output();
    if (setting.is_private(output.buffer) || values[key_of(output, Element::Access::Direct, {})] != -1 - s)
      continue;
    expression->outputs.push_back(in.size() + s);
    out.add(operand_at(output, output));
  }
  step.count = trace.layout(elements[0].output()).numel();
  if (is_on_cpu) {
    step.fused = cpu::bind(*expression, step.count, in, {is_constant.begin(), is_constant.end()}, out,
                           setting.constants);
  } else {
    step.in = std::move(in);
    step.out = std::move(out);
    step.expression = std::move(expression);
  }
}

}  // namespace tg::replay
