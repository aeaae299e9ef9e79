// Describes each distinct op to the recorder once.
#pragma once

#include "probe/markers/marker.h"

namespace lmprof::probe::markers {

// Gives the op's identity, or 0 if there was no room to describe it, which is counted.
std::uint64_t describe_once(const Op& op, Id phase);

}  // namespace lmprof::probe::markers
