// In each step a thread takes the same hidden units, so its share of the weights stays in its cache.
#include "kernels/recurrent.h"

#include "cpu/products/panels.h"
#include "kernels/matmul.h"

namespace tg::kernels::cpu {
namespace {

template <class T>
class Steps {
 public:
  explicit Steps(const Sequence& sequence)
      : count(sequence.h.size(0)),
        batch(sequence.h.size(1)),
        hidden(sequence.h.size(2)),
        gates(gate_count(sequence.cell)),
        sequence_(sequence) {}

  // The first row of a step, from this unit on, in a tensor of states or of gates.
  T* states(const Tensor& all, int64_t step, int64_t unit) const {
    return all ? all.data<T>() + step * batch * hidden + unit : nullptr;
  }
  T* gate_rows(const Tensor& all, int64_t step, int64_t unit) const {
    return all.data<T>() + step * batch * gates * hidden + unit;
  }
  const T* before(const Tensor& first, const Tensor& all, int64_t step, int64_t unit) const {
    return step == 0 ? states(first, 0, unit) : states(all, step - 1, unit);
  }

  simd::CellStep<T> at(int64_t step, int64_t unit, int64_t units) const {
    const Sequence& s = sequence_;
    return {s.cell,
            batch,
            units,
            hidden,
            gate_rows(s.input_gates, step, unit),
            gate_rows(s.hidden_gates, step, unit),
            s.cell == Cell::Lstm ? before(s.c0, s.c, step, unit) : before(s.h0, s.h, step, unit)};
  }

  void advance(int64_t step, int64_t unit, int64_t units) const {
    layer_loops<T>().cell(at(step, unit, units), states(sequence_.h, step, unit),
                          states(sequence_.c, step, unit));
  }

  // Calls body(first unit, units) for each panel.
  void for_panels(int64_t width, FunctionRef<void(int64_t, int64_t)> body) const {
    const int64_t grain = grain_for(batch * gates * width * (hidden / 4 + 16));
    parallel_ranges(ceil_div(hidden, width), grain, [&](int64_t begin, int64_t end) {
      for (int64_t panel = begin; panel < end; ++panel)
        body(panel * width, std::min(width, hidden - panel * width));
    });
  }

  const int64_t count, batch, hidden, gates;

 private:
  const Sequence& sequence_;
};

template <class T>
void run_forward(const Sequence& s, const Tensor& biases) {
  const Steps<T> steps(s);
  const int64_t hidden = steps.hidden;
  if (steps.count == 1) {  // packing would not pay
    matmul(s.h0, s.weight.transposed(), biases, s.hidden_gates.selected(0, 0));
    return steps.for_panels(256, [&](int64_t unit, int64_t units) { steps.advance(0, unit, units); });
  }
  const T* bias = biases.data_or_null<T>();
  const Panels<T> weights(steps.gates, hidden, hidden);
  weights.pack_all(steps.gates, [&](int64_t gate) {
    return simd::Matrix<const T>{s.weight.data<T>() + gate * hidden * hidden, 1, hidden};
  });
  for (int64_t step = 0; step < steps.count; ++step) {
    steps.for_panels(weights.step(), [&](int64_t unit, int64_t units) {
      for (int64_t gate = 0; gate < steps.gates; ++gate) {
        const int64_t column = gate * hidden + unit;
        loops<T>().multiply({steps.batch,
                             units,
                             hidden,
                             {steps.before(s.h0, s.h, step, 0), hidden, 1},
                             {weights.at(gate, 0, unit), weights.width(unit), 1},
                             steps.gate_rows(s.hidden_gates, step, column),
                             steps.gates * hidden,
                             false,
                             bias ? bias + column : nullptr,
                             true});
      }
      steps.advance(step, unit, units);
    });
  }
}

// `carried` (batch, hidden) is the gradient of one step's h: its seed, plus what the next step's gates send.
template <class T>
void run_backward(const Sequence& s, const Tensor& dh, T* dstate, const Tensor& dinput_gates,
                  const Tensor& dhidden_gates, T* carried) {
  const Steps<T> steps(s);
  const int64_t hidden = steps.hidden;
  const int64_t width = steps.gates * hidden;
  const Panels<T> weights(1, width, hidden);
  weights.pack_all(1, [&](int64_t) { return simd::Matrix<const T>{s.weight.data<T>(), hidden, 1}; });
  for (int64_t step = steps.count - 1; step >= -1; --step) {
    steps.for_panels(weights.step(), [&](int64_t unit, int64_t units) {
      // h0 has no seed, but a GRU also passes it straight on.
      const T* seeds = step >= 0 ? steps.states(dh, step, unit) : nullptr;
      if (step < 0 && s.cell == Cell::Gru) seeds = dstate + unit;
      for (int64_t row = 0; seeds && row < steps.batch; ++row)
        std::copy_n(seeds + row * hidden, units, carried + row * hidden + unit);
      if (step + 1 < steps.count) {
        loops<T>().multiply({steps.batch,
                             units,
                             width,
                             {steps.gate_rows(dhidden_gates, step + 1, 0), width, 1},
                             {weights.at(0, 0, unit), weights.width(unit), 1},
                             carried + unit,
                             hidden,
                             seeds != nullptr,
                             nullptr,
                             true});
      }
      if (step < 0) return;
      layer_loops<T>().cell_backward(steps.at(step, unit, units), carried + unit, dstate + unit,
                                     steps.gate_rows(dinput_gates, step, unit),
                                     steps.gate_rows(dhidden_gates, step, unit));
    });
  }
}

}  // namespace

void recur(const Sequence& sequence, const Tensor& bias) {
  if (sequence.h.numel() == 0) return;
  with_real_type(sequence.h.dtype(), [&]<class T>(T) { run_forward<T>(sequence, bias); });
}

void recur_backward(const Sequence& sequence, const Tensor& dh, const Tensor& dstate,
                    const Tensor& dinput_gates, const Tensor& dhidden_gates, const Tensor& dh0) {
  if (sequence.h.numel() == 0) return;
  with_real_type(sequence.h.dtype(), [&]<class T>(T) {
    run_backward(sequence, dh, dstate.data<T>(), dinput_gates, dhidden_gates ? dhidden_gates : dinput_gates,
                 dh0.data<T>());
  });
}

}  // namespace tg::kernels::cpu
