// Measures the memory bandwidth and peak arithmetic of the cores that this process may use.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace lmprof::record {

// By the name of their property, after "limits.".
using LimitFigures = std::map<std::string, std::int64_t>;

std::vector<int> usable_cpus();

// Empty if the machine was too busy.
LimitFigures measure_limits();

}  // namespace lmprof::record
