// What ggml's ops are, and what one run of one has to do, from its shapes and types.
#pragma once

#include "engines/ops.h"

namespace lmprof::engines::ggml {

extern const Ops kOps;

}  // namespace lmprof::engines::ggml
