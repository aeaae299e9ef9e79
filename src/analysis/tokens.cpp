#include "analysis/tokens.h"

#include <algorithm>
#include <map>

namespace lmprof::analysis {
namespace {

std::optional<std::int32_t> known_depth(std::int64_t depth) {
  return depth >= 0 ? std::optional(static_cast<std::int32_t>(depth)) : std::nullopt;
}

class SequenceFollower {
 public:
  SequenceFollower(const Filter& filter, std::vector<TokenRow>& rows)
      : filter_(&filter), rows_(&rows) {}

  void prefill(const Phase& phase, const trace::SequenceTokens& part) {
    finish_unsampled();
    if (!in_prompt_ || !continues(part)) {
      start_ns_ = phase.time.begin;
      evaluation_ms_ = 0;
    }
    in_prompt_ = true;
    advance(phase, part);
  }

  void decode(const Phase& phase, const trace::SequenceTokens& part, std::int64_t token) {
    const bool was_unsampled = unsampled_ != nullptr;
    finish_unsampled();
    // Without sampling there is no sign of a new run but its position.
    if (!start_ns_ || in_prompt_ || (was_unsampled && !continues(part))) {
      start_ns_ = phase.time.begin;
    }
    in_prompt_ = false;
    evaluation_ms_ = 0;
    advance(phase, part);
    unsampled_ = &phase;
    unsampled_row_ = {.token = token,
                      .sequence = part.sequence,
                      .depth = part.depth >= 0 ? known_depth(next_depth_) : std::nullopt};
  }

  void sample(const Phase& phase, const trace::SequenceTokens& part) {
    unsampled_ = nullptr;
    add_row(phase, {.token = phase.token,
                    .sequence = part.sequence,
                    .depth = known_depth(part.depth),
                    .is_first = in_prompt_,
                    .sampling_ms = phase.total_ms()});
    in_prompt_ = false;
  }

  void finish_unsampled() {
    if (unsampled_ != nullptr) add_row(*unsampled_, unsampled_row_);
    unsampled_ = nullptr;
  }

  // In a program that samples, a last decode with no sample after it made no token.
  void finish(bool program_samples) {
    if (!program_samples) finish_unsampled();
  }

 private:
  bool continues(const trace::SequenceTokens& part) const {
    return part.depth < 0 || part.depth == next_depth_;
  }

  void advance(const Phase& phase, const trace::SequenceTokens& part) {
    next_depth_ = std::int64_t{part.depth} + part.tokens;
    evaluation_ms_ += phase.total_ms();
  }

  void add_row(const Phase& phase, TokenRow row) {
    row.segment = phase.segment;
    row.end_ms = phase.time.end / kNsPerMs;
    row.latency_ms = (phase.time.end - start_ns_.value_or(phase.time.begin)) / kNsPerMs;
    row.evaluation_ms = evaluation_ms_;
    // A sample whose evaluation was not recorded has no latency to give.
    if (start_ns_ && is_in_range(phase, *filter_)) rows_->push_back(row);
    start_ns_ = phase.time.end;
    evaluation_ms_ = 0;
  }

  const Filter* filter_;
  std::vector<TokenRow>* rows_;
  bool in_prompt_ = false;
  std::optional<double> start_ns_;
  std::int64_t next_depth_ = 0;
  double evaluation_ms_ = 0;
  const Phase* unsampled_ = nullptr;
  TokenRow unsampled_row_;
};

// Between the two nearest ranks, as NumPy and R do by default.
std::optional<Percentiles> percentiles_of(std::vector<double> values) {
  if (values.empty()) return std::nullopt;
  std::sort(values.begin(), values.end());
  const auto at = [&](double fraction) {
    const double rank = fraction * static_cast<double>(values.size() - 1);
    const auto below = static_cast<std::size_t>(rank);
    const double above = values[std::min(below + 1, values.size() - 1)];
    return values[below] + (above - values[below]) * (rank - static_cast<double>(below));
  };
  return Percentiles{values.size(), at(0.50), at(0.95), at(0.99)};
}

}  // namespace

std::vector<TokenRow> list_tokens(const std::deque<Phase>& phases, const Filter& filter,
                                  const trace::Definitions& defined) {
  std::vector<TokenRow> rows;
  std::map<std::pair<int, std::int32_t>, SequenceFollower> followers;
  std::map<int, bool> segment_samples;
  for (const Phase& phase : phases) {
    if (phase.outcome != Outcome::kFinished || phase.tokens == 0) continue;
    std::int64_t token = phase.token;
    for (const trace::SequenceTokens& part : phase.sequences) {
      SequenceFollower& follower =
          followers.try_emplace({phase.segment, part.sequence}, filter, rows).first->second;
      const std::string& name = defined[part.phase];
      if (name == kPrefill) follower.prefill(phase, part);
      if (name == kDecode) follower.decode(phase, part, token++);
      if (name == kSampling) {
        follower.sample(phase, part);
        segment_samples[phase.segment] = true;
      }
    }
  }
  for (auto& [key, follower] : followers) follower.finish(segment_samples[key.first]);
  std::stable_sort(rows.begin(), rows.end(), [](const TokenRow& left, const TokenRow& right) {
    return std::tie(left.segment, left.token) < std::tie(right.segment, right.token);
  });
  return rows;
}

void add_latencies(std::span<const TokenRow> tokens, std::optional<int> segment, Totals& totals) {
  std::vector<double> first;
  std::vector<double> later;
  for (const TokenRow& token : tokens) {
    if (segment && token.segment != *segment) continue;
    (token.is_first ? first : later).push_back(token.latency_ms);
  }
  totals.first_token = percentiles_of(std::move(first));
  totals.token_latency = percentiles_of(std::move(later));
}

}  // namespace lmprof::analysis
