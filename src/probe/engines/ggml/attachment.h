// Times the CPU back end of a ggml that is linked into the program, where no call can be hooked.
#pragma once

#include "probe/engines/ggml/library.h"

namespace lmprof::probe::ggml {

struct Device;
struct Registry;

// Programs carry this compiled in, so it only grows at its end.
struct LinkedFunctions {
  std::size_t size;
  Functions base;
  Device* (*device_by_type)(int type);
  Backend* (*start_backend)(Device*, const char* parameters);
  void (*free_backend)(Backend*);
  int (*compute)(Backend*, Graph*);
  Registry* (*registry_of)(Device*);
  void* (*find_function)(Registry*, const char* name);
};

// For the back ends that are started from now on. Gives null, or what went wrong. It may be called
// before there is a session.
const char* attach(const LinkedFunctions& ggml);

}  // namespace lmprof::probe::ggml
