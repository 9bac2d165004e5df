#include "cuda/elementwise/expression.h"

#include "cuda/graph.h"
#include "cuda/launch.h"
#include "kernels/convert.h"

namespace tg::kernels::cuda {
namespace {

constexpr int kMapThreads = 256;
// Below this many elements a launch takes longer than the work, so one kernel serves every dtype and layout.
constexpr int64_t kWorthSpecializing = 1 << 15;
// From here on there are threads enough to fill the GPU when each takes several elements.
constexpr int64_t kWorthPacking = 1 << 17;
constexpr int kMostPackedOperands = 16;  // or they would not fit the registers

// The structs of expression.cuh.
enum class Access : uint8_t {
  Value,      // a number from the host
  Single,     // one element of the GPU
  Direct,     // contiguous
  InRuns,     // strided, but each thread's positions are neighbours
  Steady,     // strided, but each thread's positions are one element
  Scattered,  // any strides
  Any,        // any strides and any dtype
};
constexpr const char* kAccessNames[] = {"Value", "Single", "Direct", "InRuns", "Steady", "Scattered", "Any"};

// int64, uint64, float64 or complex128, which holds a value of this dtype exactly.
DType widest_like(DType dtype) {
  if (dtype == DType::UInt64) return dtype;
  return is_floating(dtype) ? DType::Float64 : compute_dtype(dtype);
}

const char* division_name(const MapPlan& plan) {
  if (plan.dtype != DType::Int64) return nullptr;
  switch (plan.fn) {
    case Fn::Fmod: return "fmod";
    case Fn::Remainder: return "remainder";
    case Fn::TruncDivide: return "div";
    case Fn::FloorDivide: return "floor_divide";
    default: return nullptr;
  }
}

Access access_in_packs(const Tensor& tensor, const gpu::Strided<1>& layout, int width) {
  const int64_t size = item_size(tensor.dtype());
  const auto& last = layout.near[0];
  if (last.size.divisor % width != 0 || layout.far) return Access::Scattered;
  if (last.strides[0] == 0) return Access::Steady;
  bool is_packed = last.strides[0] == 1 && is_aligned(tensor, std::min<int64_t>(size * width, 16));
  for (int d = 1; d < layout.rank; ++d) is_packed &= layout.near[d].strides[0] % width == 0;
  return is_packed ? Access::InRuns : Access::Scattered;
}

// One launch: the kernel's arguments as words, and the choices that its text depends on.
class MapLaunch {
 public:
  MapLaunch(const Expression& expression, bool is_general, int width)
      : expression_(expression), is_general_(is_general), width_(width) {}

  void run(int64_t first, int64_t end, const Operands& inputs, const Operands& outputs) {
    words_ = {first, end};
    if (const char* op = division_name(expression_.steps[0].plan))
      append_words(
          fault(op, [](const char* name, const int64_t* values) { fail_zero_divisor(name, values[0]); }));
    const MapPlan& plan = expression_.steps[0].plan;
    general_dtype_ = plan.fn == Fn::Copy ? widest_like(inputs[0].dtype()) : plan.dtype;
    for (int i = 0; i < inputs.size(); ++i) add(inputs[i], true);
    for (int i = 0; i < outputs.size(); ++i) add(outputs[i], false);
    const Function& function =
        cached_function(key(), [&] { return std::make_unique<Function>(source(), "map", kMapThreads); });
    function.launch({blocks_for(end - first, int64_t{kMapThreads} * width_)}, words_.data());
  }

 private:
  struct Operand {
    Access access;
    DType dtype;
  };

  template <class T>
  void append_words(const T& fields) {
    static_assert(sizeof(T) % 8 == 0);
    const int at = words_.size();
    words_.resize(at + sizeof(T) / 8);
    std::memcpy(&words_[at], &fields, sizeof(T));
  }

  void add(const Tensor& tensor, bool is_input) {
    if (tensor.device() == Device::Cpu && is_input && is_one_value(tensor)) {
      const DType dtype = operands_.emplace_back(Operand{Access::Value, widest_like(tensor.dtype())}).dtype;
      const int at = words_.size();
      words_.resize(at + item_size(dtype) / 8);
      return convert(tensor.bytes(), tensor.dtype(), &words_[at], dtype, 1);
    }
    if (is_general_) {
      operands_.push_back({Access::Any, general_dtype_});
      append_words(any_array(tensor));
      return append_words(layout_of(tensor));
    }
    append_words(address_of(tensor));
    if (is_input && is_one_value(tensor)) return operands_.push_back({Access::Single, tensor.dtype()});
    if (tensor.is_contiguous() &&
        is_aligned(tensor, std::min<int64_t>(item_size(tensor.dtype()) * width_, 16)))
      return operands_.push_back({Access::Direct, tensor.dtype()});
    const gpu::Strided<1> layout = layout_of(tensor);
    append_words(layout);
    operands_.push_back(
        {width_ == 1 ? Access::Scattered : access_in_packs(tensor, layout, width_), tensor.dtype()});
  }

