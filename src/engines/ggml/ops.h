// Describes ggml's ops: the kind of each, and the FLOPs and bytes of one execution.
#pragma once

#include "engines/ops.h"

namespace lmprof::engines::ggml {

extern const Ops kOps;

// For one element. 0 if the type is unknown.
double bytes_of_type(const std::string& type);

}  // namespace lmprof::engines::ggml
