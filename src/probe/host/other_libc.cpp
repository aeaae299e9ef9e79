// Lets the probe for glibc load under musl, and detects that case by a weak symbol of glibc's.
#include "probe/host/other_libc.h"

#include <pthread.h>

#if defined(__GLIBC__)
// NOLINTNEXTLINE(readability-identifier-naming,bugprone-reserved-identifier): glibc's name
extern "C" [[gnu::weak]] int __register_atfork(void (*)(), void (*)(), void (*)(), void* library);

// Replaces the pthread_atfork that glibc links into each library. That one imports
// __register_atfork, which musl lacks. Here the import is weak.
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
extern "C" int pthread_atfork(void (*before)(), void (*in_parent)(), void (*in_child)()) noexcept {
  return __register_atfork(before, in_parent, in_child, nullptr);
}
asm(".hidden pthread_atfork");
#endif

namespace lmprof::probe::host {

bool runs_on_own_libc() {
#if defined(__GLIBC__)
  return __register_atfork != nullptr;
#else
  return true;
#endif
}

}  // namespace lmprof::probe::host
