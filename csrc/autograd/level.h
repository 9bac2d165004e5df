// The interface through which transforms take part in `apply`.
#pragma once

#include "autograd/op.h"

namespace tg {

// One call of grad, jvp or vmap. An op goes to the highest level among its inputs, which unwraps them,
// applies the op's rule and wraps the results.
class Level : public std::enable_shared_from_this<Level> {
 public:
  virtual ~Level() = default;

  // Takes an op in place of the plain path.
  virtual Vars intercept(const Op& op, VarSpan inputs) = 0;

  // Later levels have higher numbers, and so has every Var made after this one opened.
  uint64_t number() const { return number_; }
  bool is_open() const { return is_open_.load(std::memory_order_relaxed); }
  Level* enclosing() const { return enclosing_; }

  virtual void open();
  virtual void close();

  // Whether a wrapper stands for a whole batch, and its inner Var has one more dimension.
  virtual bool is_batching() const { return false; }
  // The key that a random op inside this level uses.
  virtual Var random_key(const Var& key) { return key; }

  // What `detach` makes of a wrapper; undefined if the wrapper is simply dropped.
  virtual Var detached(const Var& /*wrapper*/) { return {}; }

  // These two are for the level that makes a loop's body into a graph. It takes ops on more than its own
  // wrappers, and stands in for the generators: see `take_keys`.
  virtual bool takes(const Var& /*input*/) const { return false; }
  virtual Var take_keys(const Var& /*state*/, const Var& /*count*/) { return {}; }

  Var wrap(const Var& inner);
  bool owns(const Var& var) const { return var && var.current().level.get() == this; }
  Var unwrap(const Var& var) const { return owns(var) ? var.state().inner : var; }
  Vars unwrap(VarSpan vars) const;

  // A wrapper that outlives its level acts as its value, which a batched one cannot.
  void check_escape() const;

 private:
  uint64_t number_ = 0;
  std::atomic<bool> is_open_{false};
  std::shared_ptr<Level> while_open_;  // itself: the thread points to it
  Level* enclosing_ = nullptr;
};

}  // namespace tg
