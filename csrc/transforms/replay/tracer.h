// Builds a trace from tensors, by following which buffer each storage stands for.
//
// It owns none of the step's memory, so the recorded call frees and reuses buffers as any other call does.
#pragma once

#include <unordered_map>

#include "transforms/replay/trace.h"

namespace tg::replay {

// Thrown for what a replay could not repeat. `what` completes "the function ...".
struct Unrepeatable {
  const char* what;
};

class Tracer {
 public:
  // Memory of NumPy's or DLPack's that the step wrapped itself. Each run reads it afresh.
  struct Borrowed {
    int buffer;
    Ref<Storage> storage;
  };

  void created(const Storage& storage) { fresh_[&storage] = kUnseen; }
  void destroyed(const Storage& storage);

  // A buffer for just the elements of this tensor, which is older than the step or an input of each run.
  int add_outside(const Tensor& tensor);
  bool is_fresh(const Storage& storage) const { return fresh_.contains(&storage); }

  // Call it before the kernel, and `fold` after it.
  void add_call(const Op& op, const Operands& in, const Operands& out, bool are_new);
  // Turns the last call's outputs into constants, if it is small and had nothing else to read.
  void fold(const Operands& out);
  void add_mark() { trace_.calls.push_back({.time = time()}); }
  int time() const { return static_cast<int>(trace_.calls.size()); }

  // The place of a tensor that outlives the run.
  Place hand_out(const Tensor& tensor);
  // Whether some memory that the step made is still alive, and was not handed out.
  bool has_survivors() const;
  // Whether the step used memory that is in none of its tensors, such as what another thread computed
  // meanwhile.
  bool has_met_strangers() const { return has_met_strangers_; }

  bool varies(const Tensor& tensor) { return kind(locate(tensor)) != Buffer::Constant; }
  // Whether the elements are still what they were before the step.
  bool is_as_before(const Tensor& tensor);
  void stands_for_view(const Tensor& copy, const Tensor& source);

  const std::vector<Borrowed>& borrowed() const { return borrowed_; }
  Trace& trace() { return trace_; }

 private:
  static constexpr int kUnseen = -1;

  struct Window {
    int buffer;
    int64_t origin;  // the offset in the storage from which the buffer's offsets count
    ByteRange range;
  };
  struct ViewCopy {
    const Storage* source;
    bool is_outdated = false;
  };

  Buffer::Kind kind(const Place& place) const { return trace_.buffers[place.buffer].kind; }
  bool is_borrowed(int buffer) const;
  int add_buffer(Buffer::Kind kind, Device device, int64_t bytes, Ref<Storage> contents = {});
  int add_constant(const Tensor& tensor);
  int layout_number(const Tensor& tensor);
  Place locate(const Tensor& tensor);
  Place locate_outside(const Tensor& tensor);
  Place locate_for_writing(const Tensor& tensor);

  Trace trace_;
  std::unordered_map<const Storage*, int> fresh_;
  std::unordered_map<const Storage*, std::vector<Window>> outside_;
  std::unordered_multimap<uint64_t, int> layouts_;  // by hash
  std::unordered_map<std::string, int> numbers_;    // by their bytes
  std::unordered_map<int, ViewCopy> view_copies_;   // by buffer
  std::vector<Borrowed> borrowed_;
  bool can_fold_ = false, has_met_strangers_ = false;
};

}  // namespace tg::replay
