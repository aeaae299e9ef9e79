// The hooks on `catch` and longjmp, which notice hooks that were left without returning. The probe
// judges nesting by frame addresses. If it kept the frame of a hook that was left, every later call
// from deeper in the stack would seem nested in it, and go unrecorded.
#include <array>
#include <bit>
#include <csetjmp>
#include <cstdint>

#include "probe/allocator/hooks.h"
#include "probe/host/hooks.h"
#include "probe/runtime/phases.h"

namespace lmprof::probe::host {
namespace {

void (*leave_engines_frames)(const void*) = nullptr;

void leave_frames_up_to(const void* frame) {
  leave_engines_frames(frame);
  allocator::leave_calls_up_to(frame);
  leave_calls_up_to(frame);
}

// A catch block calls __cxa_begin_catch first. So the frames that the exception left lay where this
// hook's frame does, or deeper.
void* on_catch(void* (*real)(void*), void* exception) {
  leave_frames_up_to(__builtin_frame_address(0));
  return real(exception);
}

// The stack pointer in a jmp_buf. glibc's and Bionic's are still XORed with the process's key.
std::uintptr_t stack_word_of(const void* buffer) {
  const auto* words = static_cast<const std::uintptr_t*>(buffer);
#if defined(__aarch64__) && defined(__BIONIC__)
  return words[3];
#elif defined(__aarch64__)
  return words[13];
#elif defined(__GLIBC__)
  return std::rotr(words[6], 17);
#else
  return words[6];
#endif
}

// The stack pointer that a longjmp to `target` will restore. The key is found by filling a
// second buffer here, where the stack pointer is known.
[[gnu::noinline]] const void* landing_of(const void* target) {
  std::jmp_buf here;
  _setjmp(here);  // NOLINT(cert-err52-cpp,modernize-avoid-setjmp-longjmp): nothing jumps to it
  std::uintptr_t stack = 0;
#if defined(__aarch64__)
  asm volatile("mov %0, sp" : "=r"(stack) : : "memory");
#else
  asm volatile("mov %%rsp, %0" : "=r"(stack) : : "memory");
#endif
  return reinterpret_cast<const void*>(stack_word_of(target) ^ stack_word_of(here) ^ stack);
}

void on_jump(void (*real)(void*, int), void* target, int value) {
  if (const void* landing = landing_of(target)) leave_frames_up_to(landing);
  real(target, value);
}

constexpr std::array kUnwindingTable = {
    host_hook<on_catch>("__cxa_begin_catch"), host_hook<on_jump>("longjmp"),
    host_hook<on_jump>("_longjmp"),           host_hook<on_jump>("siglongjmp"),
    host_hook<on_jump>("__longjmp_chk"),
};

}  // namespace

constinit const HookTable kUnwindingHooks = kUnwindingTable;

void observe_unwinding(void (*leave)(const void* frame)) { leave_engines_frames = leave; }

}  // namespace lmprof::probe::host
