#include "transforms/control/scalars.h"

#include <bit>
#include <map>

#include "autograd/exporting/described.h"
#include "autograd/families.h"
#include "kernels/copy.h"
#include "kernels/host/scalar_code.h"
#include "transforms/replay/schedule.h"

namespace tg::control {
namespace {

using kernels::ScalarStep;
using replay::Place;
using Elements = std::vector<int>;  // the step that gives each, in row-major order

// The elements of an operand; and of a function that is not plain arithmetic, which is called once for each.
constexpr int64_t kMostElements = 32, kMostCalled = 4;
// In nanoseconds: a call in a fused run, any other kernel, and entering a block.
constexpr double kFusedCallCost = 10, kKernelCost = 60, kBlockCost = 15;

class ScalarBlock final : public Constant {
 public:
  ScalarBlock(std::shared_ptr<kernels::cpu::ScalarCode> code, int number)
      : Constant("scalars"), code_(std::move(code)), number_(number) {}
  Specs infer(const Operands&) const override { return {}; }
  void run(const Operands& in, const Operands& out) const override { code_->run(number_, in, out); }
  bool can_fail(const Operands&) const override { return true; }  // a later block may need its values

 private:
  std::shared_ptr<kernels::cpu::ScalarCode> code_;
  int number_;
};

// start + the sum of index[d] * strides[d], for each index of the shape in row-major order.
std::vector<int64_t> positions_in(const Shape& shape, const Strides& strides, int64_t start = 0) {
  std::vector<int64_t> positions(count_elements(shape), start);
  for (int64_t i = 0; i < std::ssize(positions); ++i) {
    for (int64_t d = shape.size() - 1, rest = i; d >= 0; rest /= shape[d--])
      positions[i] += rest % shape[d] * strides[d];
  }
  return positions;
}

template <class T>
const T& field(const Description& description, std::string_view name) {
  return std::get<T>(std::ranges::find_if(description.fields, [&](const auto& entry) {
                       return entry.first == name;
                     })->second);
}

// Elements of a buffer: a layout, and the byte at which it starts.
struct Region {
  int buffer;
  Tensor layout;
  int64_t offset;

  // For a view of the layout.
  Region seen_as(const Tensor& view) const {
    return {buffer, view, offset + view.byte_offset() - layout.byte_offset()};
  }
};

class Scalarizer {
 public:
  Scalarizer(replay::Trace& trace, DType dtype, bool may_reorder)
      : trace_(trace), dtype_(dtype), may_reorder_(may_reorder), known_(trace.buffers.size()) {}

  void run() {
    for (const replay::Call& call : trace_.calls) {
      if (steps_.size() > kernels::cpu::kMostScalarSteps) return;
      if (try_call(call)) continue;
      for (const Place& place : call.places) {
        if (place) store(place.buffer);
      }
      for (const Place& place : call.outputs()) {
        if (place) known_[place.buffer].clear();
      }
      blocks_.back().next = &call;
      blocks_.emplace_back();
    }
    for (int b = 0; b < std::ssize(known_); ++b) {
      if (trace_.buffers[b].kind == replay::Buffer::Outside) store(b);
    }
    if (saving_ > 0 && steps_.size() < kernels::cpu::kMostScalarSteps) replace_calls();
  }

 private:
  struct Known {
    int step;
    bool is_stored;
  };
  // The buffers that a block loads from and stores to, and the kernel that follows it.
  struct Block {
    std::vector<int> loaded, stored;
    const replay::Call* next = nullptr;
  };

  void replace_calls() {
    const std::shared_ptr code = kernels::cpu::compile(steps_, static_cast<int>(blocks_.size()), dtype_);
    std::deque<replay::Call> calls;
    const auto first_byte = static_cast<int>(trace_.layouts.size());
    trace_.layouts.emplace_back(Ref<Storage>(), 0, Shape(), Strides(), DType::UInt8);
    for (int b = 0; b < std::ssize(blocks_); ++b) {
      const auto& [loaded, stored, next] = blocks_[b];
      if (code->cost(b) > 0) {
        saving_ -= kBlockCost + code->cost(b);
        calls.push_back(
            {Ref<const Op>::share(*Op::make<ScalarBlock>(code, b)), {}, static_cast<int>(loaded.size())});
        for (const int buffer : loaded) calls.back().places.push_back({buffer, first_byte});
        for (const int buffer : stored) calls.back().places.push_back({buffer, first_byte});
      }
      if (next) calls.push_back(*next);
    }
    if (saving_ > 0) trace_.calls = std::move(calls);
  }

