// An expression as one pass: each block goes through all the loops while it is in the cache.
#include "core/allocator.h"
#include "core/thread_pool.h"
#include "cpu/cursor.h"
#include "cpu/elementwise/map.h"
#include "cpu/even_split.h"
#include "cpu/isa.h"
#include "kernels/convert.h"
#include "kernels/expression.h"

namespace tg::kernels::cpu {
namespace {

// A few dozen blocks of this size fit the L1 cache, and a call of a loop costs little beside one.
constexpr int64_t kFusedBlockBytes = 2048;
constexpr int64_t kRegisterAlignment = 64;
// Up to this many positions, a list of offsets is quicker than a Cursor.
constexpr int64_t kMostListed = 32;
constexpr int64_t kLeastSharedWork = 4 * grain_for(1);

class FusedRun final : public BoundExpression {
 public:
  class Builder;

  explicit FusedRun(int64_t count) : count_(count) {}
  void run() const override;
  int64_t work() const override { return count_ * cost_; }

 private:
  // Operands are slots: numbers in a table of pointers to the current block.
  struct Instruction {
    enum Kind : uint8_t { Map, Convert, Gather, Pick };

    simd::MapLoop loop;
    int in[3];  // for Gather, the number of its source; for Pick, a slot and where its offsets start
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

  // A slot whose values repeat with a period, as a channel's factor does, within each `span` positions. A
  // thread reads a block and a period of them once, and then only moves the slot's start.
  struct Pattern {
    int slot;
    DType dtype;
    Tensor source;
    int64_t period, span;
    int64_t offset;  // among the patterns in a thread's working memory
  };

  void run_range(int64_t begin, int64_t end) const;
  // The block from `begin` on. `room` was filled from the position `first`, or that is negative.
  std::byte* block_of(const Pattern& pattern, int64_t begin, int64_t count, std::byte* room,
                      int64_t& first) const;

  int64_t count_, block_ = 0, cost_ = 0, register_bytes_ = 0, pattern_bytes_ = 0;
  int slot_count_ = 0;
  std::vector<Instruction> instructions_;
  std::vector<Stream> streams_;
  std::vector<int> registers_;  // the slots in a thread's working memory
  std::vector<Splat> splats_;
  std::vector<Pattern> patterns_;
  std::vector<Tensor> sources_;
  std::vector<int64_t> offsets_;
};

// Gives each value a slot: an input's or an output's own memory, or else a register, which is a block of a
// thread's working memory that is free again after the value's last use.
class FusedRun::Builder {
 public:
  Builder(FusedRun& run, const Operands& inputs, std::span<const bool> is_constant, ConstantBlocks& constants)
      : run_(run), inputs_(inputs), is_constant_(is_constant), constants_(constants) {}

  void build(const Expression& expression, const Operands& outputs) {
    values_.reserve(inputs_.size() + expression.steps.size());
    for (int i = 0; i < inputs_.size(); ++i) values_.push_back({inputs_[i].dtype()});
    int64_t widest = 1;
    for (const Expression::Step& step : expression.steps) {
      widest = std::max({widest, item_size(step.plan.dtype), item_size(step.result)});
      for (int i = 0; i < step.plan.inputs; ++i) values_[step.operands[i]].last_use = &step;
      values_.push_back({step.result, &step});
    }
    run_.block_ = std::min(run_.count_, kFusedBlockBytes / widest);
    run_.register_bytes_ = ceil_div(run_.block_ * widest, kRegisterAlignment) * kRegisterAlignment;
    for (int i = 0; i < outputs.size(); ++i)
      values_[expression.outputs[i]].slot = stream_of(outputs[i], item_size(outputs[i].dtype()));
    for (int s = 0; s < expression.steps.size(); ++s) add(expression.steps[s], values_[inputs_.size() + s]);
  }

 private:
  struct Value {
    DType dtype;
    const Expression::Step* last_use = nullptr;
    int slot = -1;  // of a step's result
    bool has_register = false;
  };

  int add_register() { return run_.registers_.emplace_back(run_.slot_count_++); }
  int take_register() {
    if (free_.empty()) return add_register();
    const int slot = free_.back();
    free_.pop_back();
    return slot;
  }

  int stream_of(const Tensor& tensor, int64_t step) {
    const auto [entry, is_new] =
        streams_.try_emplace({&tensor.storage(), tensor.byte_offset(), step}, run_.slot_count_);
    if (is_new) {
      run_.streams_.push_back({run_.slot_count_++, static_cast<int>(step),
                               Ref<Storage>::share(tensor.storage()), tensor.byte_offset()});
    }
    return entry->second;
  }

