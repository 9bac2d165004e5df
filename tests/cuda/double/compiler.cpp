// NVRTC. A program must pass the real one without a warning, and is then compiled for the CPU by g++.
//
// Each header is written to the cache under a digest of its text, in which the names of the headers that it
// includes are replaced by theirs. A program's text so changes only with the files that it reaches, and is
// the key for both compilers' results.
#include <dlfcn.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <fcntl.h>
#include <fstream>
#include <map>
#include <sstream>

#include "double.h"

namespace {

constexpr int kCompilationError = 6;
constexpr const char* kInstructions = "cuda/common/instructions.cuh";

// __init__.py sets these.
std::string setting(const char* name) {
  const char* value = getenv(join("TAPEGRAD_DOUBLE_", name).c_str());
  require(value, kInvalidValue, "TAPEGRAD_DOUBLE_", name, " is not set");
  return value;
}

std::string cached(const std::string& key, const char* suffix) {
  return join(setting("CACHE"), "/", std::hash<std::string>{}(key) >> 1, suffix);
}

bool exists(const std::string& path) { return access(path.c_str(), F_OK) == 0; }

std::string read_file(const std::string& path) {
  std::ostringstream text;
  text << std::ifstream(path).rdbuf();
  return text.str();
}

// Other processes share the cache, so a file gets its name only when it is whole.
std::string partial_name(const std::string& path) { return join(path, ".", getpid(), ".", gettid()); }

void write_file(const std::string& path, const std::string& text) {
  if (exists(path)) return;
  require(!!(std::ofstream(partial_name(path)) << text << std::flush), kInvalidValue, "cannot write ", path);
  rename(partial_name(path).c_str(), path.c_str());
}

// Returns what the command printed if it failed, and otherwise nothing.
std::string run_command(const std::vector<std::string>& words, const std::string& log) {
  std::vector<char*> pointers;
  for (const std::string& word : words) pointers.push_back(const_cast<char*>(word.c_str()));
  pointers.push_back(nullptr);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, 2, log.c_str(), O_WRONLY | O_CREAT | O_TRUNC, 0600);
  pid_t child = 0;
  int status = posix_spawnp(&child, pointers[0], &actions, nullptr, pointers.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (status == 0)
    while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
    }
  const std::string output = read_file(log);
  unlink(log.c_str());
  return status == 0 ? "" : join(words[0], " failed:\n", output.substr(0, 4000));
}

struct Program {
  std::string source, name;
  std::map<std::string, std::string> headers;
  std::string log, image;
};

class IncludeRewriter {
 public:
  explicit IncludeRewriter(const std::map<std::string, std::string>& headers) : headers_(headers) {}

  std::string rewrite(const std::string& text) {
    std::istringstream lines(text);
    std::string result;
    for (std::string line; getline(lines, line); result += line + "\n") {
      // g++ does not take alignas after `static`, which is what __shared__ becomes.
      if (const size_t at = line.find("__shared__ alignas("); at != std::string::npos)
        line.replace(at, 18, "__shared__ __align__");
      if (!line.starts_with("#include ")) continue;
      const std::string name = line.substr(10, line.find_first_of("\">", 10) - 10);
      if (headers_.contains(name)) line = join("#include \"", file_of(name), "\"");
    }
    return result;
  }

 private:
  std::string file_of(const std::string& name) {
    const auto [place, is_new] = files_.try_emplace(name, "a header that includes itself");
    if (is_new) {
      const std::string text = join("#line 1 \"", name, "\"\n", rewrite(headers_.at(name)));
      write_file(place->second = cached(text, ".h"), text);
    }
    return place->second;
  }

  const std::map<std::string, std::string>& headers_;
  std::map<std::string, std::string> files_;
};

template <class... Arguments>
int call_real(const char* name, Arguments... arguments) {
  static void* const library = [] {
    dlopen(join(setting("NVRTC"), "/libnvrtc-builtins.so.13.0").c_str(), RTLD_NOW);
    return dlopen(join(setting("NVRTC"), "/libnvrtc.so.13").c_str(), RTLD_NOW);
  }();
  require(library, kInvalidValue, "cannot load the real NVRTC from ", setting("NVRTC"));
  return reinterpret_cast<int (*)(Arguments...)>(dlsym(library, name))(arguments...);
}

