#include "transforms/replay/fusion.h"

#include <unordered_map>

#include "core/thread_pool.h"
#include "cpu/cursor.h"
#include "cpu/elementwise/map.h"
#include "kernels/convert.h"
#include "kernels/copy.h"

namespace tg::replay {
namespace {

using Access = Element::Access;

// A few dozen blocks of this size fit the L1 cache, and a call of a loop costs little beside one.
constexpr int64_t kBlockBytes = 2048;
constexpr int64_t kRegisterAlignment = 64;
constexpr int64_t kWorthAThread = 4 * grain_for(1);

}  // namespace

const Tensor& Fills::of(const Tensor& value, DType dtype, int64_t count) {
  const Tensor one = kernels::copied(value.restrided({}, {}), dtype);
  const std::string bytes(reinterpret_cast<const char*>(one.bytes()), item_size(dtype));
  Tensor& block = blocks_[{bytes, dtype, count}];
  if (!block) block = kernels::copied(one.expanded({count}), dtype);
  return block;
}

class FusedRun::Builder {
 public:
  Builder(FusedRun& run, const Setting& setting) : run_(run), setting_(setting) {}

  void build(std::span<const Element> elements) {
    int64_t widest = 1;
    for (const Element& element : elements) {
      widest = std::max({widest, item_size(element.plan.dtype), item_size(dtype_at(element.output()))});
      for (int i = 0; i < element.plan.inputs; ++i) last_uses_[element.input(i).buffer] = &element;
      last_uses_[element.output().buffer] = &element;
    }
    run_.block_ = std::min(run_.count_, kBlockBytes / widest);
    run_.register_bytes_ = ceil_div(run_.block_ * widest, kRegisterAlignment) * kRegisterAlignment;
    for (const Element& element : elements) add(element);
  }

 private:
  DType dtype_at(const Place& place) const { return setting_.trace.layout(place).dtype(); }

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

  int slot_at(const Place& place) {
    if (!setting_.is_private(place.buffer))
      return stream_of(setting_.tensor_at(place), item_size(dtype_at(place)));
    const auto entry = held_.find(place.buffer);
    return entry != held_.end() ? entry->second : held_[place.buffer] = take_register();
  }

  int repeated(const Place& place, DType dtype) {
    const Tensor value = setting_.tensor_at(place);
    if (setting_.trace.buffers[place.buffer].kind == Buffer::Constant)
      return stream_of(setting_.fills.of(value, dtype, run_.block_), 0);
    const auto [entry, is_new] = splats_.try_emplace({place.buffer, place.offset, value.dtype(), dtype});
    if (is_new) {
      entry->second = add_register();
      run_.splats_.push_back({entry->second, dtype, value.restrided({run_.block_}, {0})});
    }
    return entry->second;
  }

  // The slot that holds input i in the loop's dtype. A register that only this element needs joins `spent`.
  int load(const Element& element, int i, SmallVector<int, 4>& spent) {
    const Place& place = element.input(i);
    const DType dtype = element.plan.dtype;
    const Access access = element.accesses[i];
    const bool is_constant = setting_.trace.buffers[place.buffer].kind == Buffer::Constant;
    if (access == Access::Repeated || (is_constant && run_.count_ == 1)) return repeated(place, dtype);
    if (access == Access::Direct && dtype_at(place) == dtype) return slot_at(place);
    const int slot = spent.emplace_back(take_register());
    if (access == Access::Direct) {
      convert(slot_at(place), dtype_at(place), slot, dtype);
    } else {
      run_.instructions_.push_back({.in = {static_cast<int>(run_.sources_.size())},
                                    .out = slot,
                                    .kind = Instruction::Gather,
                                    .to = dtype});
      run_.sources_.push_back(
          in_order_of(setting_.trace.layout(element.output()), setting_.tensor_at(place)));
    }
    return slot;
  }

  void convert(int from, DType from_dtype, int to, DType to_dtype) {
    if (from != to)
      run_.instructions_.push_back({nullptr, {from}, to, Instruction::Convert, from_dtype, to_dtype});
  }

