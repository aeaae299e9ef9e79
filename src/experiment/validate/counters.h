// The timers that llama.cpp keeps itself, and prints when it ends.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

namespace lmprof::validate {

struct Counter {
  double ms = 0;
  double step_ms = 0;  // of its last digit
  std::optional<std::uint64_t> tokens;
};

// By phase, added up over all that the log holds.
std::map<std::string, Counter> counters_in(const std::string& log);

}  // namespace lmprof::validate
