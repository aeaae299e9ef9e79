// Works out each token's latency from its sequence's phases, less the cost of timing ops.
#include "analysis/phases/tokens.h"

#include <algorithm>
#include <deque>
#include <map>
#include <numeric>
#include <utility>

#include "analysis/phases/by_kind.h"
#include "stats/quantiles.h"

namespace lmprof::analysis {
namespace {

std::optional<std::int32_t> known_depth(std::int64_t depth) {
  return depth >= 0 ? std::optional(static_cast<std::int32_t>(depth)) : std::nullopt;
}

std::optional<Percentiles> percentiles_of(std::vector<double> values) {
  if (values.empty()) return std::nullopt;
  std::sort(values.begin(), values.end());
  return Percentiles{values.size(), stats::quantile(values, 0.50), stats::quantile(values, 0.95),
                     stats::quantile(values, 0.99)};
}

}  // namespace

// These types are members of TokenFinder::State, so their namespace needs a name.
namespace token_finding {

struct TokenFacts {
  bool is_timed = false;  // it is the first of an evaluation whose ops were timed
  bool has_gap = false;   // only an evaluation's first token has
  double gap_ms = 0;      // the part of its latency that lies in none of its own phases
};

struct Token {
  TokenRow row;
  TokenFacts facts;
};

// The rows are kept apart, so that they can be handed on without a copy.
struct DoneTokens {
  std::vector<TokenRow> rows;
  std::vector<TokenFacts> facts;
};

// The phase that is being added, with what the sequences need to know about it.
struct Step {
  const Phase& phase;
  bool program_samples;  // if not, each decode makes a token
};

class SequenceFollower {
 public:
  // Tokens go to `done` once they can no longer change.
  explicit SequenceFollower(DoneTokens& done) : done_(&done) {}

  void prefill(const Phase& phase, const trace::SequenceTokens& part) {
    if (std::exchange(request_, part.request) != part.request) {
      start_ns_ = phase.begin_of_request(part);
      evaluation_ms_ = probe_ms_ = 0;
    }
    if (part.follows_pause || part.input == trace::Input::kUnderWay) start_ns_.reset();
    in_prompt_ = true;
    advance(phase, part);
  }

  void decode(const Step& step, const trace::SequenceTokens& part, std::int64_t token) {
    const Phase& phase = step.phase;
    // In a program that never samples, any jump in position starts a new run. In one that does, a
    // step back is only a rejected draft or a context shift, but a jump ahead is a hole in the
    // trace.
    const bool is_new_run =
        std::exchange(request_, part.request) != part.request ||
        (!continues(part) && (!step.program_samples || part.depth > next_depth_));
    if (!start_ns_ || in_prompt_ || is_new_run || part.follows_pause) {
      start_ns_ = phase.time.begin;
      probe_ms_ = 0;
    }
    in_prompt_ = false;
    evaluation_ms_ = 0;
    advance(phase, part);
    if (step.program_samples) return;
    // A marked phase with several tokens doesn't say when each of them was made.
    if (phase.encloses && part.tokens > 1) return start_ns_.reset();
    add_row(step, {.token = token,
                   .sequence = part.sequence,
                   .depth = part.depth >= 0 ? known_depth(next_depth_) : std::nullopt});
  }

  void sample(const Step& step, const trace::SequenceTokens& part, std::int64_t token) {
    const Phase& phase = step.phase;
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
    const TokenRow* last = open_.empty() ? nullptr : &open_.back().row;
    if (last != nullptr && last->depth == row.depth) {
      // This starts another completion of the same prompt, so it has waited just as long.
      row.is_first = last->is_first;
      start_ns_ = last->time().begin;
      probe_ms_ += last->probe_ms;
      evaluation_ms_ = last->evaluation_ms;
      close_tokens();
    } else if (last != nullptr && last->is_first) {
      close_tokens();
    }
    add_row(step, row);
    in_prompt_ = false;
    share_latency();
  }

  // A drafter's work lies between the tokens of the sequence that it is for.
  void help(const Phase& phase) { probe_ms_ += phase.probe_ns / kNsPerMs; }

  void close_tokens() {
    for (const Token& token : open_) {
      done_->rows.push_back(token.row);
      done_->facts.push_back(token.facts);
    }
    open_.clear();
  }

  ReadTime last_phase_at;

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
    close_tokens();
  }

