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

// A full cache saves at most the time that so many bytes take from memory. A server's last level
// may be less than twice as fast as its memory. `cache_rate` is 0 if it is unknown.
std::size_t bytes_saved_by_cache(std::size_t stated, std::int64_t cache_rate,
                                 std::int64_t memory_rate);

// Empty if the machine was too busy.
LimitFigures measure_limits();

}  // namespace lmprof::record
