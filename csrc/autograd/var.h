// A value with its gradient and its place in the graph. Copies of a Var share all three.
#pragma once

#include <memory>
#include <vector>

#include "core/tensor.h"
#include "core/witness.h"

namespace tg {

class Level;
struct GradientCell;
struct Tangent;
struct VarState;
struct Vertex;

// Where a Var's gradient goes: one output of a node, or a leaf's gradient cell.
struct Edge {
  std::shared_ptr<Vertex> target;
  int slot = 0;

  explicit operator bool() const { return target != nullptr; }
};

class Var {
 public:
  Var() = default;  // undefined: an optional operand left out, or a gradient of zero
  explicit Var(Tensor&& value);
  explicit Var(const Tensor& value) : Var(Tensor(value)) {}

  // Plain numbers become operands, so that rules can be written as formulas.
  template <class T>
    requires std::is_arithmetic_v<T>
  Var(T number)
      : Var(Tensor::number<std::conditional_t<std::is_same_v<T, bool>, bool,
                                              std::conditional_t<std::is_integral_v<T>, int64_t, double>>>(
            number)) {}

  Var(const Var&) = default;
  Var(Var&&) noexcept = default;
  Var& operator=(const Var&) = default;
  Var& operator=(Var&& other) noexcept;
  ~Var() {
    if (state_) release();
  }

  explicit operator bool() const { return state_ != nullptr; }
  bool is(const Var& other) const { return state_ == other.state_; }
  bool has_one_owner() const { return state_.use_count() == 1; }

  // Refers to a Var without keeping it alive. Locking one that has died gives an undefined Var.
  using Weak = std::weak_ptr<VarState>;
  Weak weak() const { return state_; }
  static Var locked(const Weak& weak);

  // As it is stored. A view's edge, level and tangent may be out of date here; `current` renews them.
  VarState& state() const {
    if (!state_) fail_undefined();
    return *state_;
  }
  inline VarState& current() const;

  // A provisional value, such as a convolution's with its channels last, first moves to contiguous memory. So
  // no view or caller ever sees its strides.
  inline const Tensor& value() const;
  // The value wherever it lies now, for code that neither shows its strides nor shares its memory.
  inline const Tensor& as_stored() const;
  const Shape& shape() const { return as_stored().shape(); }
  int rank() const { return as_stored().rank(); }
  int64_t size(int64_t dim) const { return as_stored().size(dim); }
  int64_t numel() const { return as_stored().numel(); }
  DType dtype() const { return as_stored().dtype(); }
  Device device() const { return as_stored().device(); }
  inline uint64_t id() const;

  bool requires_grad() const;
  void set_requires_grad(bool wanted) const;
  bool is_leaf() const;

  // Undefined until the first gradient arrives. Setting an undefined one frees it.
  Var grad() const;
  void set_grad(const Var& gradient) const;
  // Keeps the buffer.
  void zero_grad() const;
  // Makes backward fill the .grad of a Var that is not a leaf.
  void retain_grad() const;

  // Shares the value and the gradient under another shape, and records no node.
  Var reshaped(const Shape& shape) const;
  // Replaces the value, and leaves the graph as it is.
  void set_data(const Var& data) const;

  // Cuts this Var from its graph, and makes it a leaf.
  void detach_in_place() const;

  // Without the wrappers of transforms that have returned.
  Var settled() const;
  // The value, for reading its elements, which kernels::on_host or kernels::read fetch from the GPU. Refuses
  // a Var under vmap, which stands for many values.
  const Tensor& readable(const char* op) const;

 private:
  [[noreturn, gnu::cold]] static void fail_undefined();
  [[gnu::cold]] void refresh() const;
  void release() noexcept;

  std::shared_ptr<VarState> state_;
};

// The forward derivative of a Var. It is replaced, never written to.
struct Tangent {
  Var value;
};

struct VarState {
  explicit VarState(Tensor&& tensor);
  VarState(const VarState&) = delete;
  VarState& operator=(const VarState&) = delete;
  ~VarState();

  bool has_tangent() const { return tangent && tangent->value; }
  bool is_stale() const { return base && base.state().epoch != epoch; }
  // Nothing follows this value: no graph, tangent or transform.
  bool is_plain() const { return !edge && !level && !has_tangent(); }
  void stop_being_a_view();

  Tensor value;
  Edge edge;
  std::shared_ptr<GradientCell> cell;
  std::shared_ptr<Tangent> tangent;

  // Inside a transform, a Var wraps `inner`; its edge and tangent then belong to that level.
  std::shared_ptr<Level> level;
  Var inner;

  Var base;                 // of a view: the Var that owns the elements; never a view itself
  Var gradient_owner;       // of a `reshaped` view: the Var whose gradient it shares
  int64_t base_offset = 0;  // of a view: bytes from the base's first element to its own
  uint64_t epoch = 0;       // raised when a base gets a new edge; a view holds the one it last saw
  uint64_t rebound_at = 0;  // the epoch at which a base took other storage, leaving older views behind
  bool is_cut = false;      // a view made while nothing was recording

  std::shared_ptr<void> aliases;  // shared by a base and whatever `detach` makes of it

  uint64_t id;
  uint64_t born;  // the id of the Var that first held this memory
  void* python_object = nullptr;
};

// Ids and node stamps come from one counter that only rises.
uint64_t next_stamp();

// Gives a view the edge, level and tangent that follow from its base's.
void renew_view(const Var& view);

// Replaces a provisional value with a contiguous copy. Nodes that saved the old one keep it.
[[gnu::cold]] void give_expected_layout(VarState& state);

inline VarState& Var::current() const {
  if (state().is_stale() || may_be_witnessed()) refresh();
  return *state_;
}
inline const Tensor& Var::as_stored() const { return current().value; }
inline const Tensor& Var::value() const {
  VarState& state = current();
  if (state.value.is_provisional()) [[unlikely]]
    give_expected_layout(state);
  return state.value;
}
inline uint64_t Var::id() const { return state().id; }

using Vars = SmallVector<Var, 3>;

// A list of Vars that someone else owns. Unlike std::span it takes a braced list, and does not bring
// std::apply into overload resolution.
class VarSpan {
 public:
  VarSpan() = default;
  VarSpan(const Var* first, int count) : first_(first), count_(count) {}
  VarSpan(const std::initializer_list<Var>& vars) : VarSpan(vars.begin(), static_cast<int>(vars.size())) {}
  VarSpan(const Vars& vars) : VarSpan(vars.data(), vars.size()) {}

  int size() const { return count_; }
  bool empty() const { return count_ == 0; }
  const Var* begin() const { return first_; }
  const Var* end() const { return first_ + count_; }
  const Var& operator[](int i) const { return first_[i]; }
  VarSpan from(int first) const { return {first_ + first, count_ - first}; }

 private:
  const Var* first_ = nullptr;
  int count_ = 0;
};

// A new Var with the same value, edge and tangent at every level, which later changes to `var` leave alone.
Var frozen(const Var& var);

// The same elements, cut from every graph and tangent.
Var detach(const Var& var);

// The elements below every level: under vmap, those of the whole batch.
const Tensor& innermost_value(const Var& var);
// Whether `var` is the only way to reach a dense buffer of ours, so that writing to it is invisible.
bool is_exclusive(const Var& var);

}  // namespace tg