  void release(const Element& element, const Place& place) {
    const auto entry = held_.find(place.buffer);
    if (entry == held_.end() || last_uses_[place.buffer] != &element) return;
    free_.push_back(entry->second);
    held_.erase(entry);
  }

  void add(const Element& element) {
    const kernels::MapPlan& plan = element.plan;
    const Place& output = element.output();
    SmallVector<int, 4> spent;
    if (plan.fn == Fn::Copy && element.accesses[0] == Access::Direct) {
      const int from = slot_at(element.input(0));
      convert(from, dtype_at(element.input(0)), slot_at(output), plan.dtype);
    } else if (plan.fn == Fn::Copy) {
      const int from = load(element, 0, spent);
      convert(from, plan.dtype, slot_at(output), plan.dtype);
    } else {
      Instruction map{.loop = cpu::loop_of(plan), .kind = Instruction::Map};
      for (int i = 0; i < plan.inputs; ++i) map.in[i] = load(element, i, spent);
      const bool converts = dtype_at(output) != plan.dtype;
      map.out = converts ? spent.emplace_back(take_register()) : slot_at(output);
      run_.instructions_.push_back(map);
      if (converts) convert(map.out, plan.dtype, slot_at(output), dtype_at(output));
    }
    run_.cost_ += plan.cost;
    free_.insert(free_.end(), spent.begin(), spent.end());
    for (int i = 0; i < plan.inputs; ++i) release(element, element.input(i));
    release(element, output);
  }

  FusedRun& run_;
  const Setting& setting_;
  std::unordered_map<int, const Element*> last_uses_;  // by buffer
  std::unordered_map<int, int> held_;                  // from private buffers to their registers
  std::vector<int> free_;
  std::map<std::tuple<const Storage*, int64_t, int64_t>, int> streams_;
  std::map<std::tuple<int, int64_t, DType, DType>, int> splats_;
};

FusedRun::FusedRun(std::span<const Element> elements, const Setting& setting)
    : count_(setting.trace.layout(elements[0].output()).numel()) {
  Builder(*this, setting).build(elements);
}

void FusedRun::run() const {
  // Sharing moves the data between cores. That pays for much work, or where the kernels around share it too.
  if (work() < kWorthAThread && count_ <= grain_for(2)) return run_range(0, count_);
  const int64_t grain = std::min(grain_for(cost_), grain_for(1) / 4);
  parallel_ranges(count_, ceil_div(grain, block_) * block_,
                  [this](int64_t begin, int64_t end) { run_range(begin, end); });
}

void FusedRun::run_range(int64_t begin, int64_t end) const {
  const int64_t table_bytes = slot_count_ * int64_t{sizeof(std::byte*)};
  const Scratch<std::byte> memory(table_bytes + kRegisterAlignment +
                                  std::ssize(registers_) * register_bytes_);
  auto** slots = reinterpret_cast<std::byte**>(memory.data());
  std::byte* next = memory.data() + table_bytes;
  next += -reinterpret_cast<uintptr_t>(next) % kRegisterAlignment;
  for (const int slot : registers_) slots[slot] = std::exchange(next, next + register_bytes_);
  for (const Splat& splat : splats_) cpu::Cursor(splat.value, 0).read(slots[splat.slot], splat.dtype, block_);
  CachedVector<cpu::Cursor> cursors;
  cursors.reserve(sources_.size());
  for (const Tensor& source : sources_) cursors.emplace_back(source, begin);

  for (; begin < end; begin += block_) {
    const int64_t count = std::min(block_, end - begin);
    for (const Stream& stream : streams_)
      slots[stream.slot] = stream.storage->data() + stream.offset + begin * stream.step;
    for (const Instruction& step : instructions_) {
      if (step.kind == Instruction::Map) [[likely]] {
        const void* const inputs[] = {slots[step.in[0]], slots[step.in[1]], slots[step.in[2]]};
        step.loop(inputs, slots[step.out], count);
      } else if (step.kind == Instruction::Convert) {
        kernels::convert(slots[step.in[0]], step.from, slots[step.out], step.to, count);
      } else {
        cursors[step.in[0]].read(slots[step.out], step.to, count);
      }
    }
  }
}

}  // namespace tg::replay
