// The levels that grad, jvp and vmap open. They nest in any order, and none sees another's perturbation.
#pragma once

#include "autograd/level.h"

namespace tg {

// Records a graph of its own, even under an outer NoGrad.
class GradLevel final : public Level {
 public:
  void open() override;
  void close() override;
  Vars intercept(const Op& op, VarSpan inputs) override;

  // A leaf of this level's graph.
  Var watch(const Var& value);
  // Works after the level has closed. Each gradient has its input's shape, and is zero if that went unused.
  static Vars pull_back(std::span<const Port> outputs, VarSpan seeds, std::span<const Port> inputs,
                        bool retain_graph);
  // A constant output has no edge.
  Port port(const Var& var) const;

 private:
  bool is_recording_outside_ = true;
};

// Carries a tangent beside each value, whatever the recording mode.
class JvpLevel final : public Level {
 public:
  Vars intercept(const Op& op, VarSpan inputs) override;

  Var pair(const Var& primal, const Var& tangent);
  // Undefined for a constant.
  Var tangent(const Var& var) const;
};

enum class Randomness : uint8_t { Error, Same, Different };

// Runs each op once for a whole batch, whose dimension comes first in the inner Var.
class VmapLevel final : public Level {
 public:
  VmapLevel(int64_t size, Randomness randomness) : size_(size), randomness_(randomness) {}
  Vars intercept(const Op& op, VarSpan inputs) override;
  bool is_batching() const override { return true; }
  Var random_key(const Var& key) override;
  Var detached(const Var& wrapper) override { return wrap(detach(wrapper.state().inner)); }

  Randomness randomness() const { return randomness_; }
  Var batch(const Var& value, int64_t dim);
  // A constant is repeated.
  Var unbatch(const Var& var, int64_t dim) const;

 private:
  int64_t size_;
  Randomness randomness_;
};

}  // namespace tg
