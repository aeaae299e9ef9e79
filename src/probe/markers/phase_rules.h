// Applies `record --phase-marker` to the name of a marker.
#pragma once

#include <cstdint>
#include <string_view>

#include "probe/runtime/session.h"

namespace lmprof::probe::markers {

struct RuleMatch {
  NameId phase;  // 0 if no rule matches
  std::uint32_t tokens;
};

// The first rule that matches decides. `text` is no longer than kMaxLabelBytes.
RuleMatch match_phase_rules(std::string_view text);

}  // namespace lmprof::probe::markers
