// lmprof_keep_registers: calls a stub so that its caller finds every register as the hooked
// function alone would leave it.
//
// Where a compiler sees both a function and its caller, it may keep values in the registers that
// the function happens not to use. A stub hands those of the result through the function. This
// routine puts all others back, and gives the stub a copy of 256 bytes of the caller's stack.

#if defined(__x86_64__)
// The stub's address lies on the stack, below the return address.
asm(R"(
  .pushsection .text
  .globl lmprof_keep_registers
  .hidden lmprof_keep_registers
  .type lmprof_keep_registers, @function
  .balign 16
lmprof_keep_registers:
  .cfi_startproc
  .cfi_def_cfa_offset 16
  endbr64
  push %rbp
  .cfi_def_cfa_offset 24
  .cfi_offset %rbp, -24
  mov %rsp, %rbp
  .cfi_def_cfa_register %rbp
  .irp name, rcx, rsi, rdi, r8, r9, r10, r11
  push %\name
  .endr
  sub $3072, %rsp
  and $-64, %rsp
  .irp n, 0, 1, 2, 3, 4, 5, 6, 7
  movq $0, 256 + 512 + 8 * \n(%rsp)  # the header of the saved state
  .endr
  mov %rax, %r10
  mov %rdx, %r11
  mov $0xe7, %eax  # x87, SSE, AVX and AVX-512, which take 2688 bytes
  xor %edx, %edx
  xsave 256(%rsp)
  mov $248, %eax
1:
  mov 24(%rbp, %rax), %rdx
  mov %rdx, (%rsp, %rax)
  sub $8, %eax
  jns 1b
  mov %r10, %rax
  mov %r11, %rdx
  call *8(%rbp)
  movaps %xmm0, (%rsp)
  movaps %xmm1, 16(%rsp)
  mov %rax, %r10
  mov %rdx, %r11
  mov $0xe7, %eax
  xor %edx, %edx
  xrstor 256(%rsp)
  movaps (%rsp), %xmm0
  movaps 16(%rsp), %xmm1
  mov %r10, %rax
  mov %r11, %rdx
  lea -56(%rbp), %rsp
  .irp name, r11, r10, r9, r8, rdi, rsi, rcx
  pop %\name
  .endr
  pop %rbp
  .cfi_def_cfa %rsp, 16
  .cfi_restore %rbp
  lea 8(%rsp), %rsp
  .cfi_def_cfa_offset 8
  ret
  .cfi_endproc
  .size lmprof_keep_registers, . - lmprof_keep_registers
  .popsection
)");
#elif defined(__aarch64__)
// The stub's address is in x17.
asm(R"(
  .macro lmprof_move_kept_registers move
  \move x2, x3, [x29, 16]
  \move x4, x5, [x29, 32]
  \move x6, x7, [x29, 48]
  \move x8, x9, [x29, 64]
  \move x10, x11, [x29, 80]
  \move x12, x13, [x29, 96]
  \move x14, x15, [x29, 112]
  \move x18, x19, [x29, 128]
  \move q4, q5, [x29, 144]
  \move q6, q7, [x29, 176]
  \move q8, q9, [x29, 208]
  \move q10, q11, [x29, 240]
  \move q12, q13, [x29, 272]
  \move q14, q15, [x29, 304]
  \move q16, q17, [x29, 336]
  \move q18, q19, [x29, 368]
  \move q20, q21, [x29, 400]
  \move q22, q23, [x29, 432]
  \move q24, q25, [x29, 464]
  \move q26, q27, [x29, 496]
  \move q28, q29, [x29, 528]
  \move q30, q31, [x29, 560]
  .endm

  .pushsection .text
  .globl lmprof_keep_registers
  .hidden lmprof_keep_registers
  .type lmprof_keep_registers, %function
  .balign 16
lmprof_keep_registers:
  .cfi_startproc
  hint 34  // bti c
  sub sp, sp, 592
  .cfi_def_cfa_offset 592
  stp x29, x30, [sp]
  .cfi_offset 29, -592
  .cfi_offset 30, -584
  mov x29, sp
  .cfi_def_cfa_register 29
  lmprof_move_kept_registers stp
  sub sp, sp, 256
  add x9, x29, 592
  mov x10, 240
1:
  ldr q16, [x9, x10]
  str q16, [sp, x10]
  subs x10, x10, 16
  b.pl 1b
  blr x17
  lmprof_move_kept_registers ldp
  mov sp, x29
  .cfi_def_cfa_register 31
  ldp x29, x30, [sp]
  .cfi_restore 29
  .cfi_restore 30
  add sp, sp, 592
  .cfi_def_cfa_offset 0
  ret
  .cfi_endproc
  .size lmprof_keep_registers, . - lmprof_keep_registers
  .popsection
)");
#endif
