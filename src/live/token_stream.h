// Finds tokens with the report's own analysis::list_tokens, run on each sequence's last few phases.
#pragma once

#include "analysis/phases/phase_log.h"
#include "live/status.h"

namespace lmprof::live {

class TokenStream {
 public:
  explicit TokenStream(const trace::Definitions& defined) : defined_(&defined) {}

  // Learns early whether a context samples, which decides what a token is.
  void add(const trace::PhaseBegin& begin);
  void add(const analysis::Phase& settled);
  // Counts the tokens whose latency can no longer change.
  void count_into(Tokens& tokens);

 private:
  struct Sequence {
    std::deque<analysis::Phase> phases;  // each with this sequence's part alone
    std::size_t counted = 0;             // so many of them are kept only as what came before
    Clock::time_point last_added;
  };

  bool is_evaluation(const analysis::Phase& phase) const;
  std::vector<analysis::TokenRow> tokens_of(const Sequence& sequence, std::size_t phases) const;
  void take_tokens(Sequence& sequence, std::vector<analysis::TokenRow>& rows) const;
  void forget_the_past(Sequence& sequence) const;

  const trace::Definitions* defined_;
  std::map<std::pair<trace::ContextId, std::int32_t>, Sequence> sequences_;
  std::set<trace::ContextId> sampling_contexts_;
  trace::StringId sampling_{};
};

}  // namespace lmprof::live
