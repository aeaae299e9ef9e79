// Takes what timing ops cost out of the phases that paid it, in a recording at --level auto.
//
// A timed step is held against the untouched steps of its size around it, and gets their time. One
// that took far longer keeps the excess, which is the program's. A step with no untouched like,
// such as a prefill, loses the cost of an op, as measured on the others, for each op that it ran.
#pragma once

#include <deque>
#include <map>

#include "analysis/phases/phase_log.h"

namespace lmprof::analysis {

class ProbeCost {
 public:
  // Sets `probe_ns`. The phases may be all of a trace's, or each stretch of it in turn.
  void take_out_of(std::deque<Phase>& phases);

 private:
  std::map<trace::ContextId, double> ns_an_op_;
};

}  // namespace lmprof::analysis
