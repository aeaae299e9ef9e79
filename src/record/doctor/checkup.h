// The checks of `lmprof doctor`: what can be recorded and measured on this device. They are part of
// the recorder, since that is what runs on a device.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "sensors/survey.h"

namespace lmprof::record {

// Prints a line for each ability: "yes" or "no", its topic, its detail and its fix, between tabs.
// `libraries` is the probe's folder, and `command` may be empty.
int print_checkup(const std::filesystem::path& libraries, const std::vector<std::string>& command);

// Adds to the survey which engine the program uses, and how much of its work the probe will see.
void check_program(sensors::Survey& survey, const std::filesystem::path& probe,
                   const std::string& program);

}  // namespace lmprof::record