  void add_row(const Step& step, TokenRow row) {
    const Phase& phase = step.phase;
    // A sample whose evaluation was not recorded has no latency to give.
    if (start_ns_) {
      row.segment = phase.segment;
      row.end_ms = phase.time.end / kNsPerMs;
      const double all_ms = (phase.time.end - *start_ns_) / kNsPerMs;
      row.probe_ms = std::clamp(probe_ms_, 0.0, std::max(0.0, all_ms));
      row.latency_ms = all_ms - row.probe_ms;
      row.request = request_;
      row.evaluation_ms = evaluation_ms_;
      row.origin = phase.origin();
      TokenFacts& token = open_.emplace_back(Token{row, {}}).facts;
      if (evaluation_ms_ > 0) {
        token.is_timed = is_timed_;
        token.has_gap = true;
        token.gap_ms = row.latency_ms - evaluation_ms_ - row.sampling_ms.value_or(0);
      }
    }
    start_ns_ = phase.time.end;
    evaluation_ms_ = probe_ms_ = 0;
  }

  // One evaluation gives several tokens when drafts are accepted. They share its time evenly.
  void share_latency() {
    if (open_.size() > kMaxShared) return close_tokens();
    for (const auto field : {&TokenRow::latency_ms, &TokenRow::evaluation_ms}) {
      double sum = 0;
      for (const Token& token : open_) sum += token.row.*field;
      for (Token& token : open_) token.row.*field = sum / static_cast<double>(open_.size());
    }
  }

  static constexpr std::size_t kMaxShared = 256;

  DoneTokens* done_;
  std::vector<Token> open_;  // those since the last evaluation, which share its time
  bool has_evaluated_ = false;
  bool in_prompt_ = false;
  std::optional<double> start_ns_;
  std::int64_t next_depth_ = -1;
  std::uint32_t request_ = 0;
  double evaluation_ms_ = 0;
  double probe_ms_ = 0;
  bool is_timed_ = false;
};

// Timing ops also takes time between phases, as where ONNX Runtime writes its profile. This
// measures that cost by comparing the gaps of timed tokens with those of untouched ones.
class CostBetweenPhases {
 public:
  void take_out_of(DoneTokens& tokens) {
    for (std::size_t place = 0; place < tokens.rows.size(); ++place) {
      const TokenFacts& token = tokens.facts[place];
      if (token.has_gap && !tokens.rows[place].is_first)
        gaps_.push_back({tokens.rows[place].segment, token.is_timed, token.gap_ms});
    }
    std::map<int, double> cost_ms = cost_by_segment();
    for (std::size_t place = 0; place < tokens.rows.size(); ++place) {
      const TokenFacts& token = tokens.facts[place];
      if (!token.is_timed) continue;
      TokenRow& row = tokens.rows[place];
      const double ms =
          std::max(0.0, std::min({cost_ms[row.segment], token.gap_ms, row.latency_ms / 2}));
      row.latency_ms -= ms;
      row.probe_ms += ms;
    }
    constexpr std::size_t kGapsKept = 4096;  // for the next call, in a growing trace
    while (gaps_.size() > kGapsKept) gaps_.pop_front();
  }

 private:
  struct Gap {
    int segment;
    bool is_timed;
    double ms;
  };

  std::map<int, double> cost_by_segment() const {
    struct Sides {
      std::vector<double> timed;
      std::vector<double> untouched;
    };
    std::map<int, Sides> gaps_ms;
    for (const Gap& gap : gaps_) {
      Sides& sides = gaps_ms[gap.segment];
      (gap.is_timed ? sides.timed : sides.untouched).push_back(gap.ms);
    }
    std::map<int, double> cost_ms;
    for (auto& [segment, sides] : gaps_ms) {
      if (!sides.timed.empty() && !sides.untouched.empty())
        cost_ms[segment] =
            stats::median(std::move(sides.timed)) - stats::median(std::move(sides.untouched));
    }
    return cost_ms;
  }

  std::deque<Gap> gaps_;
};

}  // namespace token_finding

using namespace token_finding;

struct TokenFinder::State {
  std::map<std::pair<int, std::int32_t>, SequenceFollower> sequences;  // by segment and sequence
  DoneTokens done;
  CostBetweenPhases cost;
};

TokenFinder::TokenFinder(const trace::Definitions& defined)
    : defined_(&defined), state_(std::make_unique<State>()) {}

TokenFinder::~TokenFinder() = default;

