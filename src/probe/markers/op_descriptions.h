// Describes each distinct op (its name, layer and shapes) to the recorder once. Each run of the op
// then refers to it by a hash, its identity.
#pragma once

#include "probe/markers/marker.h"

namespace lmprof::probe::markers {

// Gives the op's identity, or 0 if there was no room to describe it, which is counted.
std::uint64_t describe_once(const Op& op, Id phase);

}  // namespace lmprof::probe::markers
