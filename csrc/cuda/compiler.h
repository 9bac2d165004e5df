// Turns the text of a kernel into code on the GPU, through NVRTC and a cache on disk.
#pragma once

#include <span>

#include "cuda/libraries.h"

namespace tg::kernels::cuda {

// A file that kernels can include. The build makes the list, and a hash of them all.
struct EmbeddedFile {
  const char *name, *text;
};
std::span<const EmbeddedFile> embedded_files();
const char* embedded_files_hash();

// The function `name` of this source, loaded for good.
Handle load_kernel(const std::string& source, const char* name);

}  // namespace tg::kernels::cuda
