// A graph as ops hold it: with the programs that run it, and the graphs that their rules derive from it.
#pragma once

#include <map>

#include "core/fork_safe_mutex.h"
#include "core/interrupts.h"
#include "core/scoped_value.h"
#include "transforms/control/graph.h"
#include "transforms/replay/program.h"

namespace tg::control {

using Mask = SmallVector<bool, 3>;

class Body;

// A derived body, and which inputs and outputs of the original have a derivative or a batch in it.
struct Derived {
  std::shared_ptr<const Body> body;
  Mask inputs, outputs;
};

class Body {
 public:
  explicit Body(Graph of) : graph(std::move(of)) {}

  // Made once for each name and mask, since rules may run again and again.
  Derived derived(const std::string& name, const Mask& mask, FunctionRef<Derived()> make) const;

  const Graph graph;

 private:
  friend class Runner;
  struct Machine {
    replay::Program program;
    replay::Arena arena;
  };

  mutable ForkSafeMutex mutex_;
  mutable std::map<std::string, Derived> derived_;
  mutable std::vector<std::unique_ptr<Machine>> idle_;  // one thread at a time can use each
};

inline std::shared_ptr<const Body> body_of(Graph graph) { return std::make_shared<Body>(std::move(graph)); }

// Runs a body's kernels on memory that the caller names. Outputs are contiguous, and overlap no input.
class Runner {
 public:
  explicit Runner(const Body& body);
  Runner(const Runner&) = delete;
  Runner& operator=(const Runner&) = delete;
  ~Runner();

  // Takes a copy if the tensor is not laid out as the graph expects.
  void set_input(int i, const Tensor& tensor);
  void set_input(int i, std::byte* first) { machine_->program.locate(i, first); }
  void set_output(int i, std::byte* first) { set_input(body_.graph.inputs.size() + i, first); }
  // Ctrl-C makes it throw.
  void run();

 private:
  // The kernels inside are one kernel to a recording.
  const ScopedValue<MemoryWitness*> unseen_{thread_witness, nullptr};
  const Body& body_;
  std::unique_ptr<Body::Machine> machine_;
  CachedVector<Tensor> held_;
  InterruptPoll poll_;
};

}  // namespace tg::control
