// A recurrent cell run over a whole sequence, with its weights packed once.
#pragma once

#include "kernels/formulas/cell.h"
#include "kernels/kernel.h"

namespace tg::kernels {

constexpr int64_t gate_count(Cell cell) {
  if (cell == Cell::Lstm) return 4;
  return cell == Cell::Gru ? 3 : 1;
}

// All are contiguous, in float32 or float64. Only an LSTM has the c's.
struct Sequence {
  Cell cell;
  const Tensor& input_gates;  // (steps, batch, gates hidden)
  const Tensor& h0;           // (batch, hidden)
  const Tensor& c0;           // (batch, hidden)
  const Tensor& weight;       // (gates hidden, hidden)
  const Tensor& h;            // (steps, batch, hidden)
  const Tensor& c;            // (steps, batch, hidden)
  // (steps, batch, gates hidden): h of the step before, times weight^T, plus the bias
  const Tensor& hidden_gates;
};
inline Device device_of(const Sequence& sequence) { return sequence.h.device(); }

// Fills h, c and hidden_gates. The bias may be undefined.
TG_KERNEL(void, recur, const Sequence& sequence, const Tensor& bias);

// `dstate` (batch, hidden) holds the last c's gradient, or zeros, and ends as c0's. Only a GRU has
// `dhidden_gates` of its own.
TG_KERNEL(void, recur_backward, const Sequence& sequence, const Tensor& dh, const Tensor& dstate,
          const Tensor& dinput_gates, const Tensor& dhidden_gates, const Tensor& dh0);

}  // namespace tg::kernels
