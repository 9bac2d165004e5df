// The kinds of recurrent cell, in a file that vector loops and GPU kernels can include too.
#pragma once

#include <cstdint>

namespace tg {

enum class Cell : uint8_t { Tanh, Relu, Gru, Lstm };

}  // namespace tg
