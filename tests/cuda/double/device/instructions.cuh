// csrc/cuda/common/instructions.cuh in plain C++. Every function there needs one here.
#pragma once

#include <cstdint>

#define TG_INLINE inline
#define TG_UNROLL
#define TG_NO_UNROLL

extern "C" __attribute__((visibility("hidden"))) char __bss_start[], _end[], __ehdr_start[];

#define TG_ENTRY(name, threads, ...)                                                                         \
  using EntryArguments = decltype(tg::gpu::argument_of(&__VA_ARGS__));                                       \
  extern "C" __attribute__((visibility("default")))                                                          \
  const KernelEntry name{[](const void* bytes) { __VA_ARGS__(*static_cast<const EntryArguments*>(bytes)); }, \
                         sizeof(EntryArguments),                                                             \
                         threads,                                                                            \
                         __bss_start,                                                                        \
                         _end,                                                                               \
                         __ehdr_start};

namespace tg::gpu {

template <class T>
TG_INLINE T* dynamic_shared() {
  return static_cast<T*>(double_dynamic_shared());
}

TG_INLINE float float16_to_float(uint16_t bits) { return __builtin_bit_cast(_Float16, bits); }

TG_INLINE uint16_t float_to_float16(float x) {
  return x != x ? 0x7fff : __builtin_bit_cast(uint16_t, static_cast<_Float16>(x));
}

TG_INLINE uint16_t float_to_bfloat16(float x) {
  const uint32_t bits = __float_as_uint(x);
  return x != x ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

}  // namespace tg::gpu
