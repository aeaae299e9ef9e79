// Checks lmprof's numbers, and its cost, against measurements that owe nothing to its timestamps.
#pragma once

#include <functional>

#include "experiment/validate/figures.h"

namespace lmprof::validate {

struct Request {
  std::vector<std::string> command;  // empty for the calibration workload
  std::vector<std::string> stages;   // empty for all
  std::optional<double> budget_s;
  std::optional<std::string> target;  // a device's URL
};

std::vector<std::string> stage_names();

// Throws if the command fails, or has no engine.
Validation validate(const Request& request, const std::string& argv0,
                    const std::function<void(const std::string&)>& tell_progress);

}  // namespace lmprof::validate
