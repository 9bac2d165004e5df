// One hidden unit of a recurrent cell at one step, forward and backward. ops/nn/recurrent.cpp gives the
// formulas.
#pragma once

#include "cuda/common/arguments.cuh"
#include "kernels/formulas/cell.h"

namespace tg::gpu {

// The tensors of kernels::Sequence, and their gradients.
struct Recurrence {
  int64_t steps, batch, hidden;
  const void* input_gates;
  const void* h0;
  const void* c0;
  const void* weight;  // transposed for the backward pass
  const void* bias;
  void* h;
  void* c;
  void* hidden_gates;
  const void* dh;
  void* dstate;
  void* dinput_gates;
  void* dhidden_gates;
  void* dh0;
  // The steps of this launch. Backward takes them in reverse, and its step -1 gives h0's gradient.
  int64_t first_step, end_step;
};

}  // namespace tg::gpu

#ifdef __CUDACC_RTC__
#include "cuda/elementwise/formulas.cuh"

namespace tg::gpu {

// It loads all that it needs when it is made, so that those loads overlap the product with the weight.
template <class T, Cell Kind, bool IsBackward>
class HiddenUnit {
 public:
  static constexpr int kGates = Kind == Cell::Lstm ? 4 : (Kind == Cell::Gru ? 3 : 1);

  TG_INLINE HiddenUnit(const Recurrence& a, int64_t step, int64_t row, int64_t unit, bool is_there)
      : a_(a),
        step_(step),
        own_(row * a.hidden + unit),
        state_(step * a.batch * a.hidden + own_),
        gate_((state_ - unit) * kGates + unit) {
    if (!is_there) return;
    if (IsBackward && kGates > 1) dstate_ = read(a.dstate, own_);
    if (step < 0) return;
    TG_UNROLL for (int i = 0; i < kGates; ++i) {
      input_[i] = read(a.input_gates, gate_ + i * a.hidden);
      if (IsBackward) hidden_[i] = read(a.hidden_gates, gate_ + i * a.hidden);
      if (!IsBackward && a.bias) hidden_[i] = read(a.bias, unit + i * a.hidden);
    }
    constexpr bool kIsLstm = Kind == Cell::Lstm;
    if (kGates > 1)
      before_ = step == 0 ? read(kIsLstm ? a.c0 : a.h0, own_)
                          : read(kIsLstm ? a.c : a.h, state_ - a.batch * a.hidden);
    if (IsBackward) dh_ = read(a.dh, state_);
  }

  // What cuBLAS left for `finish`.
  TG_INLINE auto stored_products() const {
    Array<T, IsBackward ? 1 : kGates> products{};
    if constexpr (IsBackward) {
      if (step_ + 1 < a_.steps) products[0] = read(a_.dh0, own_);
    } else {
      TG_UNROLL for (int i = 0; i < kGates; ++i) products[i] = read(a_.hidden_gates, gate_ + i * a_.hidden);
    }
    return products;
  }

  // Forward, the products are the h before times each gate's row of the weight. Backward, the one product is
  // what the next step's gates send to this h.
  TG_INLINE void finish(const T* products) {
    if constexpr (IsBackward) {
      if (step_ >= 0) return pull_back(dh_ + products[0]);
      write(a_.dh0, own_, Kind == Cell::Gru ? dstate_ + products[0] : products[0]);
    } else {
      TG_UNROLL for (int i = 0; i < kGates; ++i) hidden_[i] += products[i];
      write_gates(a_.hidden_gates, hidden_);
      advance();
    }
  }

 private:
  using Gate = math::Logistic<T>;
  struct Gru {
    Gate reset, update;
    T candidate;
  };
  struct Lstm {
    Gate input, forget, output;
    T candidate, after, squashed;
  };

  TG_INLINE static T slope(const Gate& gate) { return gate.value * gate.complement; }
  TG_INLINE static T read(const void* data, int64_t i) { return static_cast<const T*>(data)[i]; }
  TG_INLINE static void write(void* data, int64_t i, T value) { static_cast<T*>(data)[i] = value; }
  TG_INLINE void write_gates(void* data, const T (&gates)[kGates]) const {
    TG_UNROLL for (int i = 0; i < kGates; ++i) write(data, gate_ + i * a_.hidden, gates[i]);
  }
  TG_INLINE T summed(int i) const { return input_[i] + hidden_[i]; }

  TG_INLINE Gru gru() const {
    const Gate reset(summed(0));
    return {reset, Gate(summed(1)), tanh(input_[2] + reset.value * hidden_[2])};
  }
  TG_INLINE Lstm lstm() const {
    const Gate input(summed(0)), forget(summed(1));
    const T candidate = tanh(summed(2));
    const T after = forget.value * before_ + input.value * candidate;
    return {input, forget, Gate(summed(3)), candidate, after, tanh(after)};
  }

  TG_INLINE void advance() const {
    if constexpr (Kind == Cell::Lstm) {
      const Lstm cell = lstm();
      write(a_.c, state_, cell.after);
      write(a_.h, state_, cell.output.value * cell.squashed);
    } else if constexpr (Kind == Cell::Gru) {
      const Gru cell = gru();
      write(a_.h, state_, cell.update.complement * cell.candidate + cell.update.value * before_);
    } else {
      write(a_.h, state_, Kind == Cell::Tanh ? tanh(summed(0)) : Largest{}(T{0}, summed(0)));
    }
  }

  TG_INLINE void pull_back(T seed) const {
    if constexpr (Kind == Cell::Lstm) {
      const Lstm cell = lstm();
      const T dc = dstate_ + seed * cell.output.value * (1 - cell.squashed * cell.squashed);
      write_gates(a_.dinput_gates,
                  {dc * cell.candidate * slope(cell.input), dc * before_ * slope(cell.forget),
                   dc * cell.input.value * (1 - cell.candidate * cell.candidate),
                   seed * cell.squashed * slope(cell.output)});
      write(a_.dstate, own_, dc * cell.forget.value);
    } else if constexpr (Kind == Cell::Gru) {
      const Gru cell = gru();
      seed += dstate_;
      const T dcandidate = seed * cell.update.complement * (1 - cell.candidate * cell.candidate);
      const T dreset = dcandidate * hidden_[2] * slope(cell.reset);
      const T dupdate = seed * (before_ - cell.candidate) * slope(cell.update);
      write_gates(a_.dinput_gates, {dreset, dupdate, dcandidate});
      write_gates(a_.dhidden_gates, {dreset, dupdate, dcandidate * cell.reset.value});
      write(a_.dstate, own_, seed * cell.update.value);
    } else if constexpr (Kind == Cell::Tanh) {
      const T h = tanh(summed(0));
      write(a_.dinput_gates, gate_, seed * (1 - h * h));
    } else {
      write(a_.dinput_gates, gate_, summed(0) <= 0 ? 0 : seed);
    }
  }

  const Recurrence& a_;
  int64_t step_;
  int64_t own_, state_, gate_;  // its place in one step's states, in all states, and in all gates
  T input_[kGates]{}, hidden_[kGates]{};
  T before_{};  // h for a GRU, and c for an LSTM
  T dh_{}, dstate_{};
};

}  // namespace tg::gpu
#endif
