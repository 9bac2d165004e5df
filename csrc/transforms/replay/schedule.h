// Cuts a trace into stages: single calls, and runs of elementwise calls that can share one pass.
#pragma once

#include <optional>

#include "kernels/map.h"
#include "transforms/replay/trace.h"

namespace tg::replay {

// An elementwise call whose output is dense. Position p is the p-th element of that output's memory.
struct Element {
  enum class Access : uint8_t {
    Direct,     // position p is the operand's p-th element too
    Repeated,   // one value
    Scattered,  // anything else
  };

  const Call* call;
  kernels::MapPlan plan;
  SmallVector<Access, 3> accesses;

  const Place& input(int i) const { return call->places[i]; }
  const Place& output() const { return call->places.back(); }
};

struct Stage {
  const Call* call;               // the first one
  std::vector<Element> elements;  // empty unless it is a fused run
};

std::vector<Stage> schedule(const Trace& trace);

// The one elementwise loop that a call runs, if it is a copy or such a loop.
std::optional<kernels::MapPlan> plan_of(const Trace& trace, const Call& call);

// An operand broadcast to the output's shape, with its dimensions in the output's memory order.
Tensor in_order_of(const Tensor& output, const Tensor& operand);

}  // namespace tg::replay