void check_with_real_nvrtc(const Program& program, const std::vector<std::string>& options) {
  std::string key = setting("NVRTC") + IncludeRewriter(program.headers).rewrite(program.source);
  for (const std::string& option : options) key += option;
  const std::string passed = cached(key, ".passed");
  if (exists(passed)) return;

  std::vector<const char*> names, texts, words;
  for (const auto& [name, text] : program.headers)
    names.push_back(name.c_str()), texts.push_back(text.c_str());
  for (const std::string& option : options) words.push_back(option.c_str());
  void* real = nullptr;
  call_real("nvrtcCreateProgram", &real, program.source.c_str(), program.name.c_str(), int(names.size()),
            texts.data(), names.data());
  const int status = call_real("nvrtcCompileProgram", real, int(words.size()), words.data());
  size_t size = 1;
  call_real("nvrtcGetProgramLogSize", real, &size);
  std::string log(size, '\0');
  call_real("nvrtcGetProgramLog", real, log.data());
  call_real("nvrtcDestroyProgram", &real);
  require(status == 0 && log[0] == '\0', kCompilationError, "the real NVRTC, with ", options[0], ":\n",
          log.c_str());
  write_file(passed, "");
}

void compile(Program& program, const std::vector<std::string>& options) {
  require(!options.empty() && options[0] == join("--gpu-architecture=sm_", capability()), kCompilationError,
          "the first option is not this GPU's architecture");
  check_with_real_nvrtc(program, options);
  program.headers[kInstructions] = read_file(setting("SOURCES") + "/instructions.cuh");
  program.image = join(kImageHeader, "#define __CUDA_ARCH__ ", capability(), "0\n",
                       IncludeRewriter(program.headers).rewrite(program.source));
}

int give_size(const std::string& text, size_t* size) {
  *size = text.size() + 1;
  return 0;
}

int give_text(const std::string& text, char* to) {
  std::memcpy(to, text.c_str(), text.size() + 1);
  return 0;
}

}  // namespace

void* load_image(const std::string& image, bool is_optimized, bool may_compile) {
  // The sanitizers' hooks are in blocks.cpp.
  static constexpr const char* kOptions =
      "-std=c++20 -w -pipe -fPIC -shared -nostdlib -nostdinc -fvisibility=hidden -fno-gnu-unique "
      "-fno-exceptions "
      "-fno-rtti -fno-threadsafe-statics -fno-asynchronous-unwind-tables -fno-stack-protector "
      "-ffp-contract=off -fno-math-errno -fno-strict-aliasing -fwrapv -fno-sanitize-recover=undefined "
      "-fsanitize=kernel-address,alignment,bounds,integer-divide-by-zero --param=asan-stack=0 "
      "--param=asan-globals=0 --param=asan-instrumentation-with-call-threshold=0";
  static const std::string sources = setting("SOURCES");
  static const std::string builtins = read_file(sources + "/interface.h") +
                                      read_file(sources + "/builtins.h") +
                                      read_file(sources + "/mathematics.h");
  const std::string library = cached(builtins + kOptions + image, is_optimized ? ".fast.so" : ".so");
  if (!exists(library)) {
    if (!may_compile) return nullptr;
    const std::string source = cached(image, ".cpp");
    write_file(source, image);
    std::vector<std::string> words{"g++",
                                   is_optimized ? "-O2" : "-O0",
                                   "-include",
                                   sources + "/builtins.h",
                                   source,
                                   "-o",
                                   partial_name(library),
                                   setting("DRIVER"),
                                   "-lgcc"};
    std::istringstream options(join(kOptions, " ", setting("LINKER")));
    for (std::string option; options >> option;) words.push_back(option);
    const std::string errors = run_command(words, partial_name(source));
    require(errors.empty(), kLaunchFailed, errors);
    rename(partial_name(library).c_str(), library.c_str());
  }
  void* loaded = dlopen(library.c_str(), RTLD_NOW);
  if (!loaded) throw Refusal{kLaunchFailed, dlerror()};
  return loaded;
}

EXPORT int nvrtcCreateProgram(Program** program, const char* source, const char* name, int count,
                              const char* const* texts, const char* const* names) {
  *program = new Program{source, name};
  for (int i = 0; i < count; ++i) (*program)->headers[names[i]] = texts[i];
  return 0;
}

EXPORT int nvrtcCompileProgram(Program* program, int count, const char* const* options) {
  try {
    compile(*program, {options, options + count});
    return 0;
  } catch (const Refusal& refusal) {
    program->log = refusal.reason;
    return kCompilationError;
  }
}

EXPORT int nvrtcGetProgramLogSize(Program* program, size_t* size) { return give_size(program->log, size); }
EXPORT int nvrtcGetProgramLog(Program* program, char* log) { return give_text(program->log, log); }
EXPORT int nvrtcGetCUBINSize(Program* program, size_t* size) { return give_size(program->image, size); }
EXPORT int nvrtcGetCUBIN(Program* program, char* image) { return give_text(program->image, image); }

EXPORT int nvrtcDestroyProgram(Program** program) {
  delete *program;
  *program = nullptr;
  return 0;
}
