// Records which experts a token chose, when the CPU is about to multiply with them.
#pragma once

#include <atomic>

#include "probe/engines/ggml/tensor.h"
#include "probe/runtime/session.h"

namespace lmprof::probe::ggml {

// MUL_MAT_ID's number in this release, once a graph has had that op.
inline constinit std::atomic<std::int32_t> experts_op = -1;

// Call it on one thread, after the nodes before this one have run. Leaves out batches of several
// tokens.
void write_chosen_experts(const Tensor& node, Id phase);

}  // namespace lmprof::probe::ggml
