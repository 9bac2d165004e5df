// Compiled kernels on disk, in $TAPEGRAD_KERNEL_CACHE, or else in tapegrad/kernels under the user's cache
// folder.
//
// They are code that the GPU runs, so a folder or a file that another user could have written is not used.
// Nothing here fails: without a cache, kernels are compiled again.
#pragma once

#include <string>

namespace tg::kernels::cuda {

// Empty if there is no such file, or if it is damaged.
std::string read_cached_kernel(const std::string& key);
void write_cached_kernel(const std::string& key, const std::string& code);

}  // namespace tg::kernels::cuda
