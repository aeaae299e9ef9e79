// A buffer in a GPU's memory, and a kernel that reads it. A process opens one, and any failure ends
// the process.
#pragma once

#include <dlfcn.h>

#include <cstddef>
#include <cstdio>
#include <cstdlib>

namespace lmprof::gpu_limits {

// As the kernels have them.
inline constexpr std::size_t kGroupThreads = 128;
inline constexpr std::size_t kGroupBytes = std::size_t{32} << 10;

struct Reader {
  std::size_t bytes;  // of the buffer
  // Goes through the buffer's first `bytes`, one pass after the other, and waits for the last.
  void (*run)(std::size_t bytes, unsigned passes, bool fills);
};

// Each fails unless exactly one device has the name: of several, another program may be using the
// one that would be measured.
Reader open_opencl(const char* name, std::size_t most_bytes);
Reader open_vulkan(const char* name, std::size_t most_bytes);

inline void require(bool holds, const char* what) {
  if (holds) return;
  std::fprintf(stderr, "lmprof-gpu-limits: failed at %s\n", what);
  std::exit(1);
}

inline void* open_library(const char* name, const char* other_name) {
  void* library = dlopen(name, RTLD_NOW);
  if (library == nullptr) library = dlopen(other_name, RTLD_NOW);
  require(library != nullptr, name);
  return library;
}

inline void* find_function(void* library, const char* name) {
  void* function = dlsym(library, name);
  require(function != nullptr, name);
  return function;
}

// A function of the file's `library`, with the type that its header declares.
#define LMPROF_FIND(name) reinterpret_cast<decltype(&(name))>(find_function(library, #name))
// Calls one that returns 0 on success.
#define LMPROF_CALL(name, ...) require(LMPROF_FIND(name)(__VA_ARGS__) == 0, #name)

}  // namespace lmprof::gpu_limits
