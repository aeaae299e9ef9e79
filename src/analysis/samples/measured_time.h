// Corrects the samples' weights by times that were measured, as in stratified sampling.
//
// A thread's time in a phase, or between two, is known exactly, while the number of samples that
// fall into it varies by chance. So the samples only share that time out. Gaps of about one length
// are pooled, since they mostly are the same step of the program's loop.
#pragma once

#include "analysis/samples/phase_index.h"
#include "analysis/samples/sample_log.h"

namespace lmprof::analysis {

class MeasuredTime {
 public:
  // `run` is from the command's start to its end.
  MeasuredTime(const SampleLog& log, const Phases& phases, const trace::Definitions& defined,
               Interval run);

  // The time that a sample stands for. That is its own weight on a thread without phases, and
  // where more than chance sets the two apart, as when the thread had no core.
  double ms_of(SampleLog::ThreadId thread, const SampleLog::Sample& sample) const;
  // The same with the thread's time in the kernel and in the run queue, which no sample falls into.
  // That is known only between two phases.
  double elapsed_ms_of(SampleLog::ThreadId thread, const SampleLog::Sample& sample) const;

 private:
  struct Tally {
    double measured_ms = 0;
    double sampled_ms = 0;
    double samples = 0;
  };
  struct Stretch {
    double begin_ns = 0;
    std::int64_t kind = 0;  // a phase's name, or below 0 a gap's length
  };
  struct Thread {
    std::vector<Stretch> stretches;  // each lasts until the next
    std::map<std::int64_t, Tally> tallies;

    std::int64_t kind_at(double ns) const;
  };

  std::map<SampleLog::ThreadId, Thread> threads_;
};

}  // namespace lmprof::analysis