void TokenFinder::expect(std::size_t tokens) {
  state_->done.rows.reserve(tokens);
  state_->done.facts.reserve(tokens);
}

void TokenFinder::add(const Phase& phase, bool program_samples, ReadTime now) {
  if (phase.outcome != Outcome::kFinished || phase.tokens == 0) return;
  const Step step{phase, program_samples};
  std::int64_t token = phase.token;
  for (const trace::SequenceTokens& part : phase.sequences) {
    SequenceFollower& follower =
        state_->sequences.try_emplace({phase.segment, part.sequence}, state_->done).first->second;
    follower.last_phase_at = now;
    const std::string_view name = (*defined_)[part.phase];
    if (phase.is_auxiliary) {
      follower.help(phase);
    } else if (name == kPrefill) {
      follower.prefill(phase, part);
    } else if (name == kDecode) {
      follower.decode(step, part, token++);
    } else if (name == kSampling && part.discarded == 0) {
      follower.sample(step, part, token++);
    }
  }
}

std::vector<TokenRow> TokenFinder::take(ReadTime idle_since) {
  for (auto& [key, follower] : state_->sequences) {
    if (follower.last_phase_at <= idle_since) follower.close_tokens();
  }
  // Some engines give each request a new sequence.
  constexpr std::size_t kManySequences = 4096;
  if (state_->sequences.size() > kManySequences) {
    std::erase_if(state_->sequences, [&](const auto& entry) {
      return entry.second.last_phase_at < idle_since - std::chrono::minutes(1);
    });
  }
  DoneTokens tokens = std::exchange(state_->done, {});
  if (!tokens.rows.empty()) state_->cost.take_out_of(tokens);
  std::vector<TokenRow> rows = std::move(tokens.rows);
  const auto in_order = [](const TokenRow& left, const TokenRow& right) {
    return std::tie(left.segment, left.token, left.end_ms) <
           std::tie(right.segment, right.token, right.end_ms);
  };
  if (!std::is_sorted(rows.begin(), rows.end(), in_order))
    std::stable_sort(rows.begin(), rows.end(), in_order);
  return rows;
}

std::set<int> segments_that_sample(const Phases& phases, const trace::Definitions& defined) {
  std::set<int> segments;
  ByKind<bool> seen;
  for (const Phase& phase : phases) {
    seen.of(phase, [&] {
      return defined[phase.name] == kSampling && segments.insert(phase.segment).second;
    });
  }
  return segments;
}

std::vector<TokenRow> list_tokens(const Phases& phases, const trace::Definitions& defined) {
  const std::set<int> sampling = segments_that_sample(phases, defined);
  TokenFinder finder(defined);
  // Each token has a phase of its own, and most have a second.
  finder.expect(phases.size() / 2);
  for (const Phase& phase : phases) finder.add(phase, sampling.contains(phase.segment));
  return finder.take();
}

std::vector<TokenRow> select_tokens(std::vector<TokenRow> tokens, const Filter& filter) {
  const std::size_t left_out = std::erase_if(tokens, [&](const TokenRow& row) {
    return !filter.has_in_range(row.segment, row.origin) ||
           (filter.phase && *filter.phase != (row.is_first ? kPrefill : kDecode)) ||
           filter.request.value_or(row.request) != row.request;
  });
  if (left_out > tokens.size()) tokens.shrink_to_fit();
  return tokens;
}

std::optional<double> tokens_per_second(std::span<const double> latencies_ms) {
  const double all_ms = std::accumulate(latencies_ms.begin(), latencies_ms.end(), 0.0);
  if (all_ms <= 0) return std::nullopt;
  return static_cast<double>(latencies_ms.size()) * 1000 / all_ms;
}

std::span<const TokenRow> tokens_of_segment(std::span<const TokenRow> tokens, int segment) {
  const auto found = std::ranges::equal_range(tokens, segment, {}, &TokenRow::segment);
  return {found.begin(), found.end()};
}

void add_latencies(std::span<const TokenRow> tokens, std::optional<int> segment, Totals& totals) {
  std::vector<double> first;
  std::vector<double> later;
  for (const TokenRow& token : segment ? tokens_of_segment(tokens, *segment) : tokens)
    (token.is_first ? first : later).push_back(token.latency_ms);
  totals.generated_per_second = tokens_per_second(later);
  totals.first_token = percentiles_of(std::move(first));
  totals.token_latency = percentiles_of(std::move(later));
}

}  // namespace lmprof::analysis
