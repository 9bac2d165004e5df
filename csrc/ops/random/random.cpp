#include "ops/random/random.h"

#include <array>
#include <chrono>
#include <cmath>
#include <functional>

#include <sys/random.h>
#include <unistd.h>
#include <numbers>

#include "autograd/families.h"
#include "autograd/level.h"
#include "autograd/observer.h"
#include "autograd/tape.h"
#include "autograd/write.h"
#include "kernels/convert.h"
#include "kernels/host/poisson.h"
#include "kernels/random.h"
#include "ops/elementwise/arithmetic.h"
#include "ops/elementwise/functions.h"
#include "ops/elementwise/logic.h"
#include "ops/indexing/sorting.h"
#include "ops/reduce/checks.h"
#include "ops/reduce/reductions.h"
#include "ops/reduce/scans.h"
#include "ops/shape/creation.h"
#include "ops/shape/views.h"

namespace tg {
namespace {

// (state, count) -> (state, key)
class NextKey final : public Constant {
 public:
  NextKey() : Constant("next_key") {}
  Specs infer(const Operands& in) const override { return Specs(2, {in[0].shape(), DType::Int64}); }
  void run(const Operands& in, const Operands& out) const override {
    kernels::take_key(out[0], in[1], out[1]);
  }
  bool can_fail(const Operands&) const override { return false; }
};
const NextKey next_key_op;

// keys (batch..., 2) -> values (batch..., shape...)
class Draw final : public Constant {
 public:
  using Kernel = std::function<void(const Tensor& keys, const Tensor& out)>;
  Draw(const char* name, Shape shape, DType dtype, Device device, Kernel kernel)
      : Constant(name),
        shape_(std::move(shape)),
        dtype_(dtype),
        device_(device),
        kernel_(std::move(kernel)) {}

  Specs infer(const Operands& in) const override {
    return {{.shape = in[0].shape().without_last(1) + shape_, .dtype = dtype_, .device = device_}};
  }
  void run(const Operands& in, const Operands& out) const override { kernel_(in[0], out[0]); }
  bool can_fail(const Operands&) const override { return false; }

