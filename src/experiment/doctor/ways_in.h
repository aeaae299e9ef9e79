// Proves that recording works on a device, by recording a few tokens of the calibration workload
// through each way in which the probe gets into a program.
#pragma once

#include <string>
#include <vector>

#include "targets/device.h"

namespace lmprof::doctor {

struct WayIn {
  std::string name;
  bool works = false;  // every token and every op was counted
  std::string detail;  // the counts, or what went wrong
};

// Throws targets::Interrupted, or std::runtime_error if the device is lost.
std::vector<WayIn> try_ways_in(const targets::Device& device);

}  // namespace lmprof::doctor
