// What an op is: an immutable object that checks, computes, and gives its rules for every mode.
#pragma once

#include <atomic>

#include "autograd/var.h"
#include "core/allocator.h"

namespace tg {

// An output to allocate.
struct Spec {
  Shape shape;
  DType dtype = DType::Float32;
  Strides strides;  // empty for contiguous
  bool is_number = false;
  bool is_wanted = true;
  std::optional<Device> device;  // by default, that of the inputs
  int shared_input = -1;  // if not negative, the output is this input's elements, and nothing is allocated
  bool is_provisional = false;  // as in Tensor

  // Shaped like `tensor` and in the same memory order.
  static Spec like(const Tensor& tensor, DType dtype);
  static Spec unwanted() { return {.is_wanted = false}; }
};
using Specs = SmallVector<Spec, 1>;

// An edge, with the shape and dtype that its consumer saw.
struct Port {
  Edge edge;
  Shape shape;
  DType dtype = DType::Float32;
};

// Which of an op's first 32 inputs and outputs a rule reads, one bit each.
struct Reads {
  uint32_t inputs = 0, outputs = 0;
};
inline constexpr uint32_t kAll = ~uint32_t{0};

// What a derivative rule sees of one application. For `vjp`, only the values that `reads` named are there.
class Saved {
 public:
  Saved(VarSpan inputs, VarSpan outputs, std::span<const bool> needs, const Port* ports = nullptr)
      : inputs_(inputs), outputs_(outputs), needs_(needs), ports_(ports) {}

  int input_count() const { return inputs_.size(); }
  VarSpan inputs() const { return inputs_; }
  VarSpan outputs() const { return outputs_; }
  const Var& input(int i) const { return inputs_[i]; }
  const Var& output(int i = 0) const { return outputs_[i]; }
  // Fewer than the op's own when its composite ran at a lower level.
  int output_count() const { return outputs_.size(); }
  // Whether input i wants a gradient, or has a tangent.
  bool needs(int i) const { return needs_[i]; }
  const Shape& shape(int i) const { return ports_ ? ports_[i].shape : inputs_[i].shape(); }
  DType dtype(int i) const { return ports_ ? ports_[i].dtype : inputs_[i].dtype(); }
  // Whether input i has 16 bits but its gradient will be float32, so that a rule need not round it.
  bool widens_gradient(int i) const;

 private:
  VarSpan inputs_, outputs_;
  std::span<const bool> needs_;
  const Port* ports_;
};

// What a vmap rule sees. A batched input has the batch as its first dimension, as every output must.
struct Batch {
  int64_t size = 0;
  Vars inputs;
  SmallVector<bool, 8> is_batched;

  // The rank of one sample of input i.
  int rank(int i) const { return inputs[i].rank() - (is_batched[i] ? 1 : 0); }
  bool only_batched(int i) const;
  // Input i with a batch dimension, whether it had one or not.
  Var expanded(int i) const;
  // Input i, ready to broadcast against batched samples of this rank.
  Var aligned(int i, int sample_rank) const;
};

enum class Mode : uint8_t { Reverse, Forward };

class Op {
 public:
  enum class Kind : uint8_t {
    Compute,  // fills fresh outputs
    View,     // shows its input's elements under other strides
    Write,    // changes its first input, which is its output
  };

  constexpr explicit Op(const char* name, Kind kind = Kind::Compute) : name_(name), kind_(kind) {}
  Op(const Op&) = delete;
  Op& operator=(const Op&) = delete;

  const char* name() const { return name_; }
  Kind kind() const { return kind_; }

  // Checks the inputs, and gives the outputs' shapes and dtypes.
  virtual Specs infer(const Operands& in) const = 0;
  virtual void run(const Operands& in, const Operands& out) const = 0;

  // What `vjp` reads when the inputs in the mask `needs` want a gradient.
  virtual Reads reads(uint32_t needs) const = 0;
  // The inputs' gradients. An undefined seed or result is zero; the engine undoes broadcasts and casts.
  virtual Vars vjp(VarSpan seeds, const Saved& saved) const = 0;
  // The outputs' tangents, which the caller broadcasts and casts. At least one tangent is defined.
  virtual Vars jvp(VarSpan tangents, const Saved& saved) const = 0;
  // An empty result asks for the composite.
  virtual Vars batch(const Batch& batch) const = 0;

  // How many of the first outputs can have a derivative, if their dtype allows one.
  virtual int differentiable_outputs() const { return INT32_MAX; }

  // Whether the gradient of a 16-bit output stays in float32.
  virtual bool takes_float32_seeds() const { return false; }

  // A fused op may lack a rule; its composite, the same function in simpler ops, then runs instead.
  virtual bool has_rule(Mode) const { return true; }
  virtual Vars composite(VarSpan inputs) const;

  // A fused op may lack a GPU kernel for some inputs; its composite then runs instead.
  virtual bool has_gpu_kernel(const Operands&) const { return true; }
  // Whether input i may stay on the host while the op runs on another device, as a number or a random key
  // does. Other inputs are sent to the device if they are 0-d, and refused if they are not.
  virtual bool reads_on_host(int /*i*/, const Tensor& /*input*/) const { return false; }

  // An op that reads a small part of its first input can add its gradient straight into that input's.
  virtual bool reads_a_part() const { return false; }
  virtual void add_vjp(const Var& gradient, VarSpan seeds, const Saved& saved) const;

  // Whether `run` refuses some values, so that a replay must keep it even when nothing uses its results.
  // By default that goes for ops without a derivative, which may be checks, and for those given indices.
  virtual bool can_fail(const Operands& in) const;
  // Whether `run` only broadcasts and converts its one input into its one output, on whichever devices.
  virtual bool is_copy() const { return false; }

  // Whether `run` only moves or converts the elements of input i, which may then have a dtype that is for
  // storage only. So may the outputs, if that goes for the first input.
  virtual bool only_moves(int /*i*/) const { return kind_ != Kind::Compute || is_copy(); }
  // What stands in for the op when another input has such a dtype. By default it refuses.
  virtual Vars on_storage_dtypes(VarSpan inputs) const;

  // Ops with fields come from here; those without are static objects, which count no references.
  template <class T, class... Fields>
  static Ref<const T> make(Fields&&... fields) {
    T* op = new T(std::forward<Fields>(fields)...);
    op->references_.store(1, std::memory_order_relaxed);
    op->destroy_ = [](const Op* made) {
      T* whole = const_cast<T*>(static_cast<const T*>(made));
      std::destroy_at(whole);
      operator delete(whole, sizeof(T));
    };
    return Ref<const T>::adopt(op);
  }
  void retain() const {
    if (references_.load(std::memory_order_relaxed) != 0) references_.fetch_add(1, std::memory_order_relaxed);
  }
  void release() const noexcept;
  bool has_one_owner() const { return references_.load(std::memory_order_relaxed) == 1; }
  static void* operator new(size_t bytes) { return allocate(bytes); }  // NOLINT(misc-new-delete-overloads)
  static void operator delete(void* op, size_t bytes) { deallocate(op, bytes); }

 protected:
  // Trivial, so that a static op is never destroyed: daemon threads may use it while the process exits.
  ~Op() = default;

 private:
  void (*destroy_)(const Op*) = nullptr;
  const char* name_;
  Kind kind_;
  mutable std::atomic<int32_t> references_{0};
};

}  // namespace tg
