// The BLAS back end has no call per node. A node dequantises its weights and then calls
// cblas_sgemm once per plane, so the last of those calls ends it and starts the next.
#pragma once

#include "probe/engines/ggml/lanes.h"

namespace lmprof::probe::ggml {

void begin_blas_run(Library& library, const Run& run);
void end_blas_run();

}  // namespace lmprof::probe::ggml
