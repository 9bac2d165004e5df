// One step of a program, with its operands built once.
#pragma once

#include "cuda/elementwise/expression.h"
#include "transforms/replay/fusion.h"

namespace tg::replay {

// An op, a fused run of the CPU, or one of the GPU. With none of the three, it is a mark.
struct Step {
  bool is_mark() const { return !op && !fused && !expression; }
  void run() const { run_on(in); }
  void run_on(const Operands& inputs) const {
    if (fused) return fused->run();
    expression ? cuda::evaluate(*expression, count, inputs, out) : op->run(inputs, out);
  }

  Ref<const Op> op;
  std::unique_ptr<FusedRun> fused;
  std::unique_ptr<cuda::Expression> expression;
  int64_t count = 0;                // of the expression's positions
  Operands in, out;                 // of the op or the expression
  SmallVector<int, 1> new_results;  // buffers
  int time = 0;
  bool polls = false;
};

// Makes `step` the GPU's fused run of these elements. `keep` gives a tensor a lasting place.
void fuse_for_gpu(Step& step, std::span<const Element> elements, const FusedRun::Setting& setting,
                  FunctionRef<const Tensor&(Tensor)> keep);

}  // namespace tg::replay
