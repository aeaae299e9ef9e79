// Finds when the requests of a growing trace arrived, from the tokenizing of their prompts.
//
// Only a prompt's length links the two. add_arrivals pairs them if a whole trace has as many of
// each. This pairs them up to a moment at which it has as many, since no later event can then
// change which belongs to which.
#pragma once

#include <deque>
#include <map>
#include <set>
#include <span>

#include "analysis/phases/phase_log.h"

namespace lmprof::analysis {

class RunningArrivals {
 public:
  struct Prompt {
    double begin_ms = 0;
    std::uint64_t tokens = 0;
    bool can_wait = true;  // for the others of its length that are still in the queue
    // The results.
    bool is_decided = false;
    std::optional<double> arrival_ms;
  };

  void add_tokenizing(const Phase& phase);
  // A thread that evaluates prompts tokenizes them when their turn has come, not as they arrive.
  void add_evaluator(trace::TrackId track);
  // Takes the undecided prompts, in order, with none missing between them.
  void decide(std::span<Prompt* const> prompts);
  // For an engine that is idle: what it has tokenized and not evaluated was no request.
  void forget_waiting() {
    waiting_.clear();
    count_ = 0;
  }

 private:
  struct Arrival {
    double ms;
    trace::TrackId track;
  };

  void decide_alike(std::span<Prompt* const> prompts, std::deque<Arrival>& arrivals);

  std::map<std::uint64_t, std::deque<Arrival>> waiting_;  // by length, in order
  std::size_t count_ = 0;
  std::set<trace::TrackId> evaluators_;
  double decided_until_ms_ = -kNever;
  bool has_overflowed_ = false;
};

}  // namespace lmprof::analysis
