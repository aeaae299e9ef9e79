// Describes each distinct op (its name, layer and shapes) to the recorder once. Each run of the op
// then refers to it by a hash, its identity.
#pragma once

#include "probe/markers/marker.h"

namespace lmprof::probe::markers {

// Returns the op's identity. If there is no room to describe the op, counts a loss and returns 0.
std::uint64_t describe_once(const Op& op, Id phase);

// As describe_once, for an engine whose ops get new shapes with each size of batch. There is no
// limit to these, since the recorder forgets them. So the identity holds only for as long as
// op_generation() stays the same, and for the step that is then under way.
std::uint64_t describe_in_generation(const Op& op, Id phase);
std::uint32_t op_generation();

// For a new recorder, which has been told of no op.
void forget_op_descriptions();

}  // namespace lmprof::probe::markers
