// Follows each sequence to find when its tokens were done.
//
// A token is done when it has been sampled. Its latency runs from the sequence's previous token,
// so it includes all that the program did in between. An answer's first token is timed from the
// start of its prompt's evaluation, or of an encoder's before it. In a program that never samples,
// a decode makes a token. One that a pause held up has no latency, and so no row.
#pragma once

#include <span>

#include "analysis/phases/phase_log.h"

namespace lmprof::analysis {

// The name filter does not apply: a token spans phases.
std::vector<TokenRow> list_tokens(const std::deque<Phase>& phases, const Filter& filter,
                                  const trace::Definitions& defined);

// Fills in `first_token` and `token_latency`, for one segment or for all.
void add_latencies(std::span<const TokenRow> tokens, std::optional<int> segment, Totals& totals);

}  // namespace lmprof::analysis