 private:
  Shape shape_;
  DType dtype_;
  Device device_;
  Kernel kernel_;
};

// (rates, uniform samples, normal samples) -> counts
class Poisson final : public Constant {
 public:
  Poisson() : Constant("poisson") {}
  Specs infer(const Operands& in) const override { return {{in[0].shape(), in[0].dtype()}}; }
  void run(const Operands& in, const Operands& out) const override {
    kernels::poisson(in[0], in[1], in[2], out[0]);
  }
};
const Poisson poisson_op;

Var integers(const char* op, const Var& key, const Shape& shape, DType dtype, Device device, int64_t low,
             uint64_t range) {
  return apply<Draw>({key}, op, shape, dtype, device, [=](const Tensor& keys, const Tensor& out) {
    kernels::uniform_integers(keys, low, range, out);
  });
}

void check_inexact(const char* op, DType dtype) {
  if (!is_inexact(dtype)) fail(op, ": needs a floating or complex dtype, not ", dtype);
}

Var key_through(Observer* observer, const Var& state, const Var& count) {
  if (observer) return observer->random_key([&] { return key_through(observer->enclosing(), state, count); });
  Var key(Tensor::empty({2}, DType::Int64));
  apply_into("next_key", next_key_op, {state, count}, {state, key});
  return key;
}

Var key_within(Level* level, const Var& state, const Var& count) {
  if (!level) return key_through(thread_modes.observer, state, count);
  const Var own = level->take_keys(state, count);
  return own ? own : level->random_key(key_within(level->enclosing(), state, count));
}

// The same memory, born with the state so that no transform takes it for its own.
Var bytes_of(const Var& state) {
  Var bytes = detach(state);
  bytes.state().value = {
      Ref<Storage>::share(state.value().storage()), 0, {sizeof(RandomKey)}, {1}, DType::UInt8};
  return bytes;
}

uint64_t entropy() {
  uint64_t seed = 0;
  if (getentropy(&seed, sizeof seed) != 0) seed = std::chrono::system_clock::now().time_since_epoch().count();
  return seed;
}

}  // namespace

Generator::Generator(uint64_t seed, Device device)
    : state_(Tensor::empty({2}, DType::Int64)), device_(device) {
  this->seed(seed);
}

const Generator& Generator::global(Device device) {
  static const auto* const generators = new std::array{
      Generator(entropy(), Device::Cpu), Generator(entropy(), Device::Cuda), Generator(0, Device::Meta)};
  return (*generators)[static_cast<int>(device)];
}

Generator Generator::on(Device device, const std::optional<Generator>& given) {
  if (!given || device == Device::Meta) return global(device);
  if (given->device() != device)
    fail("generator: expected a '", device, "' device type for generator, but found '", given->device(), "'");
  return *given;
}

// The GPU counts its keys from far away, so that one seed does not give both devices the same samples.
void Generator::seed(uint64_t seed) const {
  const int64_t state[] = {static_cast<int64_t>(seed), device_ == Device::Cuda ? int64_t{1} << 62 : 0};
  write("manual_seed", state_, Var(Tensor::from<int64_t>(state, {2})));
}

uint64_t Generator::initial_seed() const { return kernels::read<int64_t>(state_.readable("initial_seed")); }

Var Generator::state() const {
  // An op, so that a replay repeats it; but a checkpoint must not expect the state to stay as it is.
  const ScopedValue unobserved(thread_modes.observer, nullptr);
  return clone(bytes_of(state_));
}

void Generator::set_state(const Var& bytes) const {
  if (bytes.dtype() != DType::UInt8 || bytes.shape() != Shape{sizeof(RandomKey)}) {
    fail("set_rng_state: expected the 16 bytes of uint8 that get_rng_state gives, not ", bytes.dtype(),
         " of shape ", bytes.shape());
  }
  write("set_rng_state", bytes_of(state_), detach(bytes));
}

Var Generator::next_key() const { return take_keys(state_, {}); }

Var take_keys(const Var& state, const Var& count) { return key_within(thread_modes.level, state, count); }

Var split_key(const Var& key, int64_t count) {
  return integers("split_key", key, {count, 2}, DType::Int64, Device::Cpu, 0, 0);
}

Var uniform(const Shape& shape, DType dtype, double low, double high, const Generator& generator) {
  check_inexact("uniform", dtype);
  const double highest = float_limits(dtype).highest;
  if (!(-highest <= low && low <= high && high <= highest))
    fail("uniform: cannot draw ", dtype, " from [", low, ", ", high, ")");
  return apply<Draw>({generator.next_key()}, "uniform", shape, dtype, generator.device(),
                     [=](const Tensor& keys, const Tensor& out) { kernels::uniform(keys, low, high, out); });
}

Var randn(const Shape& shape, DType dtype, const Generator& generator) {
  check_inexact("randn", dtype);
  return apply<Draw>({generator.next_key()}, "randn", shape, dtype, generator.device(), kernels::normal);
}

Var randint(const Shape& shape, DType dtype, int64_t low, int64_t high, const Generator& generator) {
  if (low >= high) fail("randint: the range [", low, ", ", high, ") is empty");
  const IntegerRange range = exact_range(dtype);
  if (low < range.lowest || high - 1 > range.highest)
    fail("randint: the range [", low, ", ", high, ") does not fit ", dtype);
  return integers("randint", generator.next_key(), shape, dtype, generator.device(), low,
                  static_cast<uint64_t>(high) - static_cast<uint64_t>(low));
}

Var randperm(int64_t count, DType dtype, const Generator& generator) {
  if (count < 0 || count - 1 > exact_range(dtype).highest)
    fail("randperm: cannot permute ", count, " numbers of ", dtype);
  return cast(
      argsort(integers("randperm", generator.next_key(), {count}, DType::Int64, generator.device(), 0, 0), 0,
              false),
      dtype);
}

// -log(1 - u) for u in (0, 1), so that no sample is zero or infinite.
Var exponential(const Shape& shape, DType dtype, double rate, const Generator& generator) {
  if (!is_floating(dtype) || !(rate > 0))
    fail("exponential: needs a floating dtype and a positive rate, not ", dtype, " and ", rate);
  const Var samples = log1p(-uniform(shape, DType::Float64, 0x1p-54, 1, generator)) / -rate;
  return clamp_min(cast(samples, dtype), float_limits(dtype).smallest_normal * float_limits(dtype).epsilon);
}

Var normal(const Var& mean, const Var& deviation, const Shape& shape, DType dtype,
           const Generator& generator) {
  check_inexact("normal", dtype);
  if (is_complex(deviation.dtype())) fail("normal: std must be real");
  require(ge(deviation, 0), "normal: std must not be negative or NaN");
  return cast(mul_add(randn(shape, at_least_float32(dtype), generator), detach(deviation), detach(mean)),
              dtype);
}

// In double, since float's steps of 2^-24 would make rare events far too common.
Var bernoulli(const Var& probability, const Shape& shape, DType dtype, const Generator& generator) {
  if (!broadcasts_to(probability.shape(), shape))
    fail("bernoulli: probabilities of shape ", probability.shape(), " do not fit ", shape);
  require(logical_and(ge(probability, 0), le(probability, 1)), "bernoulli: probabilities must lie in [0, 1]");
  return cast(lt(uniform(shape, DType::Float64, 0, 1, generator), probability), dtype);
}

Var multinomial(const Var& weights, int64_t count, bool has_replacement, const Generator& generator) {
  if (weights.rank() < 1 || weights.rank() > 2 || !is_floating(weights.dtype()) || weights.size(-1) == 0) {
    fail("multinomial: needs a floating vector or matrix of weights, not ", weights.dtype(), " of shape ",
         weights.shape());
  }
  if (count < 1) fail("multinomial: cannot draw ", count, " samples");
  const Var wide = cast(detach(weights), DType::Float64);
  require(logical_and(isfinite(wide), ge(wide, 0)), "multinomial: a weight is negative, infinite or NaN");
  require(ge(count_nonzero(wide, {-1}), has_replacement ? 1 : count),
          has_replacement
              ? "multinomial: all the weights of a row are zero"
              : "multinomial: a row has fewer positive weights than samples to draw without replacement");
  if (has_replacement || count == 1) {
    const Var totals = cumsum(wide / amax(wide, {-1}, true), -1);
    const Var points = uniform(wide.shape().without_last(1) + Shape{count}, DType::Float64, 0, 1, generator);
    return searchsorted(totals / narrow(totals, -1, -1, 1), points, true);
  }
  // The categories whose exponential clocks, with the weights as rates, ring first.
  return topk(log(wide) - log(exponential(wide.shape(), DType::Float64, 1, generator)), count, -1, true)
      .indices;
}

Var poisson(const Var& rates, const Generator& generator) {
  if (!is_floating(rates.dtype())) fail("poisson: needs floating rates, not ", rates.dtype());
  check_range("poisson: the rates", rates, 0, INFINITY);
  return apply(poisson_op, {rates, uniform(rates.shape(), DType::Float64, 0, 1, generator),
                            randn(rates.shape(), DType::Float64, generator)});
}

// Drawn in double, since a 16-bit or float32 uniform sample would cut off the tails.
Var cauchy(const Shape& shape, double median, double scale, const Generator& generator) {
  if (!(scale > 0)) fail("cauchy_: sigma must be positive, but is ", scale);
  return mul_add(tan(uniform(shape, DType::Float64, -0.5, 0.5, generator) * std::numbers::pi), scale, median);
}

Var geometric(const Shape& shape, double p, const Generator& generator) {
  if (!(p > 0 && p < 1)) fail("geometric_: p must lie in (0, 1), but is ", p);
  return ceil(exponential(shape, DType::Float64, -std::log1p(-p), generator));
}

Var dropout_factors(const Var& key, const Shape& shape, DType dtype, double probability, Device device) {
  return apply<Draw>({key}, "dropout", shape, dtype, device, [=](const Tensor& keys, const Tensor& out) {
    kernels::dropout(keys, probability, {}, out);
  });
}

}  // namespace tg
