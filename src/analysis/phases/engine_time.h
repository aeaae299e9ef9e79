// Tells how much of a request's time its engine spent on other requests.
#pragma once

#include "analysis/phases/phase_log.h"

namespace lmprof::analysis {

// The share of a batch's time that goes to the tokens with this phase's name.
double ms_under(std::string_view name, const Phase& batch, const trace::Definitions& defined);

class EngineTime {
 public:
  EngineTime(const Phases& phases, const trace::Definitions& defined);

  // Sets the row's `wait` and `blocked_by_prompts_ms`, from its other fields.
  void split_wait(RequestRow& row, std::int32_t pid, double decoding_ms) const;

 private:
  // Sums over a process's phases that began up to `ms`.
  struct Sum {
    double ms = 0;
    double all_ms = 0;
    double prefill_ms = 0;
  };
  Sum before(std::int32_t pid, double ms) const;

  std::map<std::int32_t, std::vector<Sum>> sums_;
};

}  // namespace lmprof::analysis