  // Whether the call is now steps.
  bool try_call(const replay::Call& call) {
    const auto fits = [&](const Place& place) {
      const Tensor& layout = trace_.layout(place);
      const bool is_constant = trace_.buffers[place.buffer].kind == replay::Buffer::Constant;
      return layout.numel() > 0 && layout.numel() <= kMostElements &&
             (layout.dtype() == dtype_ || (is_constant && !is_complex(layout.dtype())));
    };
    if (call.outputs().size() != 1 ||
        !std::ranges::all_of(call.places, [&](const Place& place) { return place && fits(place); }))
      return false;
    std::vector<Region> in;
    for (const Place& place : call.inputs()) in.push_back(region_of(place));
    const Region out = region_of(call.places.back());
    if (const auto plan = replay::plan_of(trace_, call)) {
      if (!try_elementwise(*plan, in, out)) return false;
      saving_ += kFusedCallCost;
      return true;
    }
    const auto* described = dynamic_cast<const Described*>(call.op.get());
    if (!described || !try_described(described->describe(replay::Rehearsal(trace_, call).inputs()), in, out))
      return false;
    saving_ += kKernelCost;
    return true;
  }

  bool try_elementwise(const kernels::MapPlan& plan, const std::vector<Region>& in, const Region& out) {
    constexpr std::pair<Fn, ScalarStep::Kind> kArithmetic[] = {{Fn::Add, ScalarStep::Add},
                                                               {Fn::Sub, ScalarStep::Sub},
                                                               {Fn::Mul, ScalarStep::Mul},
                                                               {Fn::Div, ScalarStep::Div},
                                                               {Fn::Neg, ScalarStep::Neg}};
    const auto* entry =
        std::ranges::find_if(kArithmetic, [&](const auto& pair) { return pair.first == plan.fn; });
    const bool is_called = entry == std::end(kArithmetic) && plan.fn != Fn::Copy;
    if (plan.dtype != dtype_ || (is_called && out.layout.numel() > kMostCalled)) return false;
    std::vector<Elements> operands;
    for (int i = 0; i < plan.inputs; ++i) operands.push_back(read(in[i], out.layout.shape()));
    Elements results = operands[0];
    for (size_t e = 0; plan.fn != Fn::Copy && e < results.size(); ++e) {
      ScalarStep step{.kind = is_called ? ScalarStep::Loop : entry->second};
      if (is_called) step.fn = plan.fn;
      for (int i = 0; i < plan.inputs; ++i) step.operands[i] = operands[i][e];
      results[e] = computed(step);
    }
    write(out, results);
    return true;
  }

  bool try_described(const Description& op, const std::vector<Region>& in, const Region& out) {
    const std::string_view kind = op.kind ? op.kind : "";
    if (kind == "stack" || kind == "cat") {
      const int dim = out.layout.rank() + static_cast<int>(field<int64_t>(op, "dim"));
      for (int64_t start = 0; const Region& piece : in) {
        const int64_t length = kind == "cat" ? piece.layout.size(dim) : 1;
        write(out.seen_as(out.layout.narrowed(dim, start, length)), read(piece));
        start += length;
      }
    } else if ((kind == "write" || kind == "spread") && !field<int64_t>(op, "is_reinterpreted")) {
      const Region part = out.seen_as(out.layout.restrided(
          field<Shape>(op, "shape"), field<Shape>(op, "strides"), field<int64_t>(op, "shift")));
      if (!part.layout.is_dense() && part.layout.overlaps_itself()) return false;
      if (!broadcasts_to(in.back().layout.shape(), part.layout.shape())) return false;
      const Elements source = read(in.back(), part.layout.shape());
      if (kind == "spread") write(out, Elements(out.layout.numel(), constant(0)));
      write(part, source);
    } else if (kind == "sum" && may_reorder_) {
      add_sum(field<Shape>(op, "dims"), in[0], out);
    } else if (kind == "matmul" && may_reorder_) {
      const auto used = [&](const Region& x, const char* flag) {
        return field<int64_t>(op, flag) ? x.seen_as(x.layout.transposed()) : x;
      };
      add_product(used(in[0], "transposes_a"), used(in[1], "transposes_b"),
                  in.size() > 2 ? read(in[2], out.layout.shape()) : Elements(out.layout.numel(), constant(0)),
                  out);
    } else {
      return false;
    }
    return true;
  }

  void add_sum(const Dims& dims, const Region& x, const Region& out) {
    Shape kept = x.layout.shape();
    for (const int64_t dim : dims) kept[(dim + kept.size()) % kept.size()] = 1;
    const Tensor spread = Tensor({}, 0, kept, contiguous_strides(kept), dtype_).expanded(x.layout.shape());
    const Elements terms = read(x);
    Elements sums(out.layout.numel(), constant(0));
    for (int e = 0; const int64_t at : positions_in(spread.shape(), spread.strides()))
      sums[at] = computed({ScalarStep::Add, {sums[at], terms[e++], -1}});
    write(out, sums);
  }

