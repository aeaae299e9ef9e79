// What a binary's .eh_frame says about one address: how to get from the registers there to those of
// the caller. A library reads that section. Which one depends on the build: see CMakeLists.txt.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "record/samples/registers.h"
#include "symbols/elf_image.h"

namespace lmprof::record {

// A register plus an offset, or the word on the stack at that address. That covers what compilers
// write, also for a realigned stack and a signal's frame.
struct Formula {
  static constexpr int kCfa = -1;  // the canonical frame address: the caller's stack pointer

  int base = kCfa;
  std::int64_t offset = 0;
  bool loads = false;
};

struct FrameRule {
  std::optional<Formula> cfa;                     // no value if no Formula can say it
  std::vector<std::pair<int, Formula>> restored;  // the caller's registers that differ
  bool is_outermost = false;
  bool is_signal_frame = false;  // so the caller was interrupted, and made no call
};

// Gives no value for an address that the section doesn't cover. Addresses are the file's own.
using FrameRules = std::function<std::optional<FrameRule>(std::uint64_t address)>;

// `image` must outlive the result.
FrameRules frame_rules_of(const symbols::ElfImage& image);

}  // namespace lmprof::record
