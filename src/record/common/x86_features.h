// The vector instructions that this x86 processor has, and that its kernel has switched on.
// __builtin_cpu_supports would tell, but the cross compiler's runtime lacks it.
#pragma once

#if defined(__x86_64__)
#include <cpuid.h>

namespace lmprof::record {

struct X86Features {
  bool sse3, avx, fma, avx2, avx512f, avx512bw, avx512vnni;
};

inline X86Features read_x86_features() {
  unsigned eax = 0;
  unsigned ebx = 0;
  unsigned ecx = 0;
  unsigned edx = 0;
  __get_cpuid(1, &eax, &ebx, &ecx, &edx);
  // XCR0 has a bit for each kind of register that the kernel saves.
  unsigned saved = 0;
  if ((ecx & bit_OSXSAVE) != 0) asm("xgetbv" : "=a"(saved), "=d"(edx) : "c"(0));
  const bool has_256_bits = (saved & 0x06) == 0x06;
  const bool has_512_bits = (saved & 0xe6) == 0xe6;
  X86Features has{.sse3 = (ecx & bit_SSE3) != 0,
                  .avx = has_256_bits && (ecx & bit_AVX) != 0,
                  .fma = has_256_bits && (ecx & bit_FMA) != 0};
  if (__get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx) == 0) return has;
  has.avx2 = has_256_bits && (ebx & bit_AVX2) != 0;
  has.avx512f = has_512_bits && (ebx & bit_AVX512F) != 0;
  has.avx512bw = has_512_bits && (ebx & bit_AVX512BW) != 0;
  has.avx512vnni = has_512_bits && (ecx & bit_AVX512VNNI) != 0;
  return has;
}

// Read once, since cpuid takes microseconds in a virtual machine.
inline const X86Features& x86_features() {
  static const X86Features kFeatures = read_x86_features();
  return kFeatures;
}

}  // namespace lmprof::record
#endif
