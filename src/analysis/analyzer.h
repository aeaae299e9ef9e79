// Takes a trace's events one at a time, and gives their Summary. Memory follows the number of
// phases and of distinct kernels.
#pragma once

#include <deque>
#include <unordered_map>

#include "analysis/kernel_totals.h"
#include "analysis/phase_totals.h"
#include "analysis/recording_facts.h"

namespace lmprof::analysis {

class Analyzer {
 public:
  Analyzer(const trace::Reader& reader, Filter filter);

  void add(trace::Event event);
  // Counts the phases that are still open as unfinished. To follow a growing trace, finish a copy.
  Summary finish();

  const PhaseLog& log() const { return log_; }

 private:
  // What is kept for a phase until no more of its events are expected.
  struct Recent {
    Activity activity;
    std::vector<trace::Event> held;  // until the phase's end says which name they count under
  };

  template <class Work>
  void route(Work work);
  void count(const trace::GraphRun& run, Phase* phase);
  void count(const trace::KernelSpan& span, Phase* phase);
  void count(const trace::Transfer& transfer, Phase* phase);
  void count(const trace::Span& span, Phase* phase);

  template <class Timed>
  Interval interval_of(const Timed& event) const;
  std::optional<Bucket> bucket_for(const Phase* phase, double begin_ns, bool with_shares) const;
  void note_activity(trace::PhaseId id, Phase* phase, Interval interval, auto add_to);
  void count_held(trace::PhaseId id, Phase& phase);
  void settle(trace::PhaseId id);
  Totals add_up(const KernelTotals::Sums& sums, std::span<const TokenRow> tokens,
                std::optional<int> segment) const;

  const trace::Reader* reader_;
  Filter filter_;
  FactCollector facts_;
  PhaseLog log_;
  KernelTotals kernels_;
  Insides insides_;
  NamedTotals markers_;
  std::unordered_map<trace::PhaseId, Recent> recent_;
  std::deque<trace::PhaseId> ended_;
  bool saw_work_ = false;
};

// Reads on to the end of the file.
Summary summarize(trace::Reader& reader, const Filter& filter = {});

}  // namespace lmprof::analysis
