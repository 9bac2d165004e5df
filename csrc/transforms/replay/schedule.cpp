#include "transforms/replay/schedule.h"

#include <optional>
#include <unordered_map>

#include "autograd/pointwise.h"
#include "cuda/elementwise/expression.h"

namespace tg::replay {
namespace {

using Access = Element::Access;

// In simple operations on elements. An interrupt waits for the end of a run.
constexpr int64_t kLongestRun = int64_t{1} << 31;

Access access_of(const Tensor& output, const Tensor& operand) {
  if (operand.numel() == output.numel() && operand.is_contiguous() && output.is_contiguous())
    return Access::Direct;
  if (ByteRange::of(operand).end - ByteRange::of(operand).begin == item_size(operand.dtype()))
    return Access::Repeated;
  return in_order_of(output, operand).is_contiguous() ? Access::Direct : Access::Scattered;
}

std::optional<Element> element_of(const Trace& trace, const Call& call) {
  const std::optional<kernels::MapPlan> plan = call.op ? plan_of(trace, call) : std::nullopt;
  if (!plan) return std::nullopt;
  const Tensor& output = trace.layout(call.places.back());
  if (output.numel() == 0 || !in_order_of(output, output).is_contiguous()) return std::nullopt;
  const Device device = trace.device(call.places.back());
  if (device != Device::Cpu && plan->fn != Fn::Copy && (is_complex(plan->dtype) || is_host_only(plan->fn)))
    return std::nullopt;
  Element element{&call, *plan};
  for (int i = 0; i < plan->inputs; ++i) {
    const Tensor& operand = trace.layout(call.places[i]);
    if (!broadcasts_to(operand.shape(), output.shape())) return std::nullopt;
    element.accesses.push_back(access_of(output, operand));
    // The GPU takes one value from the host as an argument. Anything else that changes device is a transfer.
    if (const Device source = trace.device(call.places[i]);
        source != device && !(source == Device::Cpu && kernels::is_one_value(operand)))
      return std::nullopt;
  }
  // The CPU's copy kernel has better ways to transpose.
  if (device == Device::Cpu && plan->fn == Fn::Copy && element.accesses[0] == Access::Scattered)
    return std::nullopt;
  return element;
}

// The memory that a run uses. It goes block by block, so whatever it writes must be reached only position by
// position: a block then sees the same values as it would if each call ran to its end.
class Footprint {
 public:
  explicit Footprint(const Trace& trace) : trace_(trace) {}

  void clear() { uses_ = {}; }
  // After a failure, it has to be cleared.
  bool try_add(const Element& element) {
    for (int i = 0; i < element.plan.inputs; ++i) {
      if (!try_add(element.input(i), element.accesses[i] == Access::Direct, false)) return false;
    }
    return try_add(element.output(), true, true);
  }

 private:
  struct Use {
    int buffer;
    ByteRange range;
    DType dtype;
    bool is_direct, is_written;
  };

  bool try_add(const Place& place, bool is_direct, bool is_written) {
    constexpr size_t kMostUses = 64;  // of one family, which keeps the search short
    const Buffer& buffer = trace_.buffers[place.buffer];
    if (buffer.kind == Buffer::Constant) return true;
    const Tensor& layout = trace_.layout(place);
    const ByteRange range = ByteRange::of(layout, place.offset);
    std::vector<Use>& uses = uses_[buffer.family];
    Use* same = nullptr;
    for (Use& use : uses) {
      const bool is_here = use.buffer == place.buffer;
      if (is_here && is_direct && use.is_direct && use.range.begin == range.begin &&
          use.dtype == layout.dtype()) {
        same = &use;
      } else if ((is_written || use.is_written) && (!is_here || use.range.meets(range))) {
        return false;
      }
    }
    if (same) {
      same->is_written |= is_written;
    } else {
      uses.push_back({place.buffer, range, layout.dtype(), is_direct, is_written});
    }
    return uses.size() <= kMostUses;
  }

  const Trace& trace_;
  std::unordered_map<int, std::vector<Use>> uses_;  // by family
};

}  // namespace

std::optional<kernels::MapPlan> plan_of(const Trace& trace, const Call& call) {
  if (call.op->is_copy()) return kernels::MapPlan{Fn::Copy, trace.layout(call.places.back()).dtype(), 1, 1};
  const auto* op = dynamic_cast<const Pointwise*>(call.op.get());
  // The choice of a loop may read the numbers.
  const auto is_varying_number = [&](const Place& place) {
    return trace.layout(place).is_number() && trace.buffers[place.buffer].kind != Buffer::Constant;
  };
  if (!op || std::ranges::any_of(call.inputs(), is_varying_number)) return std::nullopt;
  const Rehearsal rehearsal(trace, call);
  const Operands& in = rehearsal.inputs();
  return op->is_one_loop(in) ? std::optional(kernels::plan_map(op->fn(), op->common_dtype(in), in))
                             : std::nullopt;
}

Tensor in_order_of(const Tensor& output, const Tensor& operand) {
  const Tensor expanded = operand.expanded(output.shape());
  return output.is_contiguous() ? expanded
                                : expanded.permuted(memory_order(output.shape(), output.strides()));
}

std::vector<Stage> schedule(const Trace& trace) {
  std::vector<Stage> stages;
  Footprint footprint(trace);
  int64_t open_count = 0;  // the elements of the last stage, if more calls may join it
  int64_t work = 0;
  const auto has_room = [&](const Element& element) {
    const Device device = trace.device(element.output());
    if (device != trace.device(stages.back().call->places.back())) return false;
    return device == Device::Cpu ? work <= kLongestRun
                                 : stages.back().elements.size() < cuda::kLongestExpression;
  };
  for (const Call& call : trace.calls) {
    const std::optional<Element> element = element_of(trace, call);
    const int64_t count = element ? trace.layout(element->output()).numel() : 0;
    if (!element || count != open_count || !has_room(*element) || !footprint.try_add(*element)) {
      stages.push_back({&call});
      footprint.clear();
      work = 0;
      open_count = element && footprint.try_add(*element) ? count : 0;
    }
    if (open_count == 0) continue;
    stages.back().elements.push_back(*element);
    work += count * element->plan.cost;
  }
  return stages;
}

}  // namespace tg::replay
