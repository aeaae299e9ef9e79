// For a build on a device that has no library to read .eh_frame. Stacks are then followed by their
// frame pointers, which code for 64-bit Arm usually keeps.
#include "record/samples/frame_rules.h"

namespace lmprof::record {

FrameRules frame_rules_of(const symbols::ElfImage& /*image*/) {
  return [](std::uint64_t) { return std::nullopt; };
}

}  // namespace lmprof::record
