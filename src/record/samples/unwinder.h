// Follows a sample's calls outwards, through the copy of its stack.
#pragma once

#include <vector>

#include "record/samples/address_space.h"

namespace lmprof::record {

// The functions, innermost first. It ends with `functions.unknown_callers` if the copy was too
// short or some code gave no way to its caller. It ends early at the first function of
// `last_module`, if given.
std::vector<const Function*> unwind(const perf::Sample& sample, AddressSpace& space,
                                    const Functions& functions, std::string_view last_module = {});

}  // namespace lmprof::record
