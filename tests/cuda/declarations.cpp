// Holds csrc/cuda/libraries.h to NVIDIA's headers. It only has to compile: `make test-cuda-headers`.
#include <cublasLt.h>
#include <cuda.h>
#include <nvrtc.h>

#include <type_traits>

#include "cuda/libraries.h"

namespace tg::kernels::cuda {
namespace {

#define CHECK_CONSTANT(ours, theirs, value) static_assert(ours == theirs, #theirs);
TG_CUDA_CONSTANTS(CHECK_CONSTANT)
static_assert(CUDA_SUCCESS == 0 && NVRTC_SUCCESS == 0 && CUBLAS_STATUS_SUCCESS == 0);
// Numbers that products/blas.cpp relies on.
static_assert(CUBLAS_OP_N == 0 && CUBLAS_OP_T == 1 && CUBLAS_STATUS_ALLOC_FAILED == 3);

#define CHECK_FIELD(Ours, field, Theirs, their_field)                     \
  static_assert(offsetof(Ours, field) == offsetof(Theirs, their_field) && \
                sizeof(Ours::field) == sizeof(Theirs::their_field))

CHECK_FIELD(LaunchConfig, grid[0], CUlaunchConfig, gridDimX);
CHECK_FIELD(LaunchConfig, grid[1], CUlaunchConfig, gridDimY);
CHECK_FIELD(LaunchConfig, grid[2], CUlaunchConfig, gridDimZ);
CHECK_FIELD(LaunchConfig, block[0], CUlaunchConfig, blockDimX);
CHECK_FIELD(LaunchConfig, block[1], CUlaunchConfig, blockDimY);
CHECK_FIELD(LaunchConfig, block[2], CUlaunchConfig, blockDimZ);
CHECK_FIELD(LaunchConfig, shared_bytes, CUlaunchConfig, sharedMemBytes);
CHECK_FIELD(LaunchConfig, stream, CUlaunchConfig, hStream);
CHECK_FIELD(LaunchConfig, attributes, CUlaunchConfig, attrs);
CHECK_FIELD(LaunchConfig, attribute_count, CUlaunchConfig, numAttrs);

CHECK_FIELD(BlasAlgorithm, algorithm, cublasLtMatmulHeuristicResult_t, algo);
CHECK_FIELD(BlasAlgorithm, workspace_bytes, cublasLtMatmulHeuristicResult_t, workspaceSize);
CHECK_FIELD(BlasAlgorithm, state, cublasLtMatmulHeuristicResult_t, state);

// Whether a value of our type can be passed as theirs. Pointers are followed, unless ours is opaque.
template <class Ours, class Theirs>
constexpr bool is_like() {
  if constexpr (std::is_void_v<Ours> || std::is_void_v<Theirs>)
    return std::is_void_v<Ours>;
  else if constexpr (std::is_pointer_v<Ours> && std::is_pointer_v<Theirs>)
    return is_like<std::remove_pointer_t<Ours>, std::remove_pointer_t<Theirs>>();
  else if constexpr (std::is_pointer_v<Ours> || std::is_pointer_v<Theirs>)
    return std::is_same_v<Theirs, CUdeviceptr>;
  else
    return sizeof(Ours) == sizeof(Theirs) &&
           std::is_floating_point_v<Ours> == std::is_floating_point_v<Theirs>;
}

template <class... Ours, class Result, class... Theirs>
constexpr bool has_parameters(Result (*)(Theirs...)) {
  static_assert(sizeof...(Ours) == sizeof...(Theirs));
  return is_like<Status, Result>() && (is_like<Ours, Theirs>() && ...);
}

static_assert(!is_like<int, size_t>() && !is_like<int*, float*>() && !is_like<int*, size_t*>() &&
              !is_like<Handle, int>());

#define TEXT(name) #name
// The headers rename a function that has a newer version, which is the one that we must ask the library for.
#define CHECK_FUNCTION(name, ...)                             \
  static_assert(has_parameters<__VA_ARGS__>(&::name), #name); \
  static_assert(std::string_view(TEXT(name)) == #name, #name " has a newer version");
TG_DRIVER_FUNCTIONS(CHECK_FUNCTION)
TG_NVRTC_FUNCTIONS(CHECK_FUNCTION)
TG_BLAS_FUNCTIONS(CHECK_FUNCTION)

}  // namespace
}  // namespace tg::kernels::cuda