  // Whether a value's positions lie side by side, in a slot that holds it in its own dtype.
  bool is_direct(int value) const {
    if (value >= inputs_.size()) return true;
    return inputs_[value].is_contiguous() && !(is_constant_[value] && run_.count_ == 1);
  }
  int direct_slot(int value) {
    if (value >= inputs_.size()) return values_[value].slot;
    return stream_of(inputs_[value], item_size(values_[value].dtype));
  }

  int repeated(int input, DType dtype) {
    const Tensor& value = inputs_[input];
    if (is_constant_[input]) {
      const Tensor one = copied(value.restrided({}, {}), dtype);
      const std::string bytes(reinterpret_cast<const char*>(one.bytes()), item_size(dtype));
      Tensor& block = constants_[{bytes, dtype, run_.block_}];
      if (!block) block = copied(one.expanded({run_.block_}), dtype);
      return stream_of(block, 0);
    }
    const auto [entry, is_new] = splats_.try_emplace({input, dtype});
    if (is_new) {
      entry->second = add_register();
      run_.splats_.push_back({entry->second, dtype, value.restrided({run_.block_}, {0})});
    }
    return entry->second;
  }

  // Its slot, or -1 unless the source repeats often enough.
  int add_pattern(const Tensor& source, DType dtype) {
    constexpr int64_t kLongestPeriod = 2048;
    constexpr size_t kMostPatterns = 8;  // so that they stay in the cache
    int64_t period = 1, span = 1;
    int dim = source.rank() - 1;
    for (; dim >= 0 && (source.size(dim) == 1 || source.stride(dim) != 0); --dim) period *= source.size(dim);
    for (span = period; dim >= 0 && (source.size(dim) == 1 || source.stride(dim) == 0); --dim)
      span *= source.size(dim);
    const int64_t length = run_.block_ + period;
    if (period == 1 || period > kLongestPeriod || span < 4 * length || run_.patterns_.size() == kMostPatterns)
      return -1;
    run_.patterns_.push_back({run_.slot_count_++, dtype, source, period, span, run_.pattern_bytes_});
    run_.pattern_bytes_ += ceil_div(length * item_size(dtype), kRegisterAlignment) * kRegisterAlignment;
    return run_.patterns_.back().slot;
  }

  // The slot that holds a value in this dtype. A register that only this step needs joins `spent`.
  int load(int value, DType dtype, SmallVector<int, 4>& spent) {
    if (is_direct(value) && values_[value].dtype == dtype) return direct_slot(value);
    const bool is_listed = !is_direct(value) && run_.count_ <= kMostListed && values_[value].dtype == dtype &&
                           !is_constant_[value];
    if (!is_direct(value) && !is_listed && is_one_value(inputs_[value])) return repeated(value, dtype);
    if (const int slot = is_direct(value) ? -1 : add_pattern(inputs_[value], dtype); slot >= 0) return slot;
    const int slot = spent.emplace_back(take_register());
    if (is_listed) {
      add_pick(inputs_[value], slot);
    } else if (is_direct(value)) {
      add_conversion(direct_slot(value), values_[value].dtype, slot, dtype);
    } else {
      run_.instructions_.push_back({.in = {static_cast<int>(run_.sources_.size())},
                                    .out = slot,
                                    .kind = Instruction::Gather,
                                    .to = dtype});
      run_.sources_.push_back(inputs_[value]);
    }
    return slot;
  }

  void add_pick(const Tensor& source, int slot) {
    run_.instructions_.push_back({.in = {stream_of(source, 0), static_cast<int>(run_.offsets_.size())},
                                  .out = slot,
                                  .kind = Instruction::Pick,
                                  .to = source.dtype()});
    for (int64_t position = 0; position < run_.count_; ++position) {
      int64_t offset = 0;
      for (int64_t d = source.rank() - 1, rest = position; d >= 0; rest /= source.size(d--))
        offset += rest % source.size(d) * source.stride(d);
      run_.offsets_.push_back(offset * item_size(source.dtype()));
    }
  }

  void add_conversion(int from, DType from_dtype, int to, DType to_dtype) {
    if (from != to)
      run_.instructions_.push_back({nullptr, {from}, to, Instruction::Convert, from_dtype, to_dtype});
  }

  void add(const Expression::Step& step, Value& result) {
    const MapPlan& plan = step.plan;
    result.has_register = result.slot < 0;
    if (result.has_register) result.slot = take_register();
    SmallVector<int, 4> spent;
    if (plan.fn == Fn::Copy) {
      const int source = step.operands[0];
      const DType dtype = is_direct(source) ? values_[source].dtype : result.dtype;
      add_conversion(load(source, dtype, spent), dtype, result.slot, result.dtype);
    } else {
      Instruction map{.loop = loop_of(plan), .kind = Instruction::Map};
      for (int i = 0; i < plan.inputs; ++i) map.in[i] = load(step.operands[i], plan.dtype, spent);
      map.out = result.dtype == plan.dtype ? result.slot : spent.emplace_back(take_register());
      run_.instructions_.push_back(map);
      add_conversion(map.out, plan.dtype, result.slot, result.dtype);
    }
    run_.cost_ += plan.cost;
    free_.insert(free_.end(), spent.begin(), spent.end());
    const auto release = [&](Value& value) {
      if (value.last_use == &step && std::exchange(value.has_register, false)) free_.push_back(value.slot);
    };
    for (int i = 0; i < plan.inputs; ++i) release(values_[step.operands[i]]);
    release(result);
  }

