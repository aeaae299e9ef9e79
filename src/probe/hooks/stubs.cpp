// A fixed pool of assembly stubs, and the table that binds each stub to a hook and a function.
#include "probe/hooks/stubs.h"

#include "probe/hooks/call_registers.h"

namespace lmprof::probe {
namespace {

// These must match the assembly below.
constexpr std::size_t kStubCount = 1024;
constexpr std::size_t kStubBytes = 16;

struct alignas(32) Binding {
  void (*body)(Call&);
  std::atomic<void*> function;
  std::atomic<const Hook*> hook;  // null while the stub is free
};

}  // namespace

extern "C" {
[[gnu::used]] constinit std::array<Binding, kStubCount> lmprof_bindings{};
[[gnu::visibility("hidden")]] extern char lmprof_stubs[kStubCount * kStubBytes];
}

void* stub_for(const Hook& hook, void* function) {
  if (hooked_by_stub(function).hook == &hook) return function;
  const auto stub_of = [](const Binding& binding) {
    return lmprof_stubs + (&binding - lmprof_bindings.data()) * kStubBytes;
  };
  for (const Binding& binding : lmprof_bindings) {
    if (binding.function == function && binding.hook == &hook) return stub_of(binding);
  }
  for (Binding& binding : lmprof_bindings) {
    const Hook* none = nullptr;
    if (binding.hook != nullptr || !binding.hook.compare_exchange_strong(none, &hook)) continue;
    binding.body = hook.body;
    binding.function = function;
    return stub_of(binding);
  }
  return nullptr;
}

Hooked hooked_by_stub(const void* address) {
  const std::uintptr_t offset =
      reinterpret_cast<std::uintptr_t>(address) - reinterpret_cast<std::uintptr_t>(lmprof_stubs);
  if (offset >= sizeof(lmprof_stubs)) return {};
  const Binding& binding = lmprof_bindings[offset / kStubBytes];
  return {binding.function, binding.hook};
}

void free_stubs_unless(bool (*is_loaded)(const void*)) {
  for (Binding& binding : lmprof_bindings) {
    const void* function = binding.function;
    if (function == nullptr || is_loaded(function)) continue;
    binding.function = nullptr;
    binding.hook = nullptr;
  }
}

}  // namespace lmprof::probe

// Each stub puts the offset of its Binding in a register that holds no argument. lmprof_catch_call
// makes the Call on its stack and runs the hook. Then it returns the hook's answer, or else jumps
// to the function.
#if defined(__x86_64__)
asm(R"(
  .pushsection .text.hot, "ax", @progbits
  .type lmprof_catch_call, @function
  .balign 16
lmprof_catch_call:
  .cfi_startproc
  sub $248, %rsp
  .cfi_adjust_cfa_offset 248
  lmprof_save_arguments %rsp
  lea lmprof_bindings(%rip), %rax
  mov 8(%rax, %r11), %rcx
  mov %rcx, 208(%rsp)
  lea 256(%rsp), %rcx
  mov %rcx, 216(%rsp)
  movq $0, 224(%rsp)
  mov %rsp, %rdi
  call *(%rax, %r11)
  lmprof_load_arguments %rsp
  mov 208(%rsp), %r11
  cmpq $0, 224(%rsp)
  lea 248(%rsp), %rsp
  .cfi_adjust_cfa_offset -248
  je 1f
  ret
1:
  jmp *%r11
  .cfi_endproc
  .size lmprof_catch_call, . - lmprof_catch_call
  .popsection

  .pushsection .text
  .type lmprof_stubs, @function
  .balign 16
lmprof_stubs:
  .cfi_startproc
  .set .Lbinding, 0
  .rept 1024
  endbr64
  mov $.Lbinding, %r11d
  jmp lmprof_catch_call
  .balign 16
  .set .Lbinding, .Lbinding + 32
  .endr
  .cfi_endproc
  .size lmprof_stubs, . - lmprof_stubs
  .popsection
)");
#elif defined(__aarch64__)
asm(R"(
  .pushsection .text.hot, "ax", %progbits
  .type lmprof_catch_call, %function
  .balign 16
lmprof_catch_call:
  .cfi_startproc
  stp x29, x30, [sp, -256]!
  .cfi_def_cfa_offset 256
  .cfi_offset 29, -256
  .cfi_offset 30, -248
  mov x29, sp
  add x16, sp, 16
  lmprof_save_arguments x16
  mov x0, x16
  adrp x1, lmprof_bindings
  add x1, x1, :lo12:lmprof_bindings
  add x1, x1, x17
  ldp x17, x2, [x1]
  add x3, sp, 256
  stp x2, x3, [x0, 208]
  str xzr, [x0, 224]
  blr x17
  add x16, sp, 16
  lmprof_load_arguments x16
  ldr x17, [x16, 208]
  ldr x16, [x16, 224]
  ldp x29, x30, [sp], 256
  .cfi_def_cfa_offset 0
  .cfi_restore 29
  .cfi_restore 30
  cbz x16, 1f
  ret
1:
  br x17
  .cfi_endproc
  .size lmprof_catch_call, . - lmprof_catch_call
  .popsection

  .pushsection .text
  .type lmprof_stubs, %function
  .balign 16
lmprof_stubs:
  .cfi_startproc
  .set .Lbinding, 0
  .rept 1024
  hint 34  // bti c
  mov x17, .Lbinding
  b lmprof_catch_call
  .balign 16
  .set .Lbinding, .Lbinding + 32
  .endr
  .cfi_endproc
  .size lmprof_stubs, . - lmprof_stubs
  .popsection
)");
#endif
