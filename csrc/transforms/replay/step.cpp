#include "transforms/replay/step.h"

namespace tg::replay {

// The schedule has made sure that whatever a run writes, it reaches only position by position. So a value
// that was written to a place stands for that place from then on, and only the last one needs storing.
void fuse_for_gpu(Step& step, std::span<const Element> elements, const FusedRun::Setting& setting,
                  FunctionRef<const Tensor&(Tensor)> keep) {
  // A place, and the layouts through which it is seen unless it is read directly.
  using Key = std::tuple<int, int64_t, DType, int, int>;
  const Trace& trace = setting.trace;
  const auto key_of = [&](const Place& place, Element::Access access, const Place& output) {
    const bool is_scattered = access == Element::Access::Scattered;
    return Key(place.buffer, place.offset, trace.layout(place).dtype(),
               is_scattered ? place.layout : -1 - static_cast<int>(access), is_scattered ? output.layout : 0);
  };
  const auto operand_at = [&](const Place& place, const Place& output) -> const Tensor& {
    return keep(in_order_of(trace.layout(output), setting.tensor_at(place)));
  };

  auto expression = std::make_unique<cuda::Expression>();
  std::map<Key, int> values;  // an input's number, or for a step, -1 less its number
  for (const Element& element : elements) {
    cuda::Expression::Step made{element.plan, trace.layout(element.output()).dtype(), {}};
    for (int i = 0; i < element.plan.inputs; ++i) {
      const auto [value, is_new] =
          values.try_emplace(key_of(element.input(i), element.accesses[i], element.output()), step.in.size());
      if (is_new) step.in.add(operand_at(element.input(i), element.output()));
      made.operands[i] = value->second;
    }
    values[key_of(element.output(), Element::Access::Direct, {})] = -1 - expression->steps.size();
    expression->steps.push_back(made);
  }
  expression->input_count = step.in.size();
  for (int s = 0; s < expression->steps.size(); ++s) {
    for (int& operand : expression->steps[s].operands)
      operand = operand < 0 ? step.in.size() - 1 - operand : operand;
    const Place& output = elements[s].output();
    if (setting.is_private(output.buffer) || values[key_of(output, Element::Access::Direct, {})] != -1 - s)
      continue;
    expression->outputs.push_back(step.in.size() + s);
    step.out.add(operand_at(output, output));
  }
  step.count = trace.layout(elements[0].output()).numel();
  step.expression = std::move(expression);
}

}  // namespace tg::replay
