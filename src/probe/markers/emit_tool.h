// What the ITT and NVTX sides of `record --emit` share: loading the other profiler's library, and
// connecting to it on first use.
#pragma once

#include <dlfcn.h>
#include <pthread.h>

#include <cstdlib>

#include "probe/runtime/keep_errno.h"
#include "probe/runtime/mirror.h"
#include "probe/runtime/thread_ring.h"

namespace lmprof::probe::markers {

inline constexpr char kDomainName[] = "lmprof";

inline void note_tool_failure(const char* variable, const char* cause) {
  note_formatted("Nothing was emitted. Check the tool that %s names: %s.", variable, cause);
}

// The library that the variable names. Null, with a note, if it can't be loaded.
inline void* load_tool(const char* variable) {
  const char* path = std::getenv(variable);
  void* library = path != nullptr ? dlopen(path, RTLD_LAZY) : nullptr;
  if (library == nullptr)
    note_tool_failure(variable, path != nullptr ? dlerror() : "the program unset it");
  return library;
}

// `Tool` has connect, push and pop. It is connected when it is first needed.
template <auto& Tool>
constexpr Mirror mirror_for() {
  return {[](NameId name) {
            static constinit pthread_once_t is_connected = PTHREAD_ONCE_INIT;
            const KeepErrno keep_errno;
            pthread_once(&is_connected, [] { Tool.connect(); });
            Tool.push(name);
          },
          [] {
            const KeepErrno keep_errno;
            Tool.pop();
          }};
}

}  // namespace lmprof::probe::markers
