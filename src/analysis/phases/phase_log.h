// Pairs the begins and ends of phases, and numbers tokens and segments as they come. A segment is
// the work of one engine context.
#pragma once

#include <map>
#include <unordered_map>
#include <utility>

#include "analysis/block_list.h"
#include "analysis/filter.h"
#include "analysis/intervals.h"
#include "analysis/phases/phase_parts.h"
#include "analysis/phases/phase_places.h"
#include "analysis/summary.h"
#include "trace/reader.h"

namespace lmprof::analysis {

// A phase that didn't finish did an unknown part of its work, so it would skew the rates of those
// that did. It is reported under a name of its own, with no tokens. So is a phase during which
// its process was stopped.
enum class Outcome : std::uint8_t { kFinished, kFailed, kUnfinished, kPaused };

// An hour has over a million, so each byte here counts.
struct Phase {
  // The `round` of a timed step that stalled (see step_stalls.h). No other is estimated from it.
  static constexpr std::uint8_t kStalled = 255;

  trace::PhaseId id = 0;
  trace::StringId name{};
  trace::TrackId track{};
  trace::ContextId context = 0;
  trace::PhaseDetail detail{};
  Outcome outcome = Outcome::kUnfinished;
  bool has_end : 1 = false;     // without one, it lasts until its last event
  bool is_settled : 1 = false;  // WorkCounter has fixed its `time` and its `split`
  bool encloses : 1 = false;    // other phases of its thread may lie inside it
  bool tokens_unknown : 1 = false;
  bool is_compared : 1 = false;     // StepStalls wants its kernels
  bool awaits_verdict : 1 = false;  // so its `round` may still become kStalled
  bool awaits_end : 1 = false;      // while its work is counted again
  bool has_late_work : 1 = false;   // some came after it was settled
  bool untouched = false;           // its ops were not timed, while those of others like it were
  bool is_thinned = false;          // `record --keep` has dropped its kernels and spans
  bool is_auxiliary =
      false;               // it ran in another context that serves this one, such as a draft model
  std::uint8_t round = 0;  // how many stretches of untouched steps of its size came before it
  bool is_unobserved = false;  // for `split`
  int segment = 0;
  std::int64_t token = -1;  // the generated token that it works towards; -1 if none
  double called_ns = 0;
  Interval time;             // settling shifts it to when the device did the work
  double paused_ns = 0;      // includes the time of the phases that it encloses
  double probe_ns = 0;       // what timing its ops took
  std::uint32_t ops = 0;     // how many were timed
  std::uint32_t tokens = 0;  // includes the discarded ones
  std::uint32_t padding = 0;
  std::uint32_t calls = 1;
  PhaseParts sequences;
  // For `split`. Most phases are all host work or all unobserved, and go without.
  Boxed<TimeSplit> parts;
  std::optional<double> energy_j;

  // Where its time went, once it is settled.
  TimeSplit split() const { return parts ? *parts : undivided(); }
  void set_split(const TimeSplit& split);
  TimeSplit undivided() const {
    const double ms = std::max(0.0, time.length() - paused_ns) / kNsPerMs;
    return is_unobserved ? TimeSplit{.unobserved_ms = ms} : TimeSplit{.host_ms = ms};
  }

  std::optional<std::uint64_t> known_tokens() const {
    return tokens_unknown ? std::nullopt : std::optional<std::uint64_t>(tokens);
  }
  Origin origin() const { return {token, called_ns}; }
  bool is_evaluation() const { return detail != trace::PhaseDetail::kHostOnly; }
  bool has_timed_ops() const {
    return is_evaluation() && !untouched && detail != trace::PhaseDetail::kKernelsLeftOut;
  }
  bool lacks_its_ops() const { return is_thinned && (is_evaluation() || ops > 0); }
  // How many tokens each of its tokens attends to, on average.
  std::optional<double> mean_depth() const;
  double total_ms() const { return std::max(0.0, time.length() - paused_ns - probe_ns) / kNsPerMs; }
  // The fraction of its time that goes to one sequence, in proportion to their tokens.
  double share_of(const trace::SequenceTokens& part) const;
  // When the request that starts with `part` began, counting an encoder's or a drafter's work.
  double begin_of_request(const trace::SequenceTokens& part) const {
    return part.lead_ns > 0 ? called_ns - part.lead_ns : time.begin;
  }
};

using Phases = BlockList<Phase>;

// Such as "decode", or "decode-unfinished".
std::string label_of(const Phase& phase, const trace::Definitions& defined);

// Whether the phase passes every filter but the one on its name.
bool is_in_range(const Phase& phase, const Filter& filter);

class PhaseLog {
 public:
  explicit PhaseLog(const trace::Reader& reader) : reader_(&reader) {}

  // Returns whether the phase is new. A begin may come again, with more details.
  bool begin(const trace::PhaseBegin& begin);
  // Returns whether it ends a phase that is open.
  bool end(const trace::PhaseEnd& end);
  // Adds a phase as it once was in a log. Its id must be new to this one.
  void restore(Phase phase);
  // Null if there is no such phase.
  const Phase* find(trace::PhaseId id) const;
  Phase* find(trace::PhaseId id) { return const_cast<Phase*>(std::as_const(*this).find(id)); }

  // Marks a phase as failed if it has no end although its thread went on. Where no events were
  // lost, that means that an exception left it.
  void fail_abandoned_phases();

  // Phases such as loading and tokenizing have no context. This gives each the segment that its
  // process evaluates next, or else the one that it evaluated last.
  void assign_remaining_segments();

  // Bounds the log of a growing trace. It keeps at least the newest `kept` settled phases, and as
  // many open ones. Returns the ids of the phases that it dropped. Pointers to phases become
  // invalid.
  std::vector<trace::PhaseId> forget_old_phases(std::size_t kept);

  const Phases& phases() const { return phases_; }
  Phases& phases() { return phases_; }
  // The context of each segment, starting with segment 1. Incomplete once phases are forgotten.
  const std::vector<trace::ContextId>& segment_contexts() const { return segment_contexts_; }

 private:
  struct SegmentState {
    int number = 0;
    std::int64_t tokens_made = 0;
    std::int64_t decoded_not_sampled = 0;
    bool samples = false;
  };

  struct Rounds {
    std::uint8_t count = 0;
    bool is_untouched = false;  // whether the last step was untouched
  };

  std::int64_t number_token(const Phase& phase, SegmentState& segment) const;
  void number_round(Phase& step);
  void pause_enclosing_phases(const Phase& inner);

  const trace::Reader* reader_;
  Phases phases_;
  PhasePlaces places_;
  std::map<trace::TrackId, std::vector<trace::PhaseId>> open_enclosures_;
  std::unordered_map<trace::ContextId, SegmentState> segments_;
  int segment_count_ = 0;
  std::vector<trace::ContextId> segment_contexts_;
  std::map<std::tuple<trace::ContextId, trace::StringId, std::uint32_t>, Rounds> rounds_;
};

}  // namespace lmprof::analysis
