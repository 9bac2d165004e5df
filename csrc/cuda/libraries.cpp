#include "cuda/libraries.h"

#include <dlfcn.h>
#include <unistd.h>

namespace tg::kernels::cuda {
namespace {

constexpr const char* kNvrtcFile = "libnvrtc.so.13";
constexpr const char* kBlasFile = "libcublasLt.so.13";
constexpr const char* kGetTheExtra = "install tapegrad with its cuda extra: pip install '.[cuda]'";

std::string path_of(const char* file, const char* what) {
  if (!find_library_folder) return file;
  const std::string folder = find_library_folder();
  const std::string path = concat(folder, "/", file);
  if (folder.empty() || access(path.c_str(), R_OK) != 0)
    fail("cuda: ", what, " is not installed; ", kGetTheExtra);
  return path;
}

class Library {
 public:
  Library(const std::string& path, const char* what, const char* advice)
      : handle_(dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL)), what_(what), advice_(advice) {
    // NOLINTNEXTLINE(concurrency-mt-unsafe): glibc keeps the message for each thread
    if (!handle_) fail("cuda: cannot load ", what, " (", dlerror(), "); ", advice);
  }

  template <class Function>
  void find(const char* name, Function*& pointer) const {
    pointer = reinterpret_cast<Function*>(dlsym(handle_, name));
    if (!pointer) fail("cuda: ", what_, " is too old to have ", name, "; ", advice_);
  }

 private:
  void* handle_;
  const char *what_, *advice_;
};

#define TG_FIND(name, ...) library.find(#name, functions.name);

Driver open_driver() {
  const Library library("libcuda.so.1", "NVIDIA's driver",
                        "it needs a GPU with a driver of version 580 or later");
  Driver functions{};
  TG_DRIVER_FUNCTIONS(TG_FIND)
  return functions;
}

Nvrtc open_nvrtc(const std::string& path) {
  // NVRTC opens this by its bare name, which finds it in a wheel's folder only if it is loaded already.
  dlopen(concat(path.substr(0, path.rfind('/') + 1), "libnvrtc-builtins.so.13.0").c_str(),
         RTLD_NOW | RTLD_LOCAL);
  const Library library(path, "NVRTC", kGetTheExtra);
  Nvrtc functions{};
  TG_NVRTC_FUNCTIONS(TG_FIND)
  return functions;
}

Blas open_blas(const std::string& path) {
  const Library library(path, "cuBLAS", kGetTheExtra);
  Blas functions{};
  TG_BLAS_FUNCTIONS(TG_FIND)
  return functions;
}

#undef TG_FIND

struct LibraryPaths {
  std::string nvrtc, blas;
};
std::atomic<const LibraryPaths*> found_paths{nullptr};

// Not a static variable, whose lock would be held while Python is called.
const LibraryPaths& library_paths() {
  if (!found_paths)
    found_paths = new LibraryPaths{path_of(kNvrtcFile, "NVRTC"), path_of(kBlasFile, "cuBLAS")};
  return *found_paths;
}

}  // namespace

const Driver& driver() {
  static const Driver functions = open_driver();
  return functions;
}

const Nvrtc& nvrtc() {
  const LibraryPaths& paths = library_paths();
  static const Nvrtc functions = open_nvrtc(paths.nvrtc);
  return functions;
}

const Blas& blas() {
  const LibraryPaths& paths = library_paths();
  static const Blas functions = open_blas(paths.blas);
  return functions;
}

void check_libraries_exist() { library_paths(); }

void check(Status status, const char* doing) {
  if (status == 0) [[likely]]
    return;
  const char* reason = nullptr;
  driver().cuGetErrorString(status, &reason);
  throw_error(status == kOutOfMemory ? ErrorKind::OutOfMemory : ErrorKind::Runtime,
              {"CUDA error ", status, " while ", doing, ": ", reason ? reason : "unknown error"});
}

}  // namespace tg::kernels::cuda
