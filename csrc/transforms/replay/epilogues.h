// Joins a convolution or a matrix product on the CPU with the norm, the sum and the activation that follow
// it.
#pragma once

#include "kernels/convolution.h"
#include "transforms/replay/trace.h"

namespace tg::replay {

// The inputs of a joined call. The first four are a convolution's own, and a matrix product's take their
// places.
enum ChainInput : uint8_t {
  kChainImage,
  kChainWeight,
  kChainBias = 3,
  kChainScale,
  kChainShift,
  kChainAddend
};

// Each such chain becomes one call, in the place of its last, that stores only the last result.
void join_epilogues(Trace& trace);
// An epilogue's scale and shift are its *coefficients*, which a batch norm makes of four parameters. This
// marks those that depend on nothing that the step writes, with all the buffers that lead to them. It may be
// empty.
std::vector<bool> coefficient_buffers(const Trace& trace);

// Null unless the call is a convolution, joined or not.
const kernels::Convolution* convolution_of(const Call& call);

// For each buffer, the numbers of the calls that use it, once for each use.
std::vector<std::vector<int>> uses_of_buffers(const Trace& trace);
// Whether no call between these two writes to the inputs.
bool can_wait(const Trace& trace, std::span<const Place> inputs, int from, int until);

}  // namespace tg::replay
