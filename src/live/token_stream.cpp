#include "live/token_stream.h"

#include <algorithm>
#include <numeric>

#include "analysis/phases/tokens.h"

namespace lmprof::live {
namespace {

using analysis::Phase;
using analysis::TokenRow;

constexpr std::size_t kMostSequencePhases = 4096;
constexpr std::size_t kMostSequences = 4096;

}  // namespace

void TokenStream::add(const trace::PhaseBegin& begin) {
  if ((*defined_)[begin.name] != analysis::kSampling) return;
  sampling_ = begin.name;
  sampling_contexts_.insert(begin.context);
}

void TokenStream::add(const Phase& settled) {
  if (settled.outcome != analysis::Outcome::kFinished || settled.tokens == 0 || settled.is_help)
    return;
  Phase own = settled;
  own.segment = 0;
  own.token = 0;
  for (const trace::SequenceTokens& part : settled.sequences) {
    const std::string& name = (*defined_)[part.phase];
    if (name != analysis::kPrefill && name != analysis::kDecode && name != analysis::kSampling)
      continue;
    if (name == analysis::kSampling && part.discarded > 0) continue;
    own.sequences = {part};
    Sequence& sequence = sequences_[{settled.context, part.sequence}];
    sequence.phases.push_back(own);
    sequence.last_added = Clock::now();
  }
}

bool TokenStream::is_evaluation(const Phase& phase) const {
  return (*defined_)[phase.sequences.front().phase] != analysis::kSampling;
}

std::vector<TokenRow> TokenStream::tokens_of(const Sequence& sequence, std::size_t phases) const {
  std::deque<Phase> first(sequence.phases.begin(),
                          sequence.phases.begin() + static_cast<std::ptrdiff_t>(phases));
  // An empty phase, which stands for the sampling that lies outside these.
  if (sampling_contexts_.contains(sequence.phases.front().context))
    first.push_back({.name = sampling_});
  return analysis::list_tokens(first, {}, *defined_);
}

// The next token's latency depends on nothing before the evaluation that gave the last one.
void TokenStream::forget_the_past(Sequence& sequence) const {
  std::deque<Phase>& phases = sequence.phases;
  const bool samples = sampling_contexts_.contains(phases.front().context);
  std::size_t last_evaluation = 0;
  std::size_t unneeded = 0;
  for (std::size_t place = 0; place < sequence.counted; ++place) {
    if (is_evaluation(phases[place])) last_evaluation = place;
    const std::string& name = (*defined_)[phases[place].sequences.front().phase];
    if (name == (samples ? analysis::kSampling : analysis::kDecode)) unneeded = last_evaluation;
  }
  // A server of embeddings never makes a token.
  if (sequence.counted > kMostSequencePhases)
    unneeded = std::max(unneeded, sequence.counted - kMostSequencePhases);
  phases.erase(phases.begin(), phases.begin() + static_cast<std::ptrdiff_t>(unneeded));
  sequence.counted -= unneeded;
}

void TokenStream::take_tokens(Sequence& sequence, std::vector<TokenRow>& rows) const {
  std::size_t ready = sequence.phases.size();
  if (ready == sequence.counted) return;
  // Accepted drafts share their evaluation's time, and more of the last one's may be on their way.
  if (Clock::now() - sequence.last_added < kPatience) {
    while (ready > sequence.counted && !is_evaluation(sequence.phases[--ready])) {
    }
    if (ready == sequence.counted && sequence.phases.size() < 2 * kMostSequencePhases) return;
    if (ready == sequence.counted) ready = sequence.phases.size();
  }
  const std::vector<TokenRow> all = tokens_of(sequence, ready);
  rows.insert(rows.end(), all.begin() + std::ssize(tokens_of(sequence, sequence.counted)),
              all.end());
  sequence.counted = ready;
  forget_the_past(sequence);
}

void TokenStream::count_into(Tokens& tokens) {
  std::vector<TokenRow> rows;
  for (auto& [key, sequence] : sequences_) take_tokens(sequence, rows);
  // Some engines give each request a new sequence.
  while (sequences_.size() > kMostSequences) {
    sequences_.erase(std::min_element(sequences_.begin(), sequences_.end(),
                                      [](const auto& left, const auto& right) {
                                        return left.second.last_added < right.second.last_added;
                                      }));
  }

  std::stable_sort(rows.begin(), rows.end(), [](const TokenRow& left, const TokenRow& right) {
    return left.end_ms < right.end_ms;
  });
  for (const TokenRow& row : rows) {
    (row.is_first ? tokens.first : tokens.later).add(row.latency_ms);
    if (row.is_first) tokens.last_first_ms = row.latency_ms;
    if (!row.is_first) tokens.recent_ms.push_back(row.latency_ms);
    if (tokens.recent_ms.size() > Tokens::kMostRecent) tokens.recent_ms.pop_front();
  }
  const double recent_ms = std::accumulate(tokens.recent_ms.begin(), tokens.recent_ms.end(), 0.0);
  if (recent_ms > 0)
    tokens.recent_per_second = static_cast<double>(tokens.recent_ms.size()) * 1000 / recent_ms;
}

}  // namespace lmprof::live
