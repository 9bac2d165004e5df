// The backward pass of a call whose results need a gradient, kept so that later calls can count as one op.
#pragma once

#include <mutex>

#include "autograd/node.h"
#include "transforms/replay/program.h"

namespace tg::replay {

class Recording;

// A piece of a graph without its values. The op that stands for it has as outputs the results, and also the
// residuals: the values that the nodes had saved. Its rule makes the nodes anew around the residuals, and
// walks them. Since residuals have gradients like any other output, that rule can be differentiated to any
// order.
class Gradients : public std::enable_shared_from_this<Gradients> {
 public:
  struct Cut {
    std::shared_ptr<Gradients> gradients;
    std::vector<Edge> arguments;  // where the gradients leave: to leaves, and to nodes from before
    Vars residuals;
    bool can_repeat = true;  // false with a hook, a checkpoint or one of the results inside
  };
  // Takes the nodes that were recorded after the stamp `start`.
  static Cut cut(VarSpan results, uint64_t start);

  // The results, which are plain, as the outputs of one op on the arguments. An argument may be undefined.
  Vars attach(VarSpan arguments, VarSpan results, VarSpan residuals);

  // A pass that needs no more than values is recorded, and from then on replayed.
  Vars pull_back(VarSpan seeds, VarSpan residuals, std::span<const bool> needs);

 private:
  class Cutter;

  // An output of a node. The arguments count as the outputs of a node -1.
  struct Source {
    static constexpr int kArgument = -1, kNone = -2;
    int node = kNone, slot = 0;
    auto operator<=>(const Source&) const = default;
  };
  struct Kept {
    int index;
    bool is_output;
    int residual;
    Tensor number;  // in place of a residual
  };
  struct Blank {
    Ref<const Op> op;
    SmallVector<Port, 2> ports;  // without their edges
    SmallVector<Source, 2> sources;
    SmallVector<Node::Output, 1> outputs;
    std::vector<Kept> kept;
    std::vector<Watcher> hooks;
  };
  struct Pass {
    std::vector<bool> key;  // which seeds there are, and which gradients are wanted
    std::shared_ptr<Recording> recording;
    std::vector<bool> is_found;
  };

  Vars walk(VarSpan seeds, VarSpan residuals, std::span<const bool> needs) const;
  Vars record(Pass pass, VarSpan given, FunctionRef<Vars()> run);

  std::vector<Blank> nodes_;
  std::vector<Node::Output> arguments_;
  std::vector<Source> outputs_;  // of the results, and then of the residuals that have a gradient
  bool runs_python_ = false;

  std::mutex turn_;  // for the rest; whoever does not get it walks the nodes
  std::vector<Pass> passes_;
  Arena arena_;
  int walks_ = 0;
};

// Whether `func.grad` or `func.vjp` is the one transform that is open, and nothing else has to see each op.
bool is_under_one_grad();
// Calls `function` outside of that transform, on stand-ins for its wrappers. The results come back as one
// op's.
Vars call_outside_grad(FunctionRef<Vars(VarSpan)> function, VarSpan wrappers);

}  // namespace tg::replay
