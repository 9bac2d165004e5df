#include "cuda/kernel_cache.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>

#include "core/error.h"

namespace tg::kernels::cuda {
namespace {

constexpr off_t kLargestCachedFile = 64 << 20;

// FNV-1a
std::string digest_of(std::string_view bytes) {
  uint64_t hash = 0xcbf29ce484222325;
  for (const char byte : bytes) hash = (hash ^ static_cast<unsigned char>(byte)) * 0x100000001b3;
  std::string digits(16, '0');
  for (char& digit : digits) digit = "0123456789abcdef"[(hash = hash << 4 | hash >> 60) & 15];
  return digits;
}

class OwnFile {
 public:
  explicit OwnFile(int descriptor) : descriptor_(descriptor) {}
  OwnFile(const OwnFile&) = delete;
  OwnFile& operator=(const OwnFile&) = delete;
  ~OwnFile() {
    if (descriptor_ >= 0) close(descriptor_);
  }

  int descriptor() const { return descriptor_; }
  // Negative unless it is open, this user's, and closed to the writes of others.
  off_t size() const {
    struct stat status{};
    const bool is_own = fstat(descriptor_, &status) == 0 && status.st_uid == geteuid() &&
                        (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
    return is_own ? status.st_size : -1;
  }

 private:
  int descriptor_;
};

std::string cache_path() {
  const auto variable = [](const char* name) {
    const char* value = std::getenv(name);
    return std::string(value ? value : "");
  };
  if (std::string given = variable("TAPEGRAD_KERNEL_CACHE"); !given.empty()) return given;
  if (const std::string caches = variable("XDG_CACHE_HOME"); caches.starts_with('/'))
    return caches + "/tapegrad/kernels";
  const std::string home = variable("HOME");
  return home.empty() ? "" : home + "/.cache/tapegrad/kernels";
}

OwnFile open_cache_folder(bool makes_it) {
  const std::string path = cache_path() + "/";
  for (size_t end = 0; makes_it && (end = path.find('/', end + 1)) != std::string::npos;)
    mkdir(path.substr(0, end).c_str(), S_IRWXU);
  return OwnFile(path == "/" ? -1 : open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
}

}  // namespace

// A file is named by its key's digest, and holds the code's digest, the whole key, and the code.
std::string read_cached_kernel(const std::string& key) {
  const OwnFile folder = open_cache_folder(false);
  if (folder.size() < 0) return "";
  const OwnFile file(
      openat(folder.descriptor(), digest_of(key).c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  const off_t size = file.size();
  const size_t header = digest_of("").size() + key.size();
  if (size <= static_cast<off_t>(header) || size > kLargestCachedFile) return "";
  std::string contents(size, '\0');
  if (::read(file.descriptor(), contents.data(), size) != size) return "";
  std::string code = contents.substr(header);
  return contents.starts_with(digest_of(code) + key) ? code : "";
}

void write_cached_kernel(const std::string& key, const std::string& code) {
  const OwnFile folder = open_cache_folder(true);
  if (folder.size() < 0) return;
  const std::string name = digest_of(key);
  const std::string partial = concat(name, ".", getpid(), ".partial");
  const std::string contents = digest_of(code) + key + code;
  const OwnFile file(openat(folder.descriptor(), partial.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                            S_IRUSR | S_IWUSR));
  if (::write(file.descriptor(), contents.data(), contents.size()) != std::ssize(contents) ||
      renameat(folder.descriptor(), partial.c_str(), folder.descriptor(), name.c_str()) != 0)
    unlinkat(folder.descriptor(), partial.c_str(), 0);
}

}  // namespace tg::kernels::cuda
