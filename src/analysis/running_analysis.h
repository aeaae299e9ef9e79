// Analyzes a trace that is still being written, in memory that does not grow with its length.
//
// It takes the same steps as Analyzer, with the same code. Analyzer takes each step once, at the
// end of the trace. This takes them whenever it is asked, on the phases that have ended since, and
// then forgets those phases.
#pragma once

#include <chrono>
#include <functional>

#include "analysis/phases/tokens.h"
#include "analysis/totals/running_ops.h"
#include "analysis/totals/work_counter.h"

namespace lmprof::analysis {

// How long to wait for events that belong with those already read. It is long enough for two chunks
// of the trace to be written.
inline constexpr std::chrono::milliseconds kTimeout{1500};

class RunningAnalysis {
 public:
  struct PhaseSum {
    std::uint64_t calls = 0;
    std::uint64_t tokens = 0;
    double total_ms = 0;
  };

  // Is shown each phase as it is counted.
  using Observer = std::function<void(const Phase&, ReadTime now)>;

  explicit RunningAnalysis(const trace::Reader& reader, Observer observer = {})
      : reader_(&reader), observer_(std::move(observer)) {}
  RunningAnalysis(const RunningAnalysis&) = delete;
  RunningAnalysis& operator=(const RunningAnalysis&) = delete;

  // Takes the next event from a Classifier.
  void add(trace::Event event, ReadTime now);
  // Counts the phases that no longer wait for anything. Returns the tokens that it has found since
  // the last call, in the order of their ends.
  std::vector<TokenRow> update(ReadTime now);
  // Counts all phases that have ended, for a trace that has stopped growing.
  void finish(ReadTime now) { count_oldest(waiting_.size(), now); }

  // The sums of the phases, by name. They only grow.
  const std::map<std::string, PhaseSum>& phases() const { return phase_sums_; }
  // Longest first. An op's time is estimated from the timed steps, so it may also shrink.
  const std::vector<OpTotal>& ops() const { return op_rows_; }
  // The name of the last evaluation that was counted, leaving out those of draft models.
  const std::string& last_evaluation() const { return last_evaluation_; }
  // For each thread, the phase that it began last, if that has not ended.
  std::vector<const Phase*> running_phases() const;
  // Those that have ended, and are still to be counted.
  std::vector<const Phase*> waiting_phases() const;

 private:
  struct Ended {
    trace::PhaseId id;
    ReadTime read_at;
    std::uint64_t steps_so_far;  // in the newest segment
  };

  void note_end(const Phase& phase, ReadTime now);
  std::size_t ready_count(ReadTime now) const;
  void count_oldest(std::size_t count, ReadTime now);
  void add_up(std::span<const Phase* const> phases, ReadTime now);

  const trace::Reader* reader_;
  Observer observer_;
  Filter everything_;
  PhaseLog log_{*reader_};
  WorkCounter work_{*reader_, everything_, log_, WorkCounter::KernelsCount::kWhenSettled};
  TokenFinder tokens_{reader_->definitions()};
  RunningOps ops_{reader_->definitions()};

  std::map<trace::TrackId, trace::PhaseId> running_;
  std::deque<Ended> waiting_;  // to be counted
  int newest_segment_ = 0;
  std::uint64_t steps_in_newest_segment_ = 0;

  std::map<std::string, PhaseSum> phase_sums_;
  Totals totals_;  // only `by_kernel_phase` and `drafts`, which add_up_phases adds to
  std::vector<OpTotal> op_rows_;
  std::string last_evaluation_;
};

}  // namespace lmprof::analysis
