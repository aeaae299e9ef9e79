#include "probe/hooks/dlsym.h"

#include <dlfcn.h>

#include "probe/hooks/patcher.h"

extern "C" {

void lmprof_dlsym_hook();

// Null leaves the lookup to the real dlsym.
[[gnu::used]] void* lmprof_before_dlsym(void* handle, const char* symbol) {
  using namespace lmprof::probe;
  hook_new_modules();
  // RTLD_NEXT depends on the caller, and whoever asks for it is a wrapper that is hooked already.
  const Hook* hook = symbol != nullptr && handle != RTLD_NEXT ? find_hook(symbol) : nullptr;
  if (hook == nullptr || !hook->only_calls_from.empty() || hook->owner != Owner::kEngine)
    return nullptr;
  void* target = dlsym(handle, symbol);
  return target != nullptr ? thunk_for(*hook, target) : nullptr;
}

}  // extern "C"

// dlsym finds its caller by the return address, so the real one must be reached by a jump, which
// C++ can't guarantee.
#if defined(__x86_64__)
asm(R"(
  .pushsection .text
  .globl lmprof_dlsym_hook
  .hidden lmprof_dlsym_hook
  .type lmprof_dlsym_hook, @function
lmprof_dlsym_hook:
  .cfi_startproc
  endbr64
  sub $24, %rsp
  .cfi_adjust_cfa_offset 24
  mov %rdi, (%rsp)
  mov %rsi, 8(%rsp)
  call lmprof_before_dlsym
  mov (%rsp), %rdi
  mov 8(%rsp), %rsi
  add $24, %rsp
  .cfi_adjust_cfa_offset -24
  test %rax, %rax
  jz 1f
  ret
1:
  jmp *dlsym@GOTPCREL(%rip)
  .cfi_endproc
  .size lmprof_dlsym_hook, . - lmprof_dlsym_hook
  .popsection
)");
#elif defined(__aarch64__)
asm(R"(
  .pushsection .text
  .globl lmprof_dlsym_hook
  .hidden lmprof_dlsym_hook
  .type lmprof_dlsym_hook, %function
  .balign 4
lmprof_dlsym_hook:
  .cfi_startproc
  hint 34  // bti c
  stp x29, x30, [sp, -32]!
  .cfi_def_cfa_offset 32
  .cfi_offset 29, -32
  .cfi_offset 30, -24
  mov x29, sp
  stp x0, x1, [sp, 16]
  bl lmprof_before_dlsym
  mov x9, x0
  ldp x0, x1, [sp, 16]
  ldp x29, x30, [sp], 32
  .cfi_def_cfa_offset 0
  .cfi_restore 29
  .cfi_restore 30
  cbz x9, 1f
  mov x0, x9
  ret
1:
  b dlsym
  .cfi_endproc
  .size lmprof_dlsym_hook, . - lmprof_dlsym_hook
  .popsection
)");
#endif

namespace lmprof::probe {

void* dlsym_hook() { return reinterpret_cast<void*>(&lmprof_dlsym_hook); }

void* real_dlsym() { return reinterpret_cast<void*>(&dlsym); }

}  // namespace lmprof::probe
