// Takes a trace's events one at a time from a Classifier, and gives their Summary. Memory use grows
// with the number of phases, distinct kernels, and samples of sensors and stacks. For a trace that
// is still being written, see running_analysis.h, and for a part of a long one, index/index.h.
#pragma once

#include "analysis/phases/arrivals.h"
#include "analysis/sensors/energy.h"
#include "analysis/settled_run.h"
#include "analysis/totals/expert_totals.h"
#include "analysis/totals/recording_facts.h"
#include "analysis/totals/work_counter.h"

namespace lmprof::analysis {

class Analyzer {
 public:
  Analyzer(const trace::Reader& reader, Filter filter);
  Analyzer(const Analyzer&) = delete;
  Analyzer& operator=(const Analyzer&) = delete;

  void add(trace::Event event);
  // Classifies and adds the rest of the trace, up to the end of the file.
  void add_all(trace::Reader& reader);
  // Counts the phases that are still open as unfinished. Call it once. Throws std::runtime_error.
  Summary finish(const PowerChoice& power = {});
  // The two halves of `finish`.
  const SettledRun& settle(const PowerChoice& power);
  Summary summarize();

  const PhaseLog& log() const { return run_.log; }

 private:
  void settle_phases();
  void add_up_recording();
  void add_energy(const PowerChoice& choice);
  ServerLog server_log();

  const trace::Reader* reader_;
  Filter filter_;
  SettledRun run_;
  FactCollector facts_;
  WorkCounter work_;
  SampleLog samples_{*reader_};
  FirstStepLog first_steps_{reader_->definitions()};
  ExpertTotals experts_;
  std::vector<Interval> unanswered_;
};

// Of the rest of the trace.
Summary summarize(trace::Reader& reader, const Filter& filter = {}, const PowerChoice& power = {});

}  // namespace lmprof::analysis
