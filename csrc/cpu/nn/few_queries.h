// Attention of a few queries over many keys, as in decoding from a cache, where tiles of queries are mostly
// empty.
#pragma once

#include "kernels/attention.h"

namespace tg::kernels::cpu {

// Does the work of `attention` and returns true, unless the inputs need the general kernel.
bool attend_few_queries(const Attention& attention, const AttentionInputs& in, const Tensor& out,
                        const Tensor& statistics);

}  // namespace tg::kernels::cpu
