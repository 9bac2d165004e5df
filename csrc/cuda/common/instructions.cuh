// All that kernels spell in PTX. The tests' double of the driver has its own version of this file, and of no
// other.
#pragma once

#include <cstdint>

#define TG_INLINE __forceinline__
#define TG_UNROLL _Pragma("unroll")
#define TG_NO_UNROLL _Pragma("unroll 1")

// The __global__ function `name`, which passes its one argument to the function that follows.
#define TG_ENTRY(name, threads, ...)                                                         \
  extern "C" __global__ void __launch_bounds__(threads)                                      \
      name(const __grid_constant__ decltype(tg::gpu::argument_of(&__VA_ARGS__)) arguments) { \
    tg::gpu::wait_for_earlier_kernels();                                                     \
    __VA_ARGS__(arguments);                                                                  \
  }

namespace tg::gpu {

// A kernel may be placed on the GPU before the one ahead of it has ended. It waits here until that has, and
// then lets the next one be placed.
TG_INLINE void wait_for_earlier_kernels() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;\n griddepcontrol.launch_dependents;" ::: "memory");
#endif
}

// The block's Grid::shared_bytes.
template <class T>
TG_INLINE T* dynamic_shared() {
  extern __shared__ __align__(16) unsigned char dynamic_shared_bytes[];
  return reinterpret_cast<T*>(dynamic_shared_bytes);
}

TG_INLINE float float16_to_float(uint16_t bits) {
  float x;
  asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(bits));
  return x;
}

TG_INLINE uint16_t float_to_float16(float x) {
  uint16_t bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(x));
  return bits;
}

TG_INLINE uint16_t float_to_bfloat16(float x) {
#if __CUDA_ARCH__ >= 800
  uint16_t bits;
  asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(bits) : "f"(x));
  return bits;
#else
  const uint32_t bits = __float_as_uint(x);
  return x != x ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
#endif
}

}  // namespace tg::gpu
