// The part of `lmprof doctor` that runs on the device.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "sensors/survey.h"

namespace lmprof::record {

// Prints a line for each ability: "yes" or "no", its topic, its detail and its fix, between tabs.
// `libraries` is the probe's folder, and `command` may be empty.
int print_checkup(const std::filesystem::path& libraries, const std::vector<std::string>& command);

// Which engine the program has, and how much of it will be seen.
void check_program(sensors::Survey& survey, const std::filesystem::path& probe,
                   const std::string& program);

}  // namespace lmprof::record
