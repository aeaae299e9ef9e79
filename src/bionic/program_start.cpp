// The entry point of a program on Bionic, which hands the kernel's arguments and `main` to the C
// library. The loader has run the constructors by then.
#include <array>

// NOLINTBEGIN(readability-identifier-naming,bugprone-reserved-identifier): the C library's names
extern "C" {

int lmprof_main(int, char**, char**) asm("main");
// The last argument points at the program's arrays of functions to run before and after `main`.
[[noreturn]] void __libc_init(void* arguments, void (*)(), int (*)(int, char**, char**),
                              const void* arrays);

[[gnu::used]] void lmprof_start(void* arguments) {
  static constexpr std::array<void*, 6> kNoArrays{};
  __libc_init(arguments, nullptr, lmprof_main, kNoArrays.data());
}
}
// NOLINTEND(readability-identifier-naming,bugprone-reserved-identifier)

#if defined(__aarch64__)
asm(R"(
  .text
  .globl _start
_start:
  mov x29, 0
  mov x30, 0
  mov x0, sp
  b lmprof_start
)");
#else
asm(R"(
  .text
  .globl _start
_start:
  xor %ebp, %ebp
  mov %rsp, %rdi
  and $-16, %rsp
  call lmprof_start
)");
#endif
