// One step of a recurrent cell, forward and backward. ops/nn/recurrent.cpp gives the formulas in simple ops.
#include "cpu/simd/layers.h"
#include "cpu/simd/math.h"

namespace tg::simd::TG_ISA {
namespace {

// One vector of units in one row. Loads and stores are masked only at the end of a row.
template <class T>
struct Units {
  const CellStep<T>& step;
  int64_t state_offset, gate_offset, count;

  TG_INLINE Vec<T> read(const T* from) const {
    return count == kLanes<T> ? load(from) : load_first(from, count);
  }
  TG_INLINE void write(T* to, Vec<T> x) const {
    count == kLanes<T> ? store(to, x) : store_first(to, x, count);
  }
  TG_INLINE Vec<T> state(const T* states) const { return read(states + state_offset); }
  TG_INLINE void set_state(T* states, Vec<T> x) const { write(states + state_offset, x); }
  TG_INLINE Vec<T> gate(const T* gates, int i) const { return read(gates + gate_offset + i * step.hidden); }
  TG_INLINE void set_gate(T* gates, int i, Vec<T> x) const {
    write(gates + gate_offset + i * step.hidden, x);
  }
  TG_INLINE Vec<T> summed(int i) const { return gate(step.input_gates, i) + gate(step.hidden_gates, i); }
};

template <class T, class Body>
TG_INLINE void for_units(const CellStep<T>& step, int64_t gates, Body body) {
  for (int64_t r = 0; r < step.rows; ++r) {
    for (int64_t u = 0; u < step.units; u += kLanes<T>) {
      body(Units<T>{step, r * step.hidden + u, r * gates * step.hidden + u,
                    smaller(kLanes<T>, step.units - u)});
    }
  }
}

template <class T>
struct GruGates {
  using V = Vec<T>;
  Logistic<V> reset, update;
  V hidden_part, candidate;

  TG_INLINE explicit GruGates(const Units<T>& at)
      : reset(at.summed(0)),
        update(at.summed(1)),
        hidden_part(at.gate(at.step.hidden_gates, 2)),
        candidate(tanh(at.gate(at.step.input_gates, 2) + reset.value * hidden_part)) {}
};

template <class T>
struct LstmGates {
  using V = Vec<T>;
  Logistic<V> input, forget, output;
  V candidate, before, after, squashed;

  TG_INLINE explicit LstmGates(const Units<T>& at)
      : input(at.summed(0)),
        forget(at.summed(1)),
        output(at.summed(3)),
        candidate(tanh(at.summed(2))),
        before(at.state(at.step.state)),
        after(forget.value * before + input.value * candidate),
        squashed(tanh(after)) {}
};

template <class T>
void cell(const CellStep<T>& step, T* h, T* c) {
  if (step.cell == Cell::Lstm) {
    for_units(step, 4, [&](const Units<T>& at) TG_LAMBDA_INLINE {
      const LstmGates<T> gates(at);
      at.set_state(c, gates.after);
      at.set_state(h, gates.output.value * gates.squashed);
    });
  } else if (step.cell == Cell::Gru) {
    for_units(step, 3, [&](const Units<T>& at) TG_LAMBDA_INLINE {
      const GruGates<T> gates(at);
      at.set_state(h, gates.update.complement * gates.candidate + gates.update.value * at.state(step.state));
    });
  } else {
    for_units(step, 1, [&](const Units<T>& at) TG_LAMBDA_INLINE {
      at.set_state(h, step.cell == Cell::Tanh ? tanh(at.summed(0)) : at_least(at.summed(0), Vec<T>{}));
    });
  }
}

template <class T>
void cell_backward(const CellStep<T>& step, const T* dh, T* dstate, T* dinput_gates, T* dhidden_gates) {
  using V = Vec<T>;
  const auto slope = [](const Logistic<V>& gate) TG_LAMBDA_INLINE { return gate.value * gate.complement; };
  if (step.cell == Cell::Lstm) {
    for_units(step, 4, [&](const Units<T>& at) TG_LAMBDA_INLINE {
      const LstmGates<T> gates(at);
      const V seed = at.state(dh);
      const V dc = at.state(dstate) + seed * gates.output.value * (1 - gates.squashed * gates.squashed);
      at.set_gate(dinput_gates, 0, dc * gates.candidate * slope(gates.input));
      at.set_gate(dinput_gates, 1, dc * gates.before * slope(gates.forget));
      at.set_gate(dinput_gates, 2, dc * gates.input.value * (1 - gates.candidate * gates.candidate));
      at.set_gate(dinput_gates, 3, seed * gates.squashed * slope(gates.output));
      at.set_state(dstate, dc * gates.forget.value);
    });
  } else if (step.cell == Cell::Gru) {
    for_units(step, 3, [&](const Units<T>& at) TG_LAMBDA_INLINE {
      const GruGates<T> gates(at);
      const V seed = at.state(dh) + at.state(dstate);
      const V dcandidate = seed * gates.update.complement * (1 - gates.candidate * gates.candidate);
      const V dreset = dcandidate * gates.hidden_part * slope(gates.reset);
      const V dupdate = seed * (at.state(step.state) - gates.candidate) * slope(gates.update);
      at.set_gate(dinput_gates, 0, dreset);
      at.set_gate(dinput_gates, 1, dupdate);
      at.set_gate(dinput_gates, 2, dcandidate);
      at.set_gate(dhidden_gates, 0, dreset);
      at.set_gate(dhidden_gates, 1, dupdate);
      at.set_gate(dhidden_gates, 2, dcandidate * gates.reset.value);
      at.set_state(dstate, seed * gates.update.value);
    });
  } else {
    for_units(step, 1, [&](const Units<T>& at) TG_LAMBDA_INLINE {
      if (step.cell == Cell::Relu)
        return at.set_gate(dinput_gates, 0, at.summed(0) <= 0 ? V{} : at.state(dh));
      const V h = tanh(at.summed(0));
      at.set_gate(dinput_gates, 0, at.state(dh) * (1 - h * h));
    });
  }
}

}  // namespace

template <class T>
void install_cells(LayerLoops<T>& loops) {
  loops.cell = cell<T>;
  loops.cell_backward = cell_backward<T>;
}
template void install_cells(LayerLoops<float>&);
template void install_cells(LayerLoops<double>&);

}  // namespace tg::simd::TG_ISA
