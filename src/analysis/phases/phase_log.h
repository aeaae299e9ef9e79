// Pairs the begins and ends of phases, and numbers segments and tokens as they come.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <unordered_map>

#include "analysis/filter.h"
#include "analysis/intervals.h"
#include "analysis/summary.h"
#include "trace/reader.h"

namespace lmprof::analysis {

// A phase that didn't finish did an unknown part of its work, so it would skew the rates of those
// that did. It is reported under a name of its own, with no tokens. So is one in which its process
// stood still.
enum class Outcome : std::uint8_t { kFinished, kFailed, kUnfinished, kPaused };

struct Phase {
  trace::StringId name{};
  trace::TrackId track{};
  trace::ContextId context = 0;
  trace::PhaseDetail detail{};
  Outcome outcome = Outcome::kUnfinished;
  bool has_end = false;  // without one, it lasts until its last event
  bool encloses = false;
  bool tokens_unknown = false;
  bool untouched = false;  // its ops were not timed, while those of others like it were
  bool is_help = false;    // of another context, such as a draft model's
  static constexpr std::uint8_t kStalled = 255;  // in place of a round: it is like no other
  std::uint8_t round = 0;  // of timing: the stretches of untouched steps of its size before it
  int segment = 0;
  std::int64_t token = -1;  // the generated token that it works towards; -1 if none
  double called_ns = 0;
  Interval time;             // once settled, as its device work shifts it
  double paused_ns = 0;      // with the time of the phases that it encloses
  double probe_ns = 0;       // what timing its ops took
  std::uint32_t ops = 0;     // that were timed
  std::uint32_t tokens = 0;  // with the discarded ones
  std::uint32_t calls = 1;
  std::vector<trace::SequenceTokens> sequences;
  TimeSplit split;
  std::optional<double> energy_j;

  std::optional<std::uint64_t> known_tokens() const {
    return tokens_unknown ? std::nullopt : std::optional<std::uint64_t>(tokens);
  }
  bool is_evaluation() const { return detail != trace::PhaseDetail::kHostOnly; }
  // How many tokens each of its tokens attends to, on average.
  std::optional<double> mean_depth() const;
  double total_ms() const { return std::max(0.0, time.length() - paused_ns - probe_ns) / kNsPerMs; }
  // Of its time, by tokens.
  double share_of(const trace::SequenceTokens& part) const;
  // For the first part of a request.
  double begin_of_request(const trace::SequenceTokens& part) const {
    return part.lead_ns > 0 ? called_ns - part.lead_ns : time.begin;
  }
};

// Such as "decode", or "decode-unfinished".
std::string label_of(const Phase& phase, const trace::Definitions& defined);

// Whether the phase passes every filter but the one on its name.
bool is_in_range(const Phase& phase, const Filter& filter);

// The open phases that enclose others, and give up the time of those.
class OpenEnclosures {
 public:
  void begin(Phase& phase);
  // For any phase, once its own pause is known.
  void end(const Phase& phase);
  void forget(const Phase& phase);

 private:
  std::unordered_map<trace::TrackId, std::vector<Phase*>> by_track_;
};

class PhaseLog {
 public:
  // Logs that each hold a part of one trace share their `enclosures`.
  explicit PhaseLog(const trace::Reader& reader,
                    std::shared_ptr<OpenEnclosures> enclosures = std::make_shared<OpenEnclosures>())
      : reader_(&reader), enclosures_(std::move(enclosures)) {}

  // Whether the phase is new.
  bool begin(const trace::PhaseBegin& begin);
  // Whether it ends a phase that is open.
  bool end(const trace::PhaseEnd& end);
  Phase* find(trace::PhaseId id);

  // In a whole trace, a phase without an end whose thread went on was left by an exception.
  void fail_abandoned_phases();

  // Loading, and turning text into tokens, name no context. They go to the segment that their
  // process evaluates next, or else last.
  void assign_remaining_segments();

  // Frees the memory that `find` needs.
  void forget_ids() { places_ = decltype(places_)(); }

  const std::deque<Phase>& phases() const { return phases_; }
  std::deque<Phase>& phases() { return phases_; }
  // By segment number, less one.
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
    bool is_untouched = false;  // the last step
    double last_timed_ns = kNever;
  };

  std::int64_t number_token(const Phase& phase, SegmentState& segment) const;
  void number_round(Phase& step);

  const trace::Reader* reader_;
  std::shared_ptr<OpenEnclosures> enclosures_;
  std::deque<Phase> phases_;
  std::unordered_map<trace::PhaseId, std::size_t> places_;
  std::unordered_map<trace::ContextId, SegmentState> segments_;
  std::vector<trace::ContextId> segment_contexts_;
  std::map<std::tuple<trace::ContextId, trace::StringId, std::uint32_t>, Rounds> rounds_;
};

}  // namespace lmprof::analysis
