// The interface through which tools watch this thread's ops.
#pragma once

#include <memory>

#include "autograd/op.h"
#include "autograd/tape.h"
#include "core/function_ref.h"

namespace tg {

struct Node;

class Observer : public std::enable_shared_from_this<Observer> {
 public:
  virtual ~Observer() = default;

  // Observers nest, and all the open ones are told.
  void open();
  void close();
  Observer* enclosing() const { return enclosing_; }

  // Around each kernel or view, below every level.
  virtual void before_op(VarSpan /*inputs*/) {}
  virtual void after_op(const Op&, VarSpan /*inputs*/, VarSpan /*outputs*/) {}
  virtual void after_recording(Node&) {}
  // Before a Var's elements are written in place, and before it is given other data.
  virtual void before_write(const Var& /*target*/) {}
  virtual void before_rebinding(const Var& /*target*/) {}
  // The key for a random op. `take` asks the enclosing observer, and in the end the generator.
  virtual Var random_key(FunctionRef<Var()> take) { return take(); }
  // Around each node's rule in a backward pass. `after_rule` is called even if the rule throws.
  virtual void before_rule(const Node&) {}
  virtual void check_rule(const Node&, VarSpan /*seeds*/, VarSpan /*gradients*/) {}
  virtual void after_rule() {}

 private:
  std::shared_ptr<Observer> while_open_;  // itself: the thread points to it
  Observer* enclosing_ = nullptr;
};

template <class Tell>
void tell_observers(const Tell& tell) {
  for (Observer* observer = thread_modes.observer; observer; observer = observer->enclosing()) [[unlikely]]
    tell(*observer);
}

}  // namespace tg
