// What a recording holds: the kernels that ran, on places in numbered buffers.
#pragma once

#include <deque>
#include <vector>

#include "autograd/op.h"

namespace tg::replay {

struct Buffer {
  enum Kind : uint8_t {
    Temporary,  // made by a call, and of no use after the run
    Result,     // made by a call, and handed out
    Constant,   // the same in every run, and never written
    Outside,    // named anew for each run; offsets count from a Var's first element
  };

  Kind kind = Temporary;
  Device device = Device::Cpu;
  bool is_written = false;
  int family = 0;  // buffers that share memory have one, which is the number of one of them
  int64_t bytes = 0;
  Ref<Storage> contents;  // of a constant, or of a coefficient while its program is made
};

// Where a tensor lies. A buffer of -1 is an operand that was left out.
struct Place {
  int buffer = -1;
  int layout = 0;
  int64_t offset = 0;

  explicit operator bool() const { return buffer >= 0; }
  bool operator==(const Place&) const = default;
};

struct Call {
  Ref<const Op> op;  // null for a mark: a point at which the run calls back
  SmallVector<Place, 3> places;
  int input_count = 0;
  int time = 0;  // its number when it was recorded

  std::span<const Place> inputs() const { return {places.begin(), places.begin() + input_count}; }
  std::span<const Place> outputs() const { return {places.begin() + input_count, places.end()}; }
};

struct Trace {
  // A long trace grows beside its step's graph, where a vector's doubling would show in the peak memory.
  std::deque<Buffer> buffers;
  std::vector<Tensor> layouts;  // without storage
  std::deque<Call> calls;

  const Tensor& layout(const Place& place) const { return layouts[place.layout]; }
  Device device(const Place& place) const { return place ? buffers[place.buffer].device : Device::Cpu; }
  // The place's layout on this storage, `shift` bytes further on.
  Tensor tensor(const Place& place, Ref<Storage> storage, int64_t shift = 0) const;
  // Adds a call that copies one place to another.
  void add_copy(const Place& from, const Place& to);
};

inline Tensor bytes_in(Ref<Storage> storage, int64_t offset, int64_t count) {
  return {std::move(storage), offset, {count}, {1}, DType::UInt8};
}

// The bytes that a layout reaches, relative to its first element.
struct ByteRange {
  int64_t begin = 0, end = 0;

  static ByteRange of(const Tensor& layout, int64_t offset = 0);
  bool meets(const ByteRange& other) const { return begin < other.end && other.begin < end; }
  bool holds(const ByteRange& other) const { return begin <= other.begin && other.end <= end; }
};

// A call's operands, for asking its op about them. Only the constants among them have elements.
class Rehearsal {
 public:
  Rehearsal(const Trace& trace, const Call& call);
  Rehearsal(const Rehearsal&) = delete;
  Rehearsal& operator=(const Rehearsal&) = delete;

  const Operands& inputs() const { return inputs_; }

 private:
  SmallVector<Tensor, 3> tensors_;
  Operands inputs_;
};

// Removes the calls that cannot fail and that nothing outside the run depends on.
void drop_dead_calls(Trace& trace);

}  // namespace tg::replay
