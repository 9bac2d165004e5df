// One layer of an RNN, a GRU or an LSTM, in one direction.
#pragma once

#include <string_view>

#include "autograd/var.h"

namespace tg {

// The gates are in PyTorch's order. The biases and an LSTM's projection may be undefined.
struct RecurrentWeights {
  Var input, hidden, input_bias, hidden_bias, projection;
};

// `mode` is "RNN_TANH", "RNN_RELU", "GRU" or "LSTM". x is (steps, batch, features), and only an LSTM has a
// c0. Gives h (steps, batch, hidden), and for an LSTM the last c.
Vars recur(std::string_view mode, const Var& x, const Var& h0, const Var& c0,
           const RecurrentWeights& weights);

}  // namespace tg
