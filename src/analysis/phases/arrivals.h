// Finds when a server's requests arrived, and what they waited for until the first work on them.
#pragma once

#include <span>

#include "analysis/phases/phase_log.h"

namespace lmprof::analysis {

// What is known about a server apart from its phases.
struct ServerLog {
  std::vector<Interval> unanswered;          // as trace::Unanswered has them
  std::map<std::int32_t, double> starts_ns;  // of its processes, by id
  std::map<int, double> start_ups_ns;        // by segment, for a process that the sensors missed
};

struct ArrivingRequest {
  RequestRow* row;
  const Phase* first_batch;
};

// Sets each row's `queued_ms` if its arrival can be told, and adds that time to its `wait`. The
// requests come in order of their first batches.
void add_arrivals(std::span<const ArrivingRequest> requests, const Phases& phases,
                  const ServerLog& server, const trace::Definitions& defined);

}  // namespace lmprof::analysis
