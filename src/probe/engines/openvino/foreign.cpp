// Frees libstdc++'s objects and catches exceptions, with the engine's own copy of that library.
#include "probe/engines/openvino/foreign.h"

#include <unwind.h>

#include <csetjmp>
#include <cstdint>
#include <utility>

#include "probe/hooks/module.h"

namespace lmprof::probe::openvino {
namespace {

void (*operator_delete)(const void*) = nullptr;
void* (*begin_catch)(void*) = nullptr;
void (*end_catch)() = nullptr;
thread_local constinit std::jmp_buf* landing = nullptr;

[[gnu::noinline]] void call_in_catching_frame(void (*function)(void*), void* argument) {
  asm volatile(".cfi_personality 0x1b, lmprof_catch_all");  // as a relative 32-bit address
  function(argument);
  asm volatile("");  // a tail call would remove this frame
}

}  // namespace

// The unwinder asks a frame's "personality" whether the frame catches, and calls it again once the
// frames above have been cleaned up. `catch` would need libstdc++'s at link time.
extern "C" [[gnu::used]] _Unwind_Reason_Code lmprof_catch_all(int, _Unwind_Action actions,
                                                              std::uint64_t, void* exception,
                                                              void*) {
  if ((actions & _UA_FORCE_UNWIND) != 0) return _URC_CONTINUE_UNWIND;  // the thread is cancelled
  if ((actions & _UA_SEARCH_PHASE) != 0) return _URC_HANDLER_FOUND;
  begin_catch(exception);
  end_catch();
  std::longjmp(*landing, 1);  // NOLINT(cert-err52-cpp,modernize-avoid-setjmp-longjmp)
}

bool run_catching(void (*function)(void*), void* argument) {
  std::jmp_buf here;
  std::jmp_buf* const outer = std::exchange(landing, &here);
  if (_setjmp(here) != 0) {  // NOLINT(cert-err52-cpp,modernize-avoid-setjmp-longjmp)
    landing = outer;
    return false;
  }
  call_in_catching_frame(function, argument);
  landing = outer;
  return true;
}

bool find_libstdcxx() {
  // A program may have replaced operator delete, so the first definition is the one in use.
  operator_delete = reinterpret_cast<void (*)(const void*)>(find_anywhere("_ZdlPv"));
  begin_catch = reinterpret_cast<void* (*)(void*)>(find_anywhere("__cxa_begin_catch"));
  end_catch = reinterpret_cast<void (*)()>(find_anywhere("__cxa_end_catch"));
  return operator_delete != nullptr && begin_catch != nullptr && end_catch != nullptr;
}

void delete_foreign(const void* memory) { operator_delete(memory); }

void SharedPointer::release() const {
  // The first two methods are destructors.
  constexpr std::size_t kDestroyObject = 2;
  constexpr std::size_t kDestroyCounts = 3;
  if (counts == nullptr || __atomic_sub_fetch(&counts->owners, 1, __ATOMIC_ACQ_REL) != 0) return;
  counts->methods[kDestroyObject](counts);
  if (__atomic_sub_fetch(&counts->watchers, 1, __ATOMIC_ACQ_REL) == 0)
    counts->methods[kDestroyCounts](counts);
}

}  // namespace lmprof::probe::openvino
