#include "analysis/phases/tokens.h"

#include <algorithm>
#include <array>
#include <map>
#include <numeric>
#include <set>
#include <utility>

#include "analysis/quantiles.h"

namespace lmprof::analysis {
namespace {

std::optional<std::int32_t> known_depth(std::int64_t depth) {
  return depth >= 0 ? std::optional(static_cast<std::int32_t>(depth)) : std::nullopt;
}

struct Made {
  std::vector<TokenRow> rows;
  std::vector<const Phase*> last_phases;  // of each row
  // The time of a token that lies in none of its phases, by whether its ops were timed.
  struct Gap {
    double ms = 0;
    bool is_timed = false;
  };
  std::vector<Gap> gaps;  // of each row
};

class SequenceFollower {
 public:
  // In a program that never samples, each decode makes a token.
  SequenceFollower(bool program_samples, Made& made)
      : program_samples_(program_samples), made_(&made) {}

  void prefill(const Phase& phase, const trace::SequenceTokens& part) {
    if (std::exchange(request_, part.request) != part.request) {
      start_ns_ = phase.begin_of_request(part);
      evaluation_ms_ = probe_ms_ = 0;
    }
    if (part.follows_pause) start_ns_.reset();
    in_prompt_ = true;
    advance(phase, part);
  }

  void decode(const Phase& phase, const trace::SequenceTokens& part, std::int64_t token) {
    // Without sampling there is no sign of a new run but its position. With it, a step back is a
    // rejected draft or a context shift, and a jump ahead is a hole in the trace.
    const bool is_new_run = std::exchange(request_, part.request) != part.request ||
                            (!continues(part) && (!program_samples_ || part.depth > next_depth_));
    if (!start_ns_ || in_prompt_ || is_new_run || part.follows_pause) {
      start_ns_ = phase.time.begin;
      probe_ms_ = 0;
    }
    in_prompt_ = false;
    evaluation_ms_ = 0;
    advance(phase, part);
    if (program_samples_) return;
    // A marked phase with several tokens doesn't say when each of them was made.
    if (phase.encloses && part.tokens > 1) return start_ns_.reset();
    add_row(phase, {.token = token,
                    .sequence = part.sequence,
                    .depth = part.depth >= 0 ? known_depth(next_depth_) : std::nullopt});
  }

  void sample(const Phase& phase, const trace::SequenceTokens& part, std::int64_t token) {
    // Where batches could not be read, nothing tells a request's first token from its others.
    if (!has_evaluated_) {
      start_ns_ = phase.time.end;
      request_ = part.request;
      return;
    }
    if ((next_depth_ >= 0 && part.depth > next_depth_) || part.follows_pause) start_ns_.reset();
    probe_ms_ += phase.probe_ns / kNsPerMs / static_cast<double>(phase.sequences.size());
    TokenRow row{.token = token,
                 .sequence = part.sequence,
                 .depth = known_depth(part.depth),
                 .is_first = in_prompt_,
                 .sampling_ms = phase.total_ms() / static_cast<double>(phase.sequences.size())};
    const TokenRow* last =
        since_evaluation_.empty() ? nullptr : &made_->rows[since_evaluation_.back()];
    if (last != nullptr && last->depth == row.depth) {
      // Another completion of the same prompt, which has waited just as long.
      row.is_first = last->is_first;
      start_ns_ = last->time().begin;
      probe_ms_ += last->probe_ms;
      evaluation_ms_ = last->evaluation_ms;
      since_evaluation_.clear();
    } else if (last != nullptr && last->is_first) {
      since_evaluation_.clear();
    }
    add_row(phase, row);
    in_prompt_ = false;
    share_latency();
  }

  // A drafter's work lies between the tokens of the sequence that it is for.
  void help(const Phase& phase) { probe_ms_ += phase.probe_ns / kNsPerMs; }

 private:
  bool continues(const trace::SequenceTokens& part) const {
    return part.depth < 0 || part.depth == next_depth_;
  }

  void advance(const Phase& phase, const trace::SequenceTokens& part) {
    next_depth_ = part.depth >= 0 ? std::int64_t{part.depth} + part.tokens : -1;
    evaluation_ms_ += phase.total_ms();
    probe_ms_ += phase.probe_ns / kNsPerMs;
    is_timed_ = !phase.untouched;
    has_evaluated_ = true;
    since_evaluation_.clear();
  }

  void add_row(const Phase& phase, TokenRow row) {
    // A sample whose evaluation was not recorded has no latency to give.
    if (start_ns_) {
      row.segment = phase.segment;
      row.end_ms = phase.time.end / kNsPerMs;
      const double all_ms = (phase.time.end - *start_ns_) / kNsPerMs;
      row.probe_ms = std::clamp(probe_ms_, 0.0, std::max(0.0, all_ms));
      row.latency_ms = all_ms - row.probe_ms;
      row.request = request_;
      row.evaluation_ms = evaluation_ms_;
      since_evaluation_.push_back(made_->rows.size());
      made_->rows.push_back(row);
      made_->last_phases.push_back(&phase);
      made_->gaps.push_back({row.latency_ms - evaluation_ms_ - row.sampling_ms.value_or(0),
                             is_timed_ && evaluation_ms_ > 0});
    }
    start_ns_ = phase.time.end;
    evaluation_ms_ = probe_ms_ = 0;
  }

