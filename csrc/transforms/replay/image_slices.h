// Keeps a chain of convolutions on the CPU in the cache.
#pragma once

#include "transforms/replay/trace.h"

namespace tg::replay {

// Where only the next convolution reads a large result, a few images at a time go through the whole chain.
void slice_image_chains(Trace& trace);

}  // namespace tg::replay
