// The block of `lmprof doctor --on` that can be pasted into a public bug report.
#pragma once

#include "experiment/doctor/device_facts.h"
#include "experiment/doctor/ways_in.h"

namespace lmprof::doctor {

// One line of the recorder's checkup.
struct Ability {
  bool is_available = false;
  std::string topic;
  std::string detail;
  std::string fix;
};

// Lines of text with no user name, host name, serial number or home folder. What `abilities` say
// about the user's own command is left out.
std::string bug_report(const std::string& version, const targets::Device& device,
                       const DeviceFacts& facts, const std::vector<WayIn>& ways_in,
                       const std::vector<Ability>& abilities);

}  // namespace lmprof::doctor
