// Whether something outside the program slowed a run, and by how much at most. Every experiment
// goes by this one definition.
#pragma once

#include <map>

#include "analysis/summary.h"

namespace lmprof::harness {

class Disturbance {
 public:
  Disturbance() = default;
  // If the run began at a set temperature (`was_cooled`), throttling is its own doing and does not
  // count as a disturbance.
  explicit Disturbance(const analysis::Summary& summary, bool was_cooled = false);

  // Such as "other work competed for the cores". Empty if the run was calm, that is, undisturbed.
  const std::string& cause() const { return cause_; }
  // The largest fraction of the metric's value that may be due to the disturbance: 0 for a calm
  // run, and always below 1.
  double excess_in(const std::string& metric) const;

 private:
  struct PhaseTime {
    double total_ms = 0;
    double waited_ms = 0;
  };

  std::string cause_;
  double lost_ms_ = 0;
  std::map<std::string, PhaseTime> phases_;
};

// Such as "3 runs were disturbed: other work competed for the cores.", given each one's cause.
std::string disturbed_text(const std::vector<std::string>& causes, const std::string& noun);

}  // namespace lmprof::harness
