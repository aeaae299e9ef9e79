// A server's requests, or a chat's turns: each prompt with its answer.
#pragma once

#include "analysis/phases/arrivals.h"

namespace lmprof::analysis {

// In order.
std::vector<RequestRow> list_requests(const Phases& phases, std::span<const TokenRow> all_tokens,
                                      const ServerLog& server, const trace::Definitions& defined);

// Those whose first batch passes the filter.
std::vector<RequestRow> select_requests(std::vector<RequestRow> requests, const Filter& filter);

}  // namespace lmprof::analysis
