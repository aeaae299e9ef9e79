// The reasons that a report gives for time in a graph whose nodes were not recorded, and the span
// that marks such time.
#pragma once

#include "probe/runtime/thread_ring.h"

namespace lmprof::probe::ggml {

namespace reasons {
inline constinit StaticName lost{"kernel events were lost"};
inline constinit StaticName aborted{"the graph was aborted"};
inline constinit StaticName unknown_layout{"unknown ggml release"};
inline constinit StaticName no_slots{"this build of ggml has no per-op call to hook"};
inline constinit StaticName unknown_fusion{"ggml skipped or fused nodes in a way that isn't known"};
}  // namespace reasons

inline void mark_unobserved(Id phase, StaticName& reason, Ticks begin, Ticks end) {
  emit(abi::Priority::kPhase, end,
       abi::SpanRecord{begin, end, phase, reason.id(), abi::SpanKind::kUnobserved});
}

}  // namespace lmprof::probe::ggml
