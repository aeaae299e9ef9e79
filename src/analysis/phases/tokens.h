// Follows each sequence to find when its tokens were done.
//
// A token is done when it has been sampled. Its latency runs from the sequence's previous token,
// so it includes all that the program did in between. An answer's first token is timed from the
// start of its prompt's evaluation, or of an encoder's before it. In a program that never samples,
// a decode makes a token. A token that a pause held up has no latency, and so no row.
#pragma once

#include <chrono>
#include <memory>
#include <set>
#include <span>

#include "analysis/phases/phase_log.h"

namespace lmprof::analysis {

// When an event was read from a trace that is still being written.
using ReadTime = std::chrono::steady_clock::time_point;

class TokenFinder {
 public:
  explicit TokenFinder(const trace::Definitions& defined);
  ~TokenFinder();

  // Makes room for so many tokens.
  void expect(std::size_t tokens);
  // The phases must be settled, and come in order.
  void add(const Phase& phase, bool program_samples, ReadTime now = {});
  // Returns the tokens that no earlier call has returned, ordered by segment and number. Accepted
  // drafts share the time of their evaluation, so the tokens of a sequence's last evaluation may
  // still change. Those are left for a later call, unless the sequence has had no phase after
  // `idle_since`.
  std::vector<TokenRow> take(ReadTime idle_since = ReadTime::max());

 private:
  struct State;

  const trace::Definitions* defined_;
  std::unique_ptr<State> state_;
};

std::set<int> segments_that_sample(const Phases& phases, const trace::Definitions& defined);

// All tokens of a whole trace.
std::vector<TokenRow> list_tokens(const Phases& phases, const trace::Definitions& defined);

// A token spans several phases, so a filter on the phase's name selects first tokens by "prefill",
// and the others by "decode".
std::vector<TokenRow> select_tokens(std::vector<TokenRow> tokens, const Filter& filter);

// The rate of one sequence whose tokens have these latencies.
std::optional<double> tokens_per_second(std::span<const double> latencies_ms);

// Those of one segment, among tokens in the order of list_tokens.
std::span<const TokenRow> tokens_of_segment(std::span<const TokenRow> tokens, int segment);

// Fills in `first_token`, `token_latency` and `generated_per_second`, for one segment or for all.
void add_latencies(std::span<const TokenRow> tokens, std::optional<int> segment, Totals& totals);

}  // namespace lmprof::analysis
