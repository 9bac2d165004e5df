// The graph: nodes, which their outputs own, and the gradient cells of leaves.
#pragma once

#include <mutex>

#include "autograd/op.h"
#include "autograd/sparse/gradient.h"
#include "core/fork_safe_mutex.h"

namespace tg {

// Sees a gradient once all its parts have arrived, and may return another in its place.
class Hook {
 public:
  virtual ~Hook() = default;
  virtual Var call(const Var& gradient) const = 0;
  // Under kBeforeRule and kAfterRule it sees all of a vertex's gradients at once, and may replace any.
  virtual void before_rule(Vars& /*seeds*/) const {}
  virtual void after_rule(Vars& /*gradients*/, VarSpan /*seeds*/) const {}
};

// The slots of hooks that belong to a whole vertex, and not to one of its outputs.
constexpr int kBeforeRule = -1;
constexpr int kAfterRule = -2;

// Either a hook, or the cell of a Var that retains its gradient.
struct Watcher {
  int slot = 0;
  std::shared_ptr<Hook> hook;
  std::weak_ptr<GradientCell> keeper;
};

// Something that gradients flow into.
struct Vertex {
  explicit Vertex(bool leaf) : is_leaf(leaf) {}

  void add_hook(int slot, std::shared_ptr<Hook> hook);
  void remove_hook(const Hook* hook);
  void keep_gradient(int slot, const std::shared_ptr<GradientCell>& keeper);
  // Returns whether it was keeping one.
  bool stop_keeping(const std::shared_ptr<GradientCell>& keeper);
  void take_watchers(Vertex& other);
  std::vector<Watcher> watchers() const;
  bool is_watched() const { return is_watched_.load(std::memory_order_relaxed); }

  const uint64_t stamp = next_stamp();
  const bool is_leaf;

 protected:
  // Never held while a Var or a hook dies, since that may need the host's lock.
  mutable ForkSafeMutex mutex_;

 private:
  std::atomic<bool> is_watched_{false};
  std::vector<Watcher> watchers_;
};

struct GradientCell : Vertex {
  explicit GradientCell(const Tensor& value)
      : Vertex(true), shape(value.shape()), dtype(at_least_float32(value.dtype())), device(value.device()) {}

  // A sparse gradient becomes a dense one for good, so code that knows nothing of them gets the right values.
  Var get() const;
  void set(Var gradient);
  void add(Var gradient);
  // The cell holds a dense gradient or a sparse one, never both.
  SparseGradient get_sparse() const;
  void set_sparse(SparseGradient gradient);
  void add_sparse(SparseGradient gradient);
  void abandon();

  const Shape shape;
  const DType dtype;
  const Device device;
  std::atomic<bool> is_replaced{false};  // its Var took data of another shape, dtype or device
  std::atomic<bool> is_open{false};      // false once its Var is frozen or gone
  Var::Weak owner;

 private:
  bool accepts_gradients() const;
  void make_dense() const;

  mutable Var gradient_;
  mutable SparseGradient sparse_;
};

// A tensor, and the version of its storage when it was saved.
struct Versioned {
  Tensor tensor;
  uint64_t version = 0;
};

// Stands for a saved value that was dropped, and can be had again.
class Deferred {
 public:
  virtual ~Deferred() = default;
  virtual Versioned fetch() = 0;
};

// Sees each value that a node outside any level saves. A null result leaves the value with the node.
class Saver {
 public:
  virtual ~Saver() = default;
  virtual std::shared_ptr<Deferred> defer(const Tensor& value) = 0;
};

// One recorded application of an op.
struct Node : Vertex {
  struct Output {
    Shape shape;
    DType dtype;
    Device device;
  };

  Node(const Op& recorded, std::shared_ptr<Level> at_level);
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;
  ~Node();

  // Gives the outputs their edges. Only inputs of the node's level connect to it.
  static std::shared_ptr<Node> record(const Op& op, VarSpan inputs, VarSpan outputs,
                                      const std::shared_ptr<Level>& level);
  // Keeps what the op's vjp will read.
  void save(VarSpan input_vars, VarSpan output_vars);
  // Fills in the saved values. With `self`, they come with their edges, so that the rule is recorded.
  void restore(Vars& input_vars, Vars& output_vars, const std::shared_ptr<Vertex>* self, bool frees);
  bool has_deferred_values() const;

  const Ref<const Op> op;
  const std::shared_ptr<Level> level;
  SmallVector<Port, 2> inputs;
  SmallVector<Output, 1> outputs;
  std::unique_ptr<std::string> origin;  // the line that ran the op, if anomaly detection was on

 private:
  // Not the Var, which a later write may change; and without the edge, or an output would own itself.
  struct Snapshot {
    Versioned value;
    std::shared_ptr<Deferred> deferred;  // in place of the value
    std::shared_ptr<Tangent> tangent;
    Var below;  // at a level: the value as the levels under it see it
    int index;
    bool is_output;
    uint64_t fingerprint;  // see core/writes/loans.h
  };

  using Snapshots = SmallVector<Snapshot, 2>;

  Snapshots take_saved(bool frees);
  void save_one(const Var& var, int index, bool is_output);

  Snapshots saved_;
  bool is_freed_ = false;
};

// What the gradients that arrive along an edge are made into.
struct Slot {
  const Shape& shape;
  DType dtype;
  Device device;
};

inline Slot slot_of(const Edge& edge) {
  if (edge.target->is_leaf) {
    const auto& cell = static_cast<const GradientCell&>(*edge.target);
    return {cell.shape, cell.dtype, cell.device};
  }
  const Node::Output& output = static_cast<const Node&>(*edge.target).outputs[edge.slot];
  return {output.shape, output.dtype, output.device};
}

// The Var's edge, with its shape and dtype.
Port port_of(const Var& var);

}  // namespace tg
