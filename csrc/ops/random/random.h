// Random tensors. Each op takes a fresh key from a generator, and is a pure function of that key.
#pragma once

#include "autograd/var.h"

namespace tg {

// A seed and a count of the keys handed out. Copies share their state.
class Generator {
 public:
  // Its samples appear on this device. Its state is on the host in any case.
  explicit Generator(uint64_t seed, Device device = Device::Cpu);
  static const Generator& global(Device device);
  // `given`, which must be for this device, or else the device's global one.
  static Generator on(Device device, const std::optional<Generator>& given);

  Device device() const { return device_; }

  void seed(uint64_t seed) const;
  uint64_t initial_seed() const;
  // 16 bytes of uint8.
  Var state() const;
  void set_state(const Var& bytes) const;

  // int64 (2,). Under vmap with randomness="different", each sample has its own.
  Var next_key() const;

 private:
  Var state_;
  Device device_;
};

// The next key of the generator that has this state, which moves on by `count`, a 0-d int64; by 1 without it.
Var take_keys(const Var& state, const Var& count);
// (2,) -> (count, 2)
Var split_key(const Var& key, int64_t count);

// In [low, high).
Var uniform(const Shape& shape, DType dtype, double low, double high, const Generator& generator);
Var randn(const Shape& shape, DType dtype, const Generator& generator);
Var randint(const Shape& shape, DType dtype, int64_t low, int64_t high, const Generator& generator);
Var randperm(int64_t count, DType dtype, const Generator& generator);
Var exponential(const Shape& shape, DType dtype, double rate, const Generator& generator);

// Samples: they have no derivative by their parameters.
Var normal(const Var& mean, const Var& deviation, const Shape& shape, DType dtype,
           const Generator& generator);
Var bernoulli(const Var& probability, const Shape& shape, DType dtype, const Generator& generator);
// Never picks a category of weight zero.
Var multinomial(const Var& weights, int64_t count, bool has_replacement, const Generator& generator);

Var poisson(const Var& rates, const Generator& generator);
// These two are float64.
Var cauchy(const Shape& shape, double median, double scale, const Generator& generator);
Var geometric(const Shape& shape, double p, const Generator& generator);

// What dropout multiplies by, given its key.
Var dropout_factors(const Var& key, const Shape& shape, DType dtype, double probability, Device device);

}  // namespace tg