  // One evaluation gives several tokens when drafts are accepted. They share its time evenly.
  void share_latency() {
    const std::size_t count = since_evaluation_.size();
    if (count > kMostShared) since_evaluation_.clear();
    if (count < 2 || count > kMostShared) return;
    for (const auto field : {&TokenRow::latency_ms, &TokenRow::evaluation_ms}) {
      double sum = 0;
      for (const std::size_t place : since_evaluation_) sum += made_->rows[place].*field;
      for (const std::size_t place : since_evaluation_) {
        made_->rows[place].*field = sum / static_cast<double>(count);
      }
    }
  }

  static constexpr std::size_t kMostShared = 256;

  bool program_samples_;
  Made* made_;
  std::vector<std::size_t> since_evaluation_;  // places in `made_`
  bool has_evaluated_ = false;
  bool in_prompt_ = false;
  std::optional<double> start_ns_;
  std::int64_t next_depth_ = -1;
  std::uint32_t request_ = 0;
  double evaluation_ms_ = 0;
  double probe_ms_ = 0;
  bool is_timed_ = false;
};

// Timing ops also costs between phases, as where ONNX Runtime writes its profile. That shows in the
// gaps of timed tokens, against those of untouched ones.
void take_out_cost_between_phases(Made& made) {
  std::map<int, std::array<std::vector<double>, 2>> gaps_ms;  // by segment, and untouched first
  for (std::size_t place = 0; place < made.rows.size(); ++place) {
    const TokenRow& row = made.rows[place];
    if (!row.is_first && row.evaluation_ms > 0)
      gaps_ms[row.segment][made.gaps[place].is_timed ? 1 : 0].push_back(made.gaps[place].ms);
  }
  std::map<int, double> cost_ms;
  for (auto& [segment, gaps] : gaps_ms) {
    if (!gaps[0].empty() && !gaps[1].empty())
      cost_ms[segment] = median(std::move(gaps[1])) - median(std::move(gaps[0]));
  }
  for (std::size_t place = 0; place < made.rows.size() && !cost_ms.empty(); ++place) {
    TokenRow& row = made.rows[place];
    if (!made.gaps[place].is_timed) continue;
    const double ms =
        std::max(0.0, std::min({cost_ms[row.segment], made.gaps[place].ms, row.latency_ms / 2}));
    row.latency_ms -= ms;
    row.probe_ms += ms;
  }
}

std::optional<Percentiles> percentiles_of(std::vector<double> values) {
  if (values.empty()) return std::nullopt;
  std::sort(values.begin(), values.end());
  return Percentiles{values.size(), quantile(values, 0.50), quantile(values, 0.95),
                     quantile(values, 0.99)};
}

}  // namespace

std::vector<TokenRow> list_tokens(const std::deque<Phase>& phases, const Filter& filter,
                                  const trace::Definitions& defined) {
  std::set<int> sampling_segments;
  for (const Phase& phase : phases) {
    if (defined[phase.name] == kSampling) sampling_segments.insert(phase.segment);
  }
  Made made;
  made.rows.reserve(phases.size());
  std::map<std::pair<int, std::int32_t>, SequenceFollower> followers;
  for (const Phase& phase : phases) {
    if (phase.outcome != Outcome::kFinished || phase.tokens == 0) continue;
    std::int64_t token = phase.token;
    const bool samples = sampling_segments.contains(phase.segment);
    for (const trace::SequenceTokens& part : phase.sequences) {
      SequenceFollower& follower =
          followers.try_emplace({phase.segment, part.sequence}, samples, made).first->second;
      const std::string& name = defined[part.phase];
      if (phase.is_help) {
        follower.help(phase);
      } else if (name == kPrefill) {
        follower.prefill(phase, part);
      } else if (name == kDecode) {
        follower.decode(phase, part, token++);
      } else if (name == kSampling && part.discarded == 0) {
        follower.sample(phase, part, token++);
      }
    }
  }
  if (std::ranges::any_of(phases, &Phase::untouched)) take_out_cost_between_phases(made);
  std::vector<TokenRow> rows = std::move(made.rows);
  std::size_t kept = 0;
  for (std::size_t place = 0; place < rows.size(); ++place) {
    const std::string name = rows[place].is_first ? kPrefill : kDecode;
    if (is_in_range(*made.last_phases[place], filter) && filter.phase.value_or(name) == name)
      rows[kept++] = rows[place];
  }
  rows.resize(kept);
  const auto in_order = [](const TokenRow& left, const TokenRow& right) {
    return std::tie(left.segment, left.token) < std::tie(right.segment, right.token);
  };
  if (!std::is_sorted(rows.begin(), rows.end(), in_order))
    std::stable_sort(rows.begin(), rows.end(), in_order);
  return rows;
}

void add_latencies(std::span<const TokenRow> tokens, std::optional<int> segment, Totals& totals) {
  std::vector<double> first;
  std::vector<double> later;
  for (const TokenRow& token : tokens) {
    if (segment && token.segment != *segment) continue;
    (token.is_first ? first : later).push_back(token.latency_ms);
  }
  const double later_ms = std::accumulate(later.begin(), later.end(), 0.0);
  if (later_ms > 0)
    totals.generated_per_second = static_cast<double>(later.size()) * 1000 / later_ms;
  totals.first_token = percentiles_of(std::move(first));
  totals.token_latency = percentiles_of(std::move(later));
}

}  // namespace lmprof::analysis
