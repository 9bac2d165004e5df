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
    __VA_ARGS__(arguments);                                                                  \
  }

namespace tg::gpu {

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

// from[i] in global memory if it is wanted, and otherwise zero. The compiler would branch around each load.
template <class T, class Index>
TG_INLINE T load_if(bool is_wanted, const T* from, Index i) {
  if constexpr (sizeof(Index) == 8) {
    from += i;
    i = 0;
  }
#define TG_LOAD_IF(Bits, type, constraint)                                                                  \
  if constexpr (sizeof(T) == sizeof(Bits)) {                                                                \
    Bits bits;                                                                                              \
    asm volatile("{ .reg .pred p; .reg .b64 a; setp.ne.b32 p, %1, 0; mad.wide.s32 a, %3, %4, %2; mov." type \
                 " %0, 0; @p ld.global." type " %0, [a]; }"                                                 \
                 : "=" constraint(bits)                                                                     \
                 : "r"(int{is_wanted}), "l"(from), "r"(static_cast<int>(i)), "n"(sizeof(T)));               \
    memcpy(&value, &bits, sizeof value);                                                                    \
  }
  T value;
  TG_LOAD_IF(uint16_t, "b16", "h")
  TG_LOAD_IF(uint32_t, "b32", "r")
  TG_LOAD_IF(uint64_t, "b64", "l")
#undef TG_LOAD_IF
  return value;
}

// Writes two or four words to global memory with one instruction.
TG_INLINE void store_words(void* to, const uint32_t (&words)[2]) {
  asm volatile("st.global.v2.b32 [%0], {%1, %2};" ::"l"(to), "r"(words[0]), "r"(words[1]) : "memory");
}
TG_INLINE void store_words(void* to, const uint32_t (&words)[4]) {
  asm volatile("st.global.v4.b32 [%0], {%1, %2, %3, %4};" ::"l"(to), "r"(words[0]), "r"(words[1]),
               "r"(words[2]), "r"(words[3])
               : "memory");
}

// The tensor cores, from compute capability 8.0 on.

TG_INLINE uint32_t round_to_tf32(float x) {
  uint32_t bits;
  asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(bits) : "f"(x));
  return bits;
}

// A whole warp adds a (16, 8 words) times b (8 words, 8) to sums (16, 8). A word is one TF32 number, or two
// of 16 bits. With g = lane / 4 and t = lane % 4, a lane holds
//   a at (g, t), (g + 8, t), (g, t + 4), (g + 8, t + 4);  b at (t, g), (t + 4, g);
//   sums at (g, 2 t), (g, 2 t + 1), (g + 8, 2 t), (g + 8, 2 t + 1).
#define TG_MMA(name, shape, type)                                                       \
  TG_INLINE void name(float* sums, const uint32_t* a, const uint32_t* b) {              \
    asm volatile("mma.sync.aligned." shape ".row.col.f32." type "." type                \
                 ".f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
                 : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])           \
                 : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));   \
  }
TG_MMA(mma_tf32, "m16n8k8", "tf32")
TG_MMA(mma_float16, "m16n8k16", "f16")
TG_MMA(mma_bfloat16, "m16n8k16", "bf16")
#undef TG_MMA

// 2^x to within two units of the last place, and zero where that would be denormal.
TG_INLINE float quick_exp2(float x) {
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}

// The rest needs compute capability 8.0 too.

TG_INLINE uint32_t shared_address(const void* pointer) {
  return static_cast<uint32_t>(__cvta_generic_to_shared(pointer));
}

// Starts copying 16 bytes from global memory to shared memory, or filling them with zeros without reading.
TG_INLINE void start_copy(void* to, const void* from, bool is_present) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(shared_address(to)), "l"(from),
               "r"(is_present ? 16 : 0)
               : "memory");
}
// For all that this thread has started.
TG_INLINE void wait_for_copies() { asm volatile("cp.async.wait_all;" ::: "memory"); }

// Two floats, rounded to bfloat16 or float16, in one word.
template <bool IsBFloat16>
TG_INLINE uint32_t pair_of_halves(float low, float high) {
  uint32_t word;
  if constexpr (IsBFloat16)
    asm volatile("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(high), "f"(low));
  else
    asm volatile("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(high), "f"(low));
  return word;
}

// All 32 lanes must call the functions below. The comments speak of lane 4 g + t.

// Loads four matrices of 8 rows of 16 bytes from shared memory. Lane 8 i + r points at row r of matrix i, and
// words[i] becomes word t of its row g.
TG_INLINE void load_matrices(uint32_t (&words)[4], const void* row) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
               : "r"(shared_address(row))
               : "memory");
}
// The same for 16-bit elements, where words[i] becomes element g of rows 2 t and 2 t + 1.
TG_INLINE void load_transposed_matrices(uint32_t (&words)[4], const void* row) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
               : "r"(shared_address(row))
               : "memory");
}

}  // namespace tg::gpu
