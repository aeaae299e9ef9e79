// Learns from llama-server's log which of its tasks a slot works on, so that a request in the trace
// can be found in that log.
#pragma once

#include "probe/engines/llama/library.h"

namespace lmprof::probe::llama {

// The number of the task that the slot last got, plus one. Gives it once, and then 0.
std::uint32_t take_task_of(SequenceId slot);

}  // namespace lmprof::probe::llama
