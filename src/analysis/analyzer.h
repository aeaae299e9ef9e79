// Takes a trace's events one at a time, and gives their Summary. Memory follows the number of
// phases and of distinct kernels.
#pragma once

#include "analysis/recording_facts.h"
#include "analysis/work_counter.h"

namespace lmprof::analysis {

class Analyzer {
 public:
  Analyzer(const trace::Reader& reader, Filter filter);
  Analyzer(const Analyzer&) = delete;
  Analyzer& operator=(const Analyzer&) = delete;

  void add(trace::Event event);
  // Counts the phases that are still open as unfinished. Call it once.
  Summary finish();

  const PhaseLog& log() const { return log_; }

 private:
  Totals add_up(const KernelTotals::Sums& sums, std::span<const TokenRow> tokens,
                std::optional<int> segment) const;

  const trace::Reader* reader_;
  Filter filter_;
  FactCollector facts_;
  PhaseLog log_;
  WorkCounter work_;
};

// Reads on to the end of the file.
Summary summarize(trace::Reader& reader, const Filter& filter = {});

}  // namespace lmprof::analysis
