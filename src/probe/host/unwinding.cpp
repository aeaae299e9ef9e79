// Nesting is judged by frame addresses. Left alone, the frame of a hook that never returned would
// make every later call from deeper in the stack look nested in it, and go unrecorded.
#include <array>
#include <cstdint>

#include "probe/allocator/hooks.h"
#include "probe/engines/ggml/splits.h"
#include "probe/host/hooks.h"
#include "probe/runtime/phases.h"

namespace lmprof::probe::host {
namespace {

void leave_frames_up_to(const void* frame) {
  ggml::leave_splits_up_to(frame);
  allocator::leave_calls_up_to(frame);
  leave_calls_up_to(frame);
}

// The catcher calls this, so the frames that are gone lay where this one does, or deeper.
void* on_catch(void* (*real)(void*), void* exception) {
  leave_frames_up_to(__builtin_frame_address(0));
  return real(exception);
}

// The C library hides where a jump lands, so it is taken to leave every call.
void on_jump(void (*real)(void*, int), void* target, int value) {
  leave_frames_up_to(reinterpret_cast<const void*>(UINTPTR_MAX));
  real(target, value);
}

constexpr std::array kHooks = {
    host_hook<on_catch>("__cxa_begin_catch"), host_hook<on_jump>("longjmp"),
    host_hook<on_jump>("_longjmp"),           host_hook<on_jump>("siglongjmp"),
    host_hook<on_jump>("__longjmp_chk"),
};

}  // namespace

constinit const HookTable kUnwindingHooks = kHooks;

}  // namespace lmprof::probe::host
