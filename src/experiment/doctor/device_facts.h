// What a bug report needs to know about a device, and what it must not say.
#pragma once

#include <string>
#include <vector>

#include "targets/device.h"

namespace lmprof::doctor {

// A fact is empty if the device doesn't give it.
struct DeviceFacts {
  std::string model;
  std::string system;  // the Android release or the distribution
  std::string api_level;
  std::string libc;
  std::string kernel;
  std::string processor;
  std::string page_bytes;
  std::string selinux_mode;
  std::string selinux_domain;

  // These identify the device or its owner.
  std::string home;
  std::vector<std::string> private_names;
};

// Throws std::runtime_error.
DeviceFacts ask_facts(const targets::Device& device);

}  // namespace lmprof::doctor