  static gpu::Strided<1> layout_of(const Tensor& tensor) {
    if (tensor.numel() == 1) return {};
    if (tensor.is_contiguous()) return {1, {{{tensor.numel()}, {1}}}};
    return strided<1>(tensor.shape(), {tensor.strides()});
  }

  // A general kernel leaves the rounding to its store.
  DType computed_in(const Expression::Step& step) const {
    return is_general_ ? general_dtype_ : step.plan.dtype;
  }
  DType rounded_to(const Expression::Step& step) const { return is_general_ ? general_dtype_ : step.result; }

  FunctionKey key() const {
    FunctionKey key{width_, expression_.input_count, expression_.steps.size()};
    const auto add_fields = [&](auto... fields) {
      int64_t word = 0;
      ((word = word << 10 | static_cast<int64_t>(fields)), ...);
      key.push_back(word);
    };
    for (const Operand& operand : operands_) add_fields(operand.access, operand.dtype);
    for (const Expression::Step& step : expression_.steps)
      add_fields(step.plan.fn, computed_in(step), rounded_to(step), step.operands[0], step.operands[1],
                 step.operands[2]);
    for (const int output : expression_.outputs) add_fields(output);
    return key;
  }

  std::string source() const {
    const int inputs = expression_.input_count;
    const bool divides = division_name(expression_.steps[0].plan) != nullptr;
    std::string fields = divides ? "  Fault fault;\n" : "";
    std::string before, body, after;  // NOLINT(readability-isolate-declaration)
    for (int i = 0; i < operands_.size(); ++i) {
      const std::string arguments = concat("<", type_name(operands_[i].dtype), ", ", width_, ">");
      fields += concat("  access::", kAccessNames[static_cast<int>(operands_[i].access)], arguments, " x", i,
                       ";\n");
      before +=
          concat("    Pack", arguments, " p", i, i < inputs ? concat(" = a.x", i, ".load(i)") : "", ";\n");
      if (i < inputs) body += concat("      const auto v", i, " = p", i, "[k];\n");
    }
    if (divides) body += "      if (convert<int64_t>(v1) == 0) a.fault.report(convert<int64_t>(v0));\n";
    for (int number = inputs; const Expression::Step& step : expression_.steps) {
      body +=
          concat("      [[maybe_unused]] const auto v", number++, " = convert<", type_name(rounded_to(step)),
                 ">(evaluate<Fn{", static_cast<int>(step.plan.fn), "}, ", type_name(computed_in(step)), ">(");
      for (int i = 0; i < step.plan.inputs; ++i) body += concat(i > 0 ? ", v" : "v", step.operands[i]);
      body += "));\n";
    }
    for (int i = inputs; const int output : expression_.outputs) {
      body += concat("      p", i, "[k] = v", output, ";\n");
      after += concat("    a.x", i, ".store(i, p", i, ");\n");
      ++i;
    }
    return concat(
        "#include \"cuda/elementwise/expression.cuh\"\nnamespace tg::gpu {\nstruct Map {\n  int64_t first, "
        "end;\n",
        fields, "};\nvoid map(const Map& a) {\n  for (int64_t i = a.first + ", width_,
        " * first_item(); i < a.end; i += ", width_, " * item_step()) {\n", before,
        "    TG_UNROLL for (int k = 0; k < ", width_, "; ++k) {\n", body, "    }\n", after, "  }\n}\n}");
  }

  const Expression& expression_;
  bool is_general_;
  int width_;
  DType general_dtype_ = DType::Float32;
  SmallVector<Operand, 4> operands_;
  SmallVector<int64_t, 72> words_;
};

// How many neighbouring positions a thread takes, so that its accesses have about 16 bytes.
int pack_width(int64_t count, const Operands& inputs, const Operands& outputs) {
  if (count < kWorthPacking || inputs.size() + outputs.size() > kMostPackedOperands) return 1;
  int64_t widest = 2;
  for (const Operands* tensors : {&inputs, &outputs}) {
    for (int i = 0; i < tensors->size(); ++i) {
      if (!is_one_value((*tensors)[i])) widest = std::max(widest, item_size((*tensors)[i].dtype()));
    }
  }
  return static_cast<int>(16 / widest);
}

}  // namespace

void evaluate(const Expression& expression, int64_t count, const Operands& inputs, const Operands& outputs) {
  if (count == 0 || outputs.size() == 0) return;
  // The general kernel knows no dtype that is for storage only.
  const bool can_be_general = expression.steps.size() == 1 && !is_storage_only(inputs[0].dtype()) &&
                              !is_storage_only(outputs[0].dtype());
  const int width = pack_width(count, inputs, outputs);
  const int64_t packed = count - count % width;
  MapLaunch(expression, can_be_general && count < kWorthSpecializing && !Graph::capturing(), width)
      .run(0, packed, inputs, outputs);
  if (packed < count) MapLaunch(expression, can_be_general, 1).run(packed, count, inputs, outputs);
}

}  // namespace tg::kernels::cuda
