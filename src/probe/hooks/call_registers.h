// Assembler macros that move a call's arguments between their registers and a Call at `base`.
#pragma once

#if defined(__x86_64__)
// %rax counts a variadic call's vector arguments.
asm(R"(
.macro lmprof_save_arguments base
  mov %rdi, 0(\base)
  mov %rsi, 8(\base)
  mov %rdx, 16(\base)
  mov %rcx, 24(\base)
  mov %r8, 32(\base)
  mov %r9, 40(\base)
  mov %rax, 48(\base)
  .irp n, 0, 1, 2, 3, 4, 5, 6, 7
  movups %xmm\n, 80 + 16 * \n(\base)
  .endr
.endm

.macro lmprof_load_arguments base
  mov 0(\base), %rdi
  mov 8(\base), %rsi
  mov 16(\base), %rdx
  mov 24(\base), %rcx
  mov 32(\base), %r8
  mov 40(\base), %r9
  mov 48(\base), %rax
  .irp n, 0, 1, 2, 3, 4, 5, 6, 7
  movups 80 + 16 * \n(\base), %xmm\n
  .endr
.endm
)");
#elif defined(__aarch64__)
// x8 points at the place for a large result.
asm(R"(
.macro lmprof_save_arguments base
  stp x0, x1, [\base, 0]
  stp x2, x3, [\base, 16]
  stp x4, x5, [\base, 32]
  stp x6, x7, [\base, 48]
  str x8, [\base, 64]
  stp q0, q1, [\base, 80]
  stp q2, q3, [\base, 112]
  stp q4, q5, [\base, 144]
  stp q6, q7, [\base, 176]
.endm

.macro lmprof_load_arguments base
  ldp x0, x1, [\base, 0]
  ldp x2, x3, [\base, 16]
  ldp x4, x5, [\base, 32]
  ldp x6, x7, [\base, 48]
  ldr x8, [\base, 64]
  ldp q0, q1, [\base, 80]
  ldp q2, q3, [\base, 112]
  ldp q4, q5, [\base, 144]
  ldp q6, q7, [\base, 176]
.endm
)");
#endif
