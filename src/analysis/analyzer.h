// Takes a trace's events one at a time from a Classifier, and gives their Summary. Memory use grows
// with the number of phases, distinct kernels, and samples of sensors and stacks. For a trace that
// is still being written, see running_analysis.h.
#pragma once

#include "analysis/samples/placement.h"
#include "analysis/sensors/energy.h"
#include "analysis/totals/expert_totals.h"
#include "analysis/totals/part_finder.h"
#include "analysis/totals/recording_facts.h"
#include "analysis/totals/work_counter.h"

namespace lmprof::analysis {

class Analyzer {
 public:
  Analyzer(const trace::Reader& reader, Filter filter);
  Analyzer(const Analyzer&) = delete;
  Analyzer& operator=(const Analyzer&) = delete;

  void add(trace::Event event);
  // Counts the phases that are still open as unfinished. Call it once. Throws std::runtime_error.
  Summary finish(const PowerChoice& power = {});

  const PhaseLog& log() const { return log_; }

 private:
  Totals add_up_time(const std::vector<const Phase*>& phases, const Summary& summary,
                     std::optional<int> segment) const;
  void add_totals(const std::vector<const Phase*>& chosen, const KernelTotals::Sums& sums,
                  Summary& summary) const;
  void add_ops(const KernelTotals::Sums& sums, std::optional<int> segment, Totals& totals) const;

  std::vector<const Phase*> choose_phases() const;
  KernelTotals::Sums settle_work();
  std::int64_t threads_of(const Bucket& bucket) const;
  void explain(std::span<const Phase* const> chosen, const KernelTotals::Sums& sums,
               const KernelTotals& kernels, WallTime wall_time, Summary& summary) const;
  void explain_without_ops(std::span<const Phase* const> chosen, const WallTime& wall_time,
                           Summary& summary) const;
  void add_energy(const PowerChoice& choice, Summary& summary);

  const trace::Reader* reader_;
  Filter filter_;
  FactCollector facts_;
  PhaseLog log_;
  WorkCounter work_;
  SensorTotals sensors_{*reader_};
  SampleLog samples_{*reader_};
  PartFinder parts_{reader_->definitions()};
  ExpertTotals experts_;
  Routines routines_;
  std::vector<Interval> unanswered_;
};

// Classifies and analyzes the rest of the trace, up to the end of the file.
Summary summarize(trace::Reader& reader, const Filter& filter = {}, const PowerChoice& power = {});

}  // namespace lmprof::analysis