  // out = sums + a b, as one outer product for each column of a.
  void add_product(const Region& a, const Region& b, Elements sums, const Region& out) {
    for (int64_t k = 0; k < a.layout.size(-1); ++k) {
      const Elements left = read(a.seen_as(a.layout.narrowed(a.layout.rank() - 1, k, 1)), out.layout.shape());
      const Elements right =
          read(b.seen_as(b.layout.narrowed(b.layout.rank() - 2, k, 1)), out.layout.shape());
      for (size_t e = 0; e < sums.size(); ++e) {
        sums[e] = computed(is(sums[e], 0) ? ScalarStep{ScalarStep::Mul, {left[e], right[e], -1}}
                                          : ScalarStep{ScalarStep::AddProduct, {left[e], right[e], sums[e]}});
      }
    }
    write(out, sums);
  }

  Region region_of(const Place& place) const { return {place.buffer, trace_.layout(place), place.offset}; }

  static std::vector<int64_t> offsets_of(const Region& region) {
    std::vector<int64_t> offsets = positions_in(region.layout.shape(), region.layout.strides());
    for (int64_t& offset : offsets) offset = region.offset + offset * item_size(region.layout.dtype());
    return offsets;
  }

  Elements read(const Region& region, const Shape& shape) {
    return read(region.seen_as(region.layout.expanded(shape)));
  }
  Elements read(const Region& region) {
    Elements elements;
    if (const Ref<Storage>& contents = trace_.buffers[region.buffer].contents) {
      const Tensor& like = region.layout;
      const Tensor given(contents, region.offset, like.shape(), like.strides(), like.dtype());
      const Tensor values = kernels::copied(kernels::copied(given, dtype_), DType::Float64);
      for (int64_t e = 0; e < values.numel(); ++e) elements.push_back(constant(values.data<double>()[e]));
      return elements;
    }
    for (const int64_t offset : offsets_of(region)) {
      const auto [entry, is_new] = known_[region.buffer].try_emplace(offset);
      if (is_new) {
        const int port = port_in(blocks_.back().loaded, region.buffer);
        entry->second = {added({.kind = ScalarStep::Load, .port = port, .offset = offset}), true};
      }
      elements.push_back(entry->second.step);
    }
    return elements;
  }

  void write(const Region& region, const Elements& elements) {
    for (int e = 0; const int64_t offset : offsets_of(region))
      known_[region.buffer][offset] = {elements[e++], false};
  }

  void store(int buffer) {
    for (auto& [offset, known] : known_[buffer]) {
      if (std::exchange(known.is_stored, true)) continue;
      added({.kind = ScalarStep::Store,
             .operands = {known.step, -1, -1},
             .port = port_in(blocks_.back().stored, buffer),
             .offset = offset});
    }
  }

  static int port_in(std::vector<int>& buffers, int buffer) {
    if (buffers.empty() || buffers.back() != buffer) buffers.push_back(buffer);
    return static_cast<int>(buffers.size()) - 1;
  }

  int added(ScalarStep step) {
    step.block = static_cast<int>(blocks_.size()) - 1;
    steps_.push_back(step);
    return static_cast<int>(steps_.size()) - 1;
  }

  int constant(double value) { return computed({.kind = ScalarStep::Constant, .constant = value}); }
  bool is(int step, double value) const {
    return steps_[step].kind == ScalarStep::Constant && steps_[step].constant == value;
  }

  // An earlier step, if one gives the same.
  int computed(ScalarStep step) {
    auto& [a, b, c] = step.operands;
    if (step.kind == ScalarStep::Mul || step.kind == ScalarStep::Add) {
      const bool is_sum = step.kind == ScalarStep::Add;
      if ((may_reorder_ || !is_sum) && (is(a, is_sum ? 0 : 1) || is(b, is_sum ? 0 : 1)))
        return is(a, is_sum ? 0 : 1) ? b : a;
      if (b < a) std::swap(a, b);
    }
    const auto [entry, is_new] =
        earlier_.try_emplace({step.kind, step.fn, a, b, c, std::bit_cast<uint64_t>(step.constant)});
    if (is_new) entry->second = added(step);
    return entry->second;
  }

  replay::Trace& trace_;
  const DType dtype_;
  const bool may_reorder_;
  std::vector<std::map<int64_t, Known>> known_;  // by buffer and byte
  std::vector<ScalarStep> steps_;
  std::map<std::tuple<ScalarStep::Kind, Fn, int, int, int, uint64_t>, int> earlier_;
  std::vector<Block> blocks_{1};
  double saving_ = 0;
};

}  // namespace

void scalarize(replay::Trace& trace, bool may_reorder) {
  for (const DType dtype : {DType::Float64, DType::Float32}) {
    replay::drop_dead_calls(trace);
    Scalarizer(trace, dtype, may_reorder).run();
    for (int time = 0; replay::Call& call : trace.calls) call.time = time++;
  }
}

}  // namespace tg::control
