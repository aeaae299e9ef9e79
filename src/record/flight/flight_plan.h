// What `record --keep` and `--save-when` ask for.
#pragma once

#include <cstdint>
#include <limits>

namespace lmprof::record {

// One of these is set.
struct KeepLimit {
  std::uint64_t ns = 0;          // for how long all detail is kept
  std::uint64_t file_bytes = 0;  // how large the trace may get
};

// Whatever takes longer has its detail saved.
struct SlowLimits {
  static constexpr std::uint64_t kNone = std::numeric_limits<std::uint64_t>::max();
  std::uint64_t token_ns = kNone;
  std::uint64_t first_token_ns = kNone;
  std::uint64_t request_ns = kNone;

  bool has_any() const {
    return token_ns != kNone || first_token_ns != kNone || request_ns != kNone;
  }
};

struct FlightPlan {
  KeepLimit keep;
  SlowLimits slow;
};

}  // namespace lmprof::record
