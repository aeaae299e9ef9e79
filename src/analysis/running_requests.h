// Lists the requests of a growing trace as they finish, in memory that does not grow with it.
//
// It keeps the phases since the oldest unfinished request began, and gives them to the code that
// lists a whole trace's requests. No event says that a request is over. It is taken to be once
// newer ones have its sequences, or once its engine has had kQuietTime for it and done nothing.
#pragma once

#include <deque>
#include <functional>

#include "analysis/phases/tokens.h"
#include "analysis/running_arrivals.h"
#include "analysis/sensors/sensor_totals.h"
#include "analysis/totals/recording_facts.h"

namespace lmprof::analysis {

inline constexpr std::chrono::seconds kQuietTime{5};
// A request that lasts for more phases than this, its own and others', is left out.
inline constexpr std::size_t kMaxPhasesOfARequest = 1 << 18;

class RunningRequests {
 public:
  // What the caller knows beyond the phases that it has added.
  struct Outlook {
    std::set<std::int32_t> busy;  // the processes with a batch or a sample that is still to come
    bool is_caught_up = false;    // nothing has been read that is still to be added
    bool has_ended = false;       // so every request is over
    std::function<bool(std::int32_t pid)> is_alive;
  };
  struct Flaws {
    std::uint64_t too_long = 0;  // left out
    std::uint64_t resumed = 0;   // went on after they had been listed
  };

  explicit RunningRequests(const trace::Reader& reader) : reader_(&reader) {}

  // Takes every event from a Classifier.
  void notice(const trace::Event& event);
  // Takes each phase once it is settled.
  void add(const Phase& phase, ReadTime now);
  // The requests that no earlier call has returned. Of the rest, the summary has only the facts of
  // the recording, and these requests' first tokens and segments.
  Summary take(const Outlook& outlook, ReadTime now);

  const Flaws& flaws() const { return flaws_; }
  std::size_t unlisted() const;

 private:
  struct Request {
    Phase first_batch;
    double begin_ns = 0;
    double last_ns = 0;                // the end of its last phase
    double last_chance_ns = 0;         // its process's `chance_ns` then
    std::set<std::int32_t> sequences;  // those that no newer request has taken
    bool is_answering = false;
    bool is_over = false;
    bool is_listed = false;
    std::optional<RequestRow> row;  // without its arrival; final once it is over
    std::optional<TokenRow> first_token;
    Properties settings;
    RunningArrivals::Prompt prompt;
  };
  struct Process {
    double last_ns = 0;
    // The time in which it could have worked on any request: all but its prompts and its pauses.
    double chance_ns = 0;
  };
  using Requests = std::map<std::uint32_t, Request>;

  std::int32_t pid_of(const Phase& phase) const { return reader_->definitions()[phase.track].pid; }
  void add_counter(const trace::Counter& counter);
  void add_part(const Phase& phase, const trace::SequenceTokens& part, const Process& process);
  bool has_finished(const Request& request, const Outlook& outlook, double now_ns) const;
  void update_rows(const std::vector<std::uint32_t>& finished, const RecordingFacts& recording);
  void decide_arrivals(bool is_idle, double now_ns);
  std::vector<std::uint32_t> ready() const;
  void list(const std::vector<std::uint32_t>& ids, Summary& summary);
  void forget_old_phases();
  void forget_the_past(const Outlook& outlook);

  const trace::Reader* reader_;
  FactCollector facts_{*reader_};
  SensorTotals power_{*reader_};
  RunningArrivals arrivals_;
  std::map<trace::ContextId, Properties> settings_;
  std::vector<Interval> unanswered_;
  std::map<std::int32_t, double> starts_ns_;  // of the processes
  std::deque<Phase> loads_;

  std::deque<Phase> phases_;  // in the order of their begins
  Requests requests_;         // also those that were listed lately
  std::set<std::uint32_t> unfinished_;
  std::set<std::uint32_t> closed_;   // the last ones that finished or were left out
  std::set<std::uint32_t> resumed_;  // some of those
  std::map<std::int32_t, Process> processes_;
  std::int64_t numbered_ = 0;
  double latest_ns_ = 0;  // the end of a phase
  double latest_power_ns_ = 0;
  ReadTime latest_at_;
  ReadTime next_rows_at_;
  Flaws flaws_;
};

}  // namespace lmprof::analysis
