// A server's requests, or a chat's turns: each prompt with its answer.
#pragma once

#include "analysis/phases/arrivals.h"

namespace lmprof::analysis {

// Lists the requests whose first batch passes the filter, in order.
std::vector<RequestRow> list_requests(const Phases& phases, std::span<const TokenRow> all_tokens,
                                      const Filter& filter, const ServerLog& server,
                                      const trace::Definitions& defined);

}  // namespace lmprof::analysis
