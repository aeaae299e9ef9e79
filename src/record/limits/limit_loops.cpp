// The inner loops that measure a core's peak arithmetic and memory bandwidth, on x86-64 and Arm.
// The arithmetic ones are in assembly, because a compiler would remove work whose result nobody
// uses. The registers hold zeros: those take as long as any normal number, whereas leftover
// subnormal values could slow a core.
#include "record/limits/limit_loops.h"

#include <sys/auxv.h>

#include <cstdint>

#include "record/common/x86_features.h"

namespace lmprof::record {
namespace {

constexpr int kRounds = 20'000;
constexpr std::size_t kCacheLine = 64;

}  // namespace

#if defined(__x86_64__)
namespace {

// Twelve independent accumulators hide the latency of two execution units.
constexpr double kInstructions = 12.0 * kRounds;

// clang-format off
#define LMPROF_LOOP(start, instruction, end)                                                  \
  int rounds = kRounds;                                                                       \
  asm volatile(start "\n1:\n.irp sum,0,1,2,3,4,5,6,7,8,9,10,11\n" instruction "\n.endr\n"     \
               "dec %0\njnz 1b\n" end                                                         \
               : "+r"(rounds)                                                                 \
               :                                                                              \
               : "cc", "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8", \
                 "xmm9", "xmm10", "xmm11", "xmm12", "xmm13", "xmm14", "xmm15")
// clang-format on

}  // namespace

double multiply_floats() {
  if (x86_features().avx512f) {
    LMPROF_LOOP("vzeroall", "vfmadd231ps %%zmm15, %%zmm14, %%zmm\\sum", "vzeroupper");
    return kInstructions * 32;
  }
  if (x86_features().fma) {
    LMPROF_LOOP("vzeroall", "vfmadd231ps %%ymm15, %%ymm14, %%ymm\\sum", "vzeroupper");
    return kInstructions * 16;
  }
  return 0;
}

double multiply_bytes() {
  if (x86_features().avx512vnni) {
    LMPROF_LOOP("vzeroall", "vpdpbusd %%zmm15, %%zmm14, %%zmm\\sum", "vzeroupper");
    return kInstructions * 128;
  }
  // This leaves out the additions that real work needs after each multiplication, so no engine can
  // be faster.
  if (x86_features().avx512bw) {
    LMPROF_LOOP("vzeroall", "vpmaddubsw %%zmm15, %%zmm14, %%zmm\\sum", "vzeroupper");
    return kInstructions * 128;
  }
  if (x86_features().avx2) {
    LMPROF_LOOP("vzeroall", "vpmaddubsw %%ymm15, %%ymm14, %%ymm\\sum", "vzeroupper");
    return kInstructions * 64;
  }
  return 0;
}

#else
namespace {

// Sixteen independent accumulators hide the latency of four execution units.
constexpr double kInstructions = 16.0 * kRounds;

// clang-format off
#define LMPROF_LOOP(instruction)                                                                     \
  int rounds = kRounds;                                                                              \
  asm volatile(".irp sum,0,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31\nmovi v\\sum\\().16b, 0\n" \
               ".endr\n1:\n.irp sum,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31\n" instruction   \
               "\n.endr\nsubs %w0, %w0, 1\nb.ne 1b"                                                  \
               : "+r"(rounds)                                                                        \
               :                                                                                     \
               : "cc", "v0", "v16", "v17", "v18", "v19", "v20", "v21", "v22", "v23", "v24", "v25",   \
                 "v26", "v27", "v28", "v29", "v30", "v31")
// clang-format on

}  // namespace

double multiply_floats() {
  LMPROF_LOOP("fmla v\\sum\\().4s, v0.4s, v0.4s");
  return kInstructions * 8;
}

// smmla and sdot are given as machine code, since the assembler targets a core that lacks them.
double multiply_bytes() {
  if ((getauxval(AT_HWCAP2) & HWCAP2_I8MM) != 0) {
    LMPROF_LOOP(".inst 0x4e80a400 + \\sum");  // smmla sum.4s, v0.16b, v0.16b
    return kInstructions * 64;
  }
  if ((getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0) {
    LMPROF_LOOP(".inst 0x4e809400 + \\sum");  // sdot sum.4s, v0.16b, v0.16b
    return kInstructions * 32;
  }
  LMPROF_LOOP("smlal v\\sum\\().8h, v0.8b, v0.8b");
  return kInstructions * 16;
}
#endif

// Loading one vector fetches its whole cache line. Reading four streams keeps more fetches in
// flight than one would.
void read_memory(std::span<const std::byte> memory) {
  using Vector [[gnu::vector_size(16)]] = std::uint64_t;
  constexpr std::size_t kStreams = 4;
  const std::size_t length = memory.size() / kStreams;
  for (std::size_t place = 0; place < length; place += kCacheLine) {
#pragma GCC unroll 4
    for (std::size_t stream = 0; stream < kStreams; ++stream) {
      [[maybe_unused]] const Vector line =
          *reinterpret_cast<const volatile Vector*>(&memory[stream * length + place]);
    }
  }
}

}  // namespace lmprof::record
