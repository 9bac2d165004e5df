#include "cuda/compiler.h"

#include "cuda/kernel_cache.h"
#include "cuda/runtime.h"

namespace tg::kernels::cuda {
namespace {

// NVRTC comes without a standard library.
constexpr EmbeddedFile kIntegerTypes{"cstdint", R"(#pragma once
using int8_t = signed char; using int16_t = short; using int32_t = int; using int64_t = long;
using uint8_t = unsigned char; using uint16_t = unsigned short; using uint32_t = unsigned; using uint64_t = unsigned long;
)"};

// A product and a sum are rounded apart unless a kernel calls fma itself. Otherwise fusing two ops would
// change bits.
std::vector<std::string> compiler_options() {
  return {concat("--gpu-architecture=sm_", start().major, start().minor), "--std=c++20", "--fmad=false",
          "--device-as-default-execution-space", "--no-cache"};
}

std::string compile(const std::string& source, const char* name, const std::vector<std::string>& options) {
  const Nvrtc& api = nvrtc();
  std::vector<const char*> names{kIntegerTypes.name};
  std::vector<const char*> texts{kIntegerTypes.text};
  for (const EmbeddedFile& file : embedded_files()) {
    names.push_back(file.name);
    texts.push_back(file.text);
  }
  std::vector<const char*> words;
  words.reserve(options.size());
  for (const std::string& option : options) words.push_back(option.c_str());

  Handle program = nullptr;
  Status status = api.nvrtcCreateProgram(&program, source.c_str(), name, static_cast<int>(names.size()),
                                         texts.data(), names.data());
  if (status == 0) status = api.nvrtcCompileProgram(program, static_cast<int>(words.size()), words.data());
  size_t size = 0;
  (status == 0 ? api.nvrtcGetCUBINSize : api.nvrtcGetProgramLogSize)(program, &size);
  std::string output(size, '\0');
  (status == 0 ? api.nvrtcGetCUBIN : api.nvrtcGetProgramLog)(program, output.data());
  api.nvrtcDestroyProgram(&program);
  if (status != 0)
    fail("cuda: NVRTC gave error ", status, " for the kernel ", name, ":\n", output.c_str(), "\n", source);
  return output;
}

}  // namespace

Handle load_kernel(const std::string& source, const char* name) {
  const std::vector<std::string> options = compiler_options();
  // NVRTC's version is left out, since asking for it means loading NVRTC, and older code stays right.
  std::string key = concat(embedded_files_hash(), "\n", source);
  for (const std::string& option : options) key += option;

  Handle module = nullptr;
  if (const std::string cached = read_cached_kernel(key);
      cached.empty() || driver().cuModuleLoadData(&module, cached.data()) != 0) {
    const std::string code = compile(source, name, options);
    check(driver().cuModuleLoadData(&module, code.data()), "loading a kernel");
    write_cached_kernel(key, code);
  }
  Handle function = nullptr;
  check(driver().cuModuleGetFunction(&function, module, name), "loading a kernel");
  return function;
}

}  // namespace tg::kernels::cuda
