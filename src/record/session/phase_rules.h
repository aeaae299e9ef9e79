// Parses the values of `record --phase-marker` into the rules that the probe finds in the session.
#pragma once

#include <string>
#include <vector>

#include "abi/session.h"

namespace lmprof::record {

// Each text is PHASE=REGEX. Throws Failure, which quotes the one that is wrong.
std::vector<abi::PhaseRule> read_phase_rules(const std::vector<std::string>& texts);

}  // namespace lmprof::record
