// Times the nodes of ggml's BLAS back end, which has no hookable call for each node. A node
// dequantises its weights and then calls cblas_sgemm once for each plane of its result. So the call
// for the last plane ends that node and starts the next.
#pragma once

#include "probe/engines/ggml/lanes.h"

namespace lmprof::probe::ggml {

void begin_blas_run(Library& library, const Run& run);
void end_blas_run();

}  // namespace lmprof::probe::ggml
