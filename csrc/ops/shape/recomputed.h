// For formulas whose temporaries would outgrow their operands and their result. They go a block at a time,
// and the graph keeps only each block's operands.
#pragma once

#include <functional>

#include "autograd/families.h"

namespace tg {

// The elements of a block: few enough for the CPU's cache, and enough to repay a GPU's launches.
inline int64_t block_elements(Device device) { return device == Device::Cpu ? 1 << 18 : 1 << 24; }

using BlockFormula = std::function<Var(VarSpan inputs)>;

// formula(inputs), which the backward pass works out again. It must depend on nothing else that can change.
// Under vmap, nested transforms or tangents, it is recorded as any other formula is.
Var recomputed(const char* name, VarSpan inputs, BlockFormula formula);

// A formula with one result, for which the CPU has a kernel in each direction. The GPU, transforms and higher
// derivatives run the formula, which is the op's composite.
class FusedOnCpu : public Fused {
 public:
  using Fused::Fused;
  // The op, or its composite where `recomputed` would record the formula.
  Var operator()(VarSpan inputs) const;
  // `in` is the seed and then the inputs. Each gradient is contiguous, or undefined if it is not wanted.
  virtual void run_backward(const Operands& in, const Operands& gradients) const = 0;

  bool has_gpu_kernel(const Operands&) const final { return false; }
  Reads reads(uint32_t) const final { return {.inputs = kAll}; }
  Vars vjp(VarSpan seeds, const Saved& saved) const final;
};

}  // namespace tg
