// One step of a program, with its operands built once.
#pragma once

#include "core/function_ref.h"
#include "core/scoped_value.h"
#include "cuda/elementwise/expression.h"
#include "kernels/host/kept_weights.h"
#include "transforms/replay/schedule.h"

namespace tg::replay {

// A buffer from outside the step that products take as their weight, or make their coefficients of.
struct WeightBuffer {
  std::shared_ptr<cpu::KeptWeights> packed;
  bool is_steady = false;  // it is as it was in the run before, so its packed forms are worth keeping
  bool gives_coefficients = false;
  // What this program last made those of. Others may have changed `packed` since.
  uint64_t version = 0;
  const std::byte* first = nullptr;
};

// An op, a fused run of the CPU, or one of the GPU. With none of the three, it is a mark.
struct Step {
  bool is_mark() const { return !op && !fused && !expression; }
  void run() const {
    if (!weights || !weights->is_steady) return run_on(in);
    if (!kept) kept = std::make_unique<cpu::KeptCall>();
    if (kept->holds_for(in[1])) return kept->run();
    const ScopedValue forms(cpu::kept_weights, weights->packed.get());
    const ScopedValue call(cpu::kept_call, kept.get());
    op->run(in, out);
  }
  void run_on(const Operands& inputs) const {
    if (fused) return fused->run();
    expression ? cuda::evaluate(*expression, count, inputs, out) : op->run(inputs, out);
  }

  Ref<const Op> op;
  std::unique_ptr<cpu::BoundExpression> fused;
  std::unique_ptr<kernels::Expression> expression;
  int64_t count = 0;                // of the expression's positions
  Operands in, out;                 // of the op or the expression
  SmallVector<int, 1> new_results;  // buffers
  const WeightBuffer* weights = nullptr;
  mutable std::unique_ptr<cpu::KeptCall> kept;
  int time = 0;
  bool polls = false;
  bool makes_coefficients = false;  // and nothing else
};

// What a program tells the fused runs about its buffers.
struct FusionSetting {
  const Trace& trace;
  FunctionRef<Tensor(const Place&)> tensor_at;
  // Whether no other stage uses the buffer, whose values then need not be stored.
  FunctionRef<bool(int)> is_private;
  // Gives a tensor a lasting place.
  FunctionRef<const Tensor&(Tensor)> keep;
  cpu::ConstantBlocks& constants;
};

// Makes `step` the fused run of these elements, on their device.
void fuse(Step& step, std::span<const Element> elements, const FusionSetting& setting);

}  // namespace tg::replay
