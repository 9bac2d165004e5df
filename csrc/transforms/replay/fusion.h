// A run of elementwise calls as one pass: each block goes through all the loops while it is in the cache.
#pragma once

#include <map>

#include "core/function_ref.h"
#include "cpu/simd/table.h"
#include "transforms/replay/schedule.h"

namespace tg::replay {

// Blocks filled with one constant, which the runs of a program share.
class Fills {
 public:
  const Tensor& of(const Tensor& value, DType dtype, int64_t count);

 private:
  std::map<std::tuple<std::string, DType, int64_t>, Tensor> blocks_;
};

class FusedRun {
 public:
  struct Setting {
    const Trace& trace;
    FunctionRef<Tensor(const Place&)> tensor_at;
    // Whether no other stage uses the buffer, which then needs no memory beyond one block.
    FunctionRef<bool(int)> is_private;
    Fills& fills;
  };

  FusedRun(std::span<const Element> elements, const Setting& setting);
  void run() const;
  int64_t work() const { return count_ * cost_; }

 private:
  class Builder;

  // Operands are slots: numbers in a table of pointers to the current block.
  struct Instruction {
    enum Kind : uint8_t { Map, Convert, Gather };

    simd::MapLoop loop;
    int in[3];  // for Gather, the number of its source
    int out;
    Kind kind;
    DType from, to;
  };
  // A slot in memory of its own, which moves on by `step` bytes for each position.
  struct Stream {
    int slot;
    int step;
    Ref<Storage> storage;
    int64_t offset;
  };
  // A slot in a thread's working memory that holds one value throughout.
  struct Splat {
    int slot;
    DType dtype;
    Tensor value;
  };

  void run_range(int64_t begin, int64_t end) const;

  int64_t count_, block_ = 0, cost_ = 0, register_bytes_ = 0;
  int slot_count_ = 0;
  std::vector<Instruction> instructions_;
  std::vector<Stream> streams_;
  std::vector<int> registers_;  // the slots in a thread's working memory
  std::vector<Splat> splats_;
  std::vector<Tensor> sources_;
};

}  // namespace tg::replay
