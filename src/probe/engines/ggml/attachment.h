// Implements lmprof_attach_ggml: times the CPU back end of a ggml that is linked statically into
// the program, and so has no import slots to hook.
#pragma once

#include "probe/engines/ggml/library.h"

namespace lmprof::probe::ggml {

struct Device;
struct Registry;

// The functions of the program's ggml. Programs have this layout compiled in, so fields may only be
// added at the end.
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

// Times the CPU back ends that are created from now on. Gives null on success, or else a message.
// It may be called before there is a session.
const char* attach(const LinkedFunctions& ggml);

}  // namespace lmprof::probe::ggml
