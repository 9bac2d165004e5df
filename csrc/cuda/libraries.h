// What we call of NVIDIA's driver, NVRTC and cuBLASLt. They are opened when first needed, so the build needs
// none of their headers; tests/cuda/declarations.cpp holds these declarations to the real ones.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "kernels/kernel.h"

namespace tg::kernels::cuda {

// Every opaque object of those libraries, and every result code. Zero is success.
using Handle = void*;
using Status = int;

// The constants have NVIDIA's values, and their names in our spelling.
// clang-format off
#define TG_CUDA_CONSTANTS(X) \
  X(kOutOfMemory, CUDA_ERROR_OUT_OF_MEMORY, 2) \
  X(kNotReady, CUDA_ERROR_NOT_READY, 600) \
  X(kMultiprocessorCount, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 16) \
  X(kCapabilityMajor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 75) \
  X(kCapabilityMinor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 76) \
  X(kMostSharedMemory, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, 97) \
  X(kMostDynamicSharedMemory, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 8) \
  X(kMappedHostMemory, CU_MEMHOSTALLOC_DEVICEMAP, 2) \
  X(kNonBlockingStream, CU_STREAM_NON_BLOCKING, 1) \
  X(kRelaxedCapture, CU_STREAM_CAPTURE_MODE_RELAXED, 2) \
  X(kUntimedEvent, CU_EVENT_DISABLE_TIMING, 2) \
  X(kBlasNotSupported, CUBLAS_STATUS_NOT_SUPPORTED, 15) \
  X(kBlasFloat32, CUDA_R_32F, 0) \
  X(kBlasFloat64, CUDA_R_64F, 1) \
  X(kBlasFloat16, CUDA_R_16F, 2) \
  X(kBlasComplex64, CUDA_C_32F, 4) \
  X(kBlasComplex128, CUDA_C_64F, 5) \
  X(kBlasBFloat16, CUDA_R_16BF, 14) \
  X(kComputeFloat32, CUBLAS_COMPUTE_32F, 68) \
  X(kComputeFloat64, CUBLAS_COMPUTE_64F, 70) \
  X(kComputeTf32, CUBLAS_COMPUTE_32F_FAST_TF32, 77) \
  X(kTransposesA, CUBLASLT_MATMUL_DESC_TRANSA, 3) \
  X(kTransposesB, CUBLASLT_MATMUL_DESC_TRANSB, 4) \
  X(kEpilogue, CUBLASLT_MATMUL_DESC_EPILOGUE, 7) \
  X(kBiasPointer, CUBLASLT_MATMUL_DESC_BIAS_POINTER, 8) \
  X(kBiasEpilogue, CUBLASLT_EPILOGUE_BIAS, 4) \
  X(kBatchCount, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, 5) \
  X(kBatchStride, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, 6) \
  X(kMostWorkspace, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, 1) \
  X(kReductionSchemes, CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, 3) \
  X(kAlignmentOfA, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, 5) \
  X(kAlignmentOfB, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, 6) \
  X(kAlignmentOfC, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, 7) \
  X(kAlignmentOfD, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, 8) \
  X(kReducesInComputeType, CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE, 2)
// clang-format on
#define TG_CONSTANT(ours, theirs, value) inline constexpr int ours = value;
TG_CUDA_CONSTANTS(TG_CONSTANT)
#undef TG_CONSTANT

// CUlaunchConfig
struct LaunchConfig {
  unsigned grid[3], block[3], shared_bytes;
  Handle stream;
  void* attributes;
  unsigned attribute_count;
};
// cublasLtMatmulHeuristicResult_t
struct BlasAlgorithm {
  uint64_t algorithm[8];
  size_t workspace_bytes;
  Status state;
  float waves;
  int reserved[4];
};

// clang-format off
#define TG_DRIVER_FUNCTIONS(X) \
  X(cuInit, unsigned) \
  X(cuDriverGetVersion, int*) \
  X(cuGetErrorString, Status, const char**) \
  X(cuDeviceGetCount, int*) \
  X(cuDeviceGet, int*, int) \
  X(cuDeviceGetName, char*, int, int) \
  X(cuDeviceGetAttribute, int*, int, int) \
  X(cuDeviceTotalMem_v2, size_t*, int) \
  X(cuDevicePrimaryCtxRetain, Handle*, int) \
  X(cuCtxSetCurrent, Handle) \
  X(cuMemAlloc_v2, std::byte**, size_t) \
  X(cuMemFree_v2, void*) \
  X(cuMemGetInfo_v2, size_t*, size_t*) \
  X(cuMemHostAlloc, void**, size_t, unsigned) \
  X(cuMemFreeHost, void*) \
  X(cuMemHostGetFlags, unsigned*, void*) \
  X(cuMemcpyHtoDAsync_v2, void*, const void*, size_t, Handle) \
  X(cuMemcpyDtoHAsync_v2, void*, const void*, size_t, Handle) \
  X(cuStreamCreate, Handle*, unsigned) \
  X(cuStreamSynchronize, Handle) \
  X(cuStreamWaitEvent, Handle, Handle, unsigned) \
  X(cuEventCreate, Handle*, unsigned) \
  X(cuEventRecord, Handle, Handle) \
  X(cuEventQuery, Handle) \
  X(cuEventSynchronize, Handle) \
  X(cuEventElapsedTime_v2, float*, Handle, Handle) \
  X(cuEventDestroy_v2, Handle) \
  X(cuModuleLoadData, Handle*, const void*) \
  X(cuModuleGetFunction, Handle*, Handle, const char*) \
  X(cuFuncSetAttribute, Handle, int, int) \
  X(cuLaunchKernelEx, const LaunchConfig*, Handle, void**, void**) \
  X(cuStreamBeginCapture_v2, Handle, int) \
  X(cuStreamEndCapture, Handle, Handle*) \
  X(cuGraphInstantiateWithFlags, Handle*, Handle, unsigned long long) \
  X(cuGraphLaunch, Handle, Handle) \
  X(cuGraphDestroy, Handle) \
  X(cuGraphExecDestroy, Handle)

#define TG_NVRTC_FUNCTIONS(X) \
  X(nvrtcCreateProgram, Handle*, const char*, const char*, int, const char* const*, const char* const*) \
  X(nvrtcCompileProgram, Handle, int, const char* const*) \
  X(nvrtcGetProgramLogSize, Handle, size_t*) \
  X(nvrtcGetProgramLog, Handle, char*) \
  X(nvrtcGetCUBINSize, Handle, size_t*) \
  X(nvrtcGetCUBIN, Handle, char*) \
  X(nvrtcDestroyProgram, Handle*)

#define TG_BLAS_FUNCTIONS(X) \
  X(cublasLtCreate, Handle*) \
  X(cublasLtMatmulDescCreate, Handle*, int, int) \
  X(cublasLtMatmulDescSetAttribute, Handle, int, const void*, size_t) \
  X(cublasLtMatmulDescDestroy, Handle) \
  X(cublasLtMatrixLayoutCreate, Handle*, int, uint64_t, uint64_t, int64_t) \
  X(cublasLtMatrixLayoutSetAttribute, Handle, int, const void*, size_t) \
  X(cublasLtMatrixLayoutDestroy, Handle) \
  X(cublasLtMatmulPreferenceCreate, Handle*) \
  X(cublasLtMatmulPreferenceSetAttribute, Handle, int, const void*, size_t) \
  X(cublasLtMatmulPreferenceDestroy, Handle) \
  X(cublasLtMatmulAlgoGetHeuristic, Handle, Handle, Handle, Handle, Handle, Handle, Handle, int, BlasAlgorithm*, int*) \
  X(cublasLtMatmul, Handle, Handle, const void*, const void*, Handle, const void*, Handle, const void*, const void*, \
    Handle, void*, Handle, const void*, void*, size_t, Handle)
// clang-format on

#define TG_POINTER(name, ...) Status (*name)(__VA_ARGS__);
struct Driver {
  TG_DRIVER_FUNCTIONS(TG_POINTER)
};
struct Nvrtc {
  TG_NVRTC_FUNCTIONS(TG_POINTER)
};
struct Blas {
  TG_BLAS_FUNCTIONS(TG_POINTER)
};
#undef TG_POINTER

// Each throws an error that names the missing piece.
const Driver& driver();
const Nvrtc& nvrtc();
const Blas& blas();
// The same error, without the time that it takes to load NVRTC and cuBLASLt.
void check_libraries_exist();

// The folder that holds NVRTC and cuBLASLt, or "" if there is none. Python sets it to search its packages.
// While it is null, the system's loader looks for them.
inline std::string (*find_library_folder)() = nullptr;

// Throws for any result of the driver but success.
void check(Status status, const char* doing);

}  // namespace tg::kernels::cuda
