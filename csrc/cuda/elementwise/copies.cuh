// Many copies in one launch, each of rows of bytes.
#pragma once

#include "cuda/common/arguments.cuh"

namespace tg::gpu {

inline constexpr int kCopyThreads = 256;
inline constexpr int64_t kBytesOfACopyBlock = 32 * kCopyThreads;

struct RowsCopy {
  const char* from;
  char* to;
  Divider row_bytes;
  int64_t bytes, from_stride, to_stride;
  unsigned first_block;
  int unit;  // 1, 2, 4 or 16 bytes, of which every address and length is a multiple
};

struct ManyCopies {
  static constexpr int kNear = 8;

  int count;
  RowsCopy near[kNear];
  const RowsCopy* table;  // in place of `near`, if it is not null
};

}  // namespace tg::gpu

#ifdef __CUDACC_RTC__
#include "cuda/common/pieces.cuh"

namespace tg::gpu {

template <class Unit>
TG_INLINE void copy_units(const RowsCopy& copy) {
  const int64_t begin = (blockIdx.x - copy.first_block) * kBytesOfACopyBlock;
  const int64_t end = smaller(begin + kBytesOfACopyBlock, copy.bytes);
  for (int64_t at = begin + threadIdx.x * sizeof(Unit); at < end; at += kCopyThreads * sizeof(Unit)) {
    int64_t row = at;
    const int64_t column = copy.row_bytes.split(row);
    *reinterpret_cast<Unit*>(copy.to + row * copy.to_stride + column) =
        *reinterpret_cast<const Unit*>(copy.from + row * copy.from_stride + column);
  }
}

inline void copy_many(const ManyCopies& a) {
  const RowsCopy copy = piece_of_block(a.table ? a.table : a.near, a.count);
  if (copy.unit == 16) return copy_units<Pack<uint32_t, 4>>(copy);
  if (copy.unit == 4) return copy_units<uint32_t>(copy);
  copy.unit == 2 ? copy_units<uint16_t>(copy) : copy_units<uint8_t>(copy);
}

}  // namespace tg::gpu
#endif
