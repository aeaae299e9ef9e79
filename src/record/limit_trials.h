// Measures how fast the cores that this process may use read and compute, together and alone.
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

// Rates in MB/s, by the bytes that each thread reads again and again.
using Ladder = std::map<std::size_t, std::int64_t>;

// Tries ever larger sizes, below `most_bytes`, until the caches no longer help. Empty if `rate_of`
// gave 0, for a machine that is busy.
Ladder climb_ladder(std::size_t most_bytes, std::int64_t memory_rate,
                    const std::function<std::int64_t(std::size_t bytes)>& rate_of);

// Empty if the machine was too busy.
LimitFigures measure_limits();

}  // namespace lmprof::record