  FusedRun& run_;
  const Operands& inputs_;
  std::span<const bool> is_constant_;
  ConstantBlocks& constants_;
  std::vector<Value> values_;
  std::vector<int> free_;
  std::map<std::tuple<const Storage*, int64_t, int64_t>, int> streams_;
  std::map<std::pair<int, DType>, int> splats_;
};

void FusedRun::run() const {
  // Sharing moves the data between cores. That pays for much work, or where the kernels around share it too.
  if (work() < kLeastSharedWork && count_ <= grain_for(2)) return run_range(0, count_);
  const int64_t grain = std::min(grain_for(cost_), grain_for(1) / 4);
  parallel_ranges(count_,
                  even_length(count_, std::max(grain, std::min(count_ / 8, grain_for(cost_))), block_),
                  [this](int64_t begin, int64_t end) { run_range(begin, end); });
}

std::byte* FusedRun::block_of(const Pattern& pattern, int64_t begin, int64_t count, std::byte* room,
                              int64_t& first) const {
  if (first >= 0 && first / pattern.span == (begin + count - 1) / pattern.span)
    return room + (begin - first) % pattern.period * item_size(pattern.dtype);
  Cursor(pattern.source, begin).read(room, pattern.dtype, std::min(block_ + pattern.period, count_ - begin));
  first = begin;
  return room;
}

void FusedRun::run_range(int64_t begin, int64_t end) const {
  const int64_t table_bytes = slot_count_ * int64_t{sizeof(std::byte*)};
  const Scratch<std::byte> memory(table_bytes + kRegisterAlignment + pattern_bytes_ +
                                  std::ssize(registers_) * register_bytes_);
  auto** slots = reinterpret_cast<std::byte**>(memory.data());
  std::byte* next = memory.data() + table_bytes;
  next += -reinterpret_cast<uintptr_t>(next) % kRegisterAlignment;
  for (const int slot : registers_) slots[slot] = std::exchange(next, next + register_bytes_);
  for (const Splat& splat : splats_) Cursor(splat.value, 0).read(slots[splat.slot], splat.dtype, block_);
  SmallVector<int64_t, 8> firsts(static_cast<int>(patterns_.size()), -1);
  CachedVector<Cursor> cursors;
  cursors.reserve(sources_.size());
  for (const Tensor& source : sources_) cursors.emplace_back(source, begin);

  for (; begin < end; begin += block_) {
    const int64_t count = std::min(block_, end - begin);
    for (const Stream& stream : streams_)
      slots[stream.slot] = stream.storage->data() + stream.offset + begin * stream.step;
    for (int i = 0; i < firsts.size(); ++i)
      slots[patterns_[i].slot] = block_of(patterns_[i], begin, count, next + patterns_[i].offset, firsts[i]);
    for (const Instruction& step : instructions_) {
      if (step.kind == Instruction::Map) [[likely]] {
        const void* const inputs[] = {slots[step.in[0]], slots[step.in[1]], slots[step.in[2]]};
        step.loop(inputs, slots[step.out], count);
      } else if (step.kind == Instruction::Pick) {
        const int64_t* offsets = offsets_.data() + step.in[1];
        with_item_of_size(item_size(step.to), [&]<class Item>(Item) {
          for (int64_t i = 0; i < count; ++i)
            std::memcpy(slots[step.out] + i * sizeof(Item), slots[step.in[0]] + offsets[begin + i],
                        sizeof(Item));
        });
      } else if (step.kind == Instruction::Convert) {
        convert(slots[step.in[0]], step.from, slots[step.out], step.to, count);
      } else {
        cursors[step.in[0]].read(slots[step.out], step.to, count);
      }
    }
  }
}

}  // namespace

std::unique_ptr<BoundExpression> bind(const Expression& expression, int64_t count, const Operands& inputs,
                                      std::span<const bool> is_constant, const Operands& outputs,
                                      ConstantBlocks& constants) {
  auto run = std::make_unique<FusedRun>(count);
  FusedRun::Builder(*run, inputs, is_constant, constants).build(expression, outputs);
  return run;
}

const void* current_loops() { return &simd_table(); }

}  // namespace tg::kernels::cpu
