// Measures the memory bandwidth and peak arithmetic of the cores that this process may use.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

namespace lmprof::record {

// By the name of their property, after "limits.".
using LimitFigures = std::map<std::string, std::int64_t>;

std::vector<int> usable_cpus();

// A virtual machine states the whole of a cache that it shares with others. So this halves the
// size for as long as the half reads no faster than memory. `rate_over` gives 0 if it can't tell.
std::size_t usable_cache_bytes(std::size_t stated, std::int64_t memory_rate,
                               const std::function<std::int64_t(std::size_t)>& rate_over);

// Empty if the machine was too busy.
LimitFigures measure_limits();

}  // namespace lmprof::record
