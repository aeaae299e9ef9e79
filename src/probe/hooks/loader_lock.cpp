// Finds the private mutex that guards glibc's list of modules, and resets it in a fork's child.
#include "probe/hooks/loader_lock.h"

#include <pthread.h>

#include "probe/hooks/module.h"
#include "probe/runtime/system.h"

namespace lmprof::probe {

#if defined(__GLIBC__)
namespace {

pthread_mutex_t* list_lock = nullptr;
// Looked up, since linking to it would make the probe need glibc's loader: see host/other_libc.h.
const r_debug* list_state = nullptr;

pthread_mutex_t* find_mutex(char* from, const Module& loader, unsigned times_held) {
  const std::int32_t self = thread_id();
  for (; loader.contains(from + sizeof(pthread_mutex_t)); from += alignof(pthread_mutex_t)) {
    auto* mutex = reinterpret_cast<pthread_mutex_t*>(from);
    if (mutex->__data.__owner == self && mutex->__data.__count == times_held &&
        mutex->__data.__kind == PTHREAD_MUTEX_RECURSIVE)
      return mutex;
  }
  return nullptr;
}

// Finds the lock in the loader's private state, where its offset differs between releases. It is
// the mutex that this thread holds twice inside two nested walks of the list, and not at all
// afterwards.
pthread_mutex_t* find_list_lock() {
  auto* state = static_cast<char*>(find_anywhere("_rtld_global"));
  if (state == nullptr) return nullptr;
  const Module loader = module_containing(state);
  pthread_mutex_t* found = nullptr;
  for_each_module([&](const Module&) {
    for_each_module([&](const Module&) {
      found = find_mutex(state, loader, 2);
      return true;
    });
    return true;
  });
  return found != nullptr && found->__data.__owner != thread_id() ? found : nullptr;
}

void after_fork_in_child() {
  if (list_lock != nullptr && list_lock->__data.__lock == 0) return;
  if (list_state != nullptr && list_state->r_state == r_debug::RT_DELETE)
    module_list_is_torn = true;
  if (list_lock != nullptr) *list_lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
}

}  // namespace

void free_module_list_after_forks() {
  list_lock = find_list_lock();
  // This takes the loader's own _r_debug, since the program may hold a stale copy of it.
  list_state = static_cast<const r_debug*>(
      module_containing(find_anywhere("_rtld_global")).find("_r_debug"));
  pthread_atfork(nullptr, nullptr, after_fork_in_child);
}
#else
void free_module_list_after_forks() {}
#endif

}  // namespace lmprof::probe
