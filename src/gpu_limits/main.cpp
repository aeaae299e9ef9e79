// lmprof-gpu-limits API DEVICE MOST_BYTES: measures how fast a GPU reads its memory, and prints a
// line of bytes and MB/s for each size. The recorder runs it as a program of its own, so that a
// driver that crashes or hangs can't harm a recording.
//
// This folder is also built without a C++ runtime, so it keeps to libc and header-only C++.
#include <algorithm>
#include <cstdint>
#include <cstring>

#include "abi/clock.h"
#include "gpu_limits/reader.h"

namespace lmprof::gpu_limits {
namespace {

constexpr std::size_t kSmallest = std::size_t{16} << 20;
// With less, the rate of a cache might pass for that of the memory.
constexpr std::size_t kLeastBuffer = std::size_t{128} << 20;
// Long against the delay of submitting and waiting, which the host's clock includes.
constexpr std::uint64_t kTrialNs = 20'000'000;
constexpr std::uint64_t kSizeNs = 200'000'000;
constexpr unsigned kMostPasses = 4096;

// The best of the trials that fit in kSizeNs, and of three at least.
std::uint64_t best_mb_per_second(const Reader& reader, std::size_t bytes) {
  const std::uint64_t deadline = abi::monotonic_ns() + kSizeNs;
  std::uint64_t best = 0;
  unsigned passes = 1;
  for (int trials = 0; trials < 3 || abi::monotonic_ns() < deadline; ++trials) {
    const std::uint64_t begin = abi::monotonic_ns();
    reader.run(bytes, passes, false);
    const std::uint64_t ns = std::max<std::uint64_t>(abi::monotonic_ns() - begin, 1);
    best = std::max(best, std::uint64_t{1000} * bytes * passes / ns);
    if (ns < kTrialNs && passes < kMostPasses) passes *= 2;
  }
  return best;
}

}  // namespace
}  // namespace lmprof::gpu_limits

int main(int argc, char** argv) {
  using namespace lmprof::gpu_limits;
  require(argc == 4, "the arguments: API DEVICE MOST_BYTES");
  const auto open = std::strcmp(argv[1], "Vulkan") == 0 ? open_vulkan : open_opencl;
  const Reader reader = open(argv[2], std::strtoul(argv[3], nullptr, 10));
  require(reader.bytes >= kLeastBuffer, "finding 128 MiB");
  // Memory that was never written may be one page of zeros, and a GPU may compress equal values.
  reader.run(reader.bytes, 1, true);
  best_mb_per_second(reader, kLeastBuffer);  // raises the clocks
  for (std::size_t bytes = kSmallest; bytes <= reader.bytes; bytes *= 2)
    std::printf("%zu %llu\n", bytes,
                static_cast<unsigned long long>(best_mb_per_second(reader, bytes)));
}
