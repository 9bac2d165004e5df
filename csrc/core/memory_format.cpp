#include "core/memory_format.h"

namespace tg {
namespace {

// The only rank that a format applies to, if there is one.
std::optional<int> rank_for(MemoryFormat format) {
  if (format == MemoryFormat::ChannelsLast) return 4;
  return format == MemoryFormat::ChannelsLast3d ? std::optional(5) : std::nullopt;
}

}  // namespace

const char* format_name(MemoryFormat format) {
  static constexpr const char* kNames[kMemoryFormatCount] = {"preserve_format", "contiguous_format",
                                                             "channels_last", "channels_last_3d"};
  return kNames[static_cast<int>(format)];
}

Strides strides_for(MemoryFormat format, const Shape& shape) {
  const int rank = rank_for(format).value_or(0);
  if (rank == 0) return contiguous_strides(shape);
  if (shape.size() != rank)
    fail(format_name(format), " needs ", rank, " dimensions, but the shape is ", shape);
  return channels_last_strides(shape);
}

Strides channels_last_strides(const Shape& shape) {
  Strides strides = contiguous_strides(shape.first(1) + shape.last(shape.size() - 2) + Shape{shape[1]});
  strides.pop_back();
  strides.insert(1, 1);
  return strides;
}

bool lies_in(const Tensor& tensor, MemoryFormat format) {
  return rank_for(format).value_or(tensor.rank()) == tensor.rank() &&
         tensor.has_strides(strides_for(format, tensor.shape()));
}

}  // namespace tg
