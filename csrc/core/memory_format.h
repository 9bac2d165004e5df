// The orders in which a tensor's elements may be asked to lie in memory.
#pragma once

#include "core/tensor.h"

namespace tg {

enum class MemoryFormat : uint8_t {
  Preserve,        // whichever order the source has
  Contiguous,      // row-major
  ChannelsLast,    // (batch, channels, height, width), with the channels as neighbours
  ChannelsLast3d,  // the same with a depth
};
inline constexpr int kMemoryFormatCount = 4;

// PyTorch's.
const char* format_name(MemoryFormat format);

// Preserve counts as Contiguous here. Throws if the format is for another rank.
Strides strides_for(MemoryFormat format, const Shape& shape);
bool lies_in(const Tensor& tensor, MemoryFormat format);

// These two take images (batch, channels, spatial...) of any rank from 3 on.
Strides channels_last_strides(const Shape& shape);
// Whether a pixel's channels are neighbours, and a channel's pixels are not. There may be gaps.
inline bool has_channels_last(const Tensor& x) {
  return !x.is_contiguous() && x.rank() > 2 && x.size(1) > 1 && x.stride(1) == 1;
}

}  // namespace tg
