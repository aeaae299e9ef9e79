// lmprof_run_call: copies the caller's stack arguments below its own frame, at the same alignment,
// loads the saved registers, calls the function, and saves the registers of its result.
#include "probe/hooks/call.h"

#include "probe/hooks/call_registers.h"

#if defined(__x86_64__)
asm(R"(
  .pushsection .text.hot, "ax", @progbits
  .globl lmprof_run_call
  .hidden lmprof_run_call
  .type lmprof_run_call, @function
  .balign 16
lmprof_run_call:
  .cfi_startproc
  endbr64
  push %rbp
  .cfi_def_cfa_offset 16
  .cfi_offset %rbp, -16
  mov %rsp, %rbp
  .cfi_def_cfa_register %rbp
  push %rbx
  .cfi_offset %rbx, -24
  mov %rdi, %rbx
  mov 216(%rbx), %rdx
  mov %rsp, %rax
  sub %rsi, %rax
  sub %rdx, %rax
  and $-64, %rax
  lea (%rax, %rdx), %rsp
  jmp 2f
1:
  movups (%rdx, %rsi), %xmm0
  movups %xmm0, (%rsp, %rsi)
2:
  sub $16, %rsi
  jns 1b
  lmprof_load_arguments %rbx
  call *208(%rbx)
  mov %rax, 48(%rbx)
  mov %rdx, 16(%rbx)
  movups %xmm0, 80(%rbx)
  movups %xmm1, 96(%rbx)
  movq $1, 224(%rbx)
  mov -8(%rbp), %rbx
  leave
  .cfi_def_cfa %rsp, 8
  .cfi_restore %rbx
  .cfi_restore %rbp
  ret
  .cfi_endproc
  .size lmprof_run_call, . - lmprof_run_call
  .popsection
)");
#elif defined(__aarch64__)
asm(R"(
  .pushsection .text.hot, "ax", %progbits
  .globl lmprof_run_call
  .hidden lmprof_run_call
  .type lmprof_run_call, %function
  .balign 16
lmprof_run_call:
  .cfi_startproc
  hint 34  // bti c
  stp x29, x30, [sp, -32]!
  .cfi_def_cfa_offset 32
  .cfi_offset 29, -32
  .cfi_offset 30, -24
  mov x29, sp
  .cfi_def_cfa_register 29
  str x19, [sp, 16]
  .cfi_offset 19, -16
  mov x19, x0
  ldr x2, [x19, 216]
  sub x3, x29, x1
  sub x3, x3, x2
  and x3, x3, -64
  add sp, x3, x2
  b 2f
1:
  ldr q0, [x2, x1]
  str q0, [sp, x1]
2:
  subs x1, x1, 16
  b.pl 1b
  lmprof_load_arguments x19
  ldr x17, [x19, 208]
  blr x17
  stp x0, x1, [x19, 0]
  stp q0, q1, [x19, 80]
  stp q2, q3, [x19, 112]
  mov x17, 1
  str x17, [x19, 224]
  mov sp, x29
  ldr x19, [sp, 16]
  ldp x29, x30, [sp], 32
  .cfi_def_cfa 31, 0
  .cfi_restore 19
  .cfi_restore 29
  .cfi_restore 30
  ret
  .cfi_endproc
  .size lmprof_run_call, . - lmprof_run_call
  .popsection
)");
#endif
