// A thread's registers, by their DWARF numbers, and where perf_event_open has each.
#pragma once

#include <array>
#include <cstdint>

namespace lmprof::record {

#if defined(__aarch64__)
inline constexpr int kFramePointer = 29;
inline constexpr int kReturnAddress = 30;
inline constexpr int kStackPointer = 31;
inline constexpr int kProgramCounter = 32;
inline constexpr std::uint64_t kPerfRegisterMask = (std::uint64_t{1} << 33) - 1;
inline constexpr auto kPerfRegisterOrder = [] {
  std::array<int, 33> order{};
  for (int number = 0; number < 33; ++number) order[number] = number;
  return order;
}();
#else
inline constexpr int kFramePointer = 6;
inline constexpr int kStackPointer = 7;
inline constexpr int kReturnAddress = 16;
inline constexpr int kProgramCounter = 16;
inline constexpr std::uint64_t kPerfRegisterMask = 0xff01ff;  // all but the flags and the segments
// The DWARF number of each register in a sample.
inline constexpr auto kPerfRegisterOrder =
    std::to_array({0, 3, 2, 1, 4, 5, 6, 7, 16, 8, 9, 10, 11, 12, 13, 14, 15});
#endif

inline constexpr int kRegisterCount = static_cast<int>(kPerfRegisterOrder.size());
using Registers = std::array<std::uint64_t, kRegisterCount>;

}  // namespace lmprof::record
