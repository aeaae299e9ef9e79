// Describes ggml's ops: the kind of each, and the FLOPs and bytes of one execution.
#pragma once

#include "engines/ops.h"

namespace lmprof::engines::ggml {

extern const Ops kOps;

}  // namespace lmprof::engines::ggml
