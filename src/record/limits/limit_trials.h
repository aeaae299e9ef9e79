// Measures how fast the cores that this process may use can read memory and multiply: all of them
// together, and the fastest one alone.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

namespace lmprof::record {

// The results, by the name of their property in the trace, without its prefix "limits.".
using LimitFigures = std::map<std::string, std::int64_t>;

std::vector<int> usable_cpus();
// The memory that is free for this process. A container sees its own cgroup as the root, so that
// one's limit counts too.
double free_bytes();

// Read rates in MB/s, by the number of bytes that each thread reads again and again. Small sizes
// fit in the caches, and so are faster.
using BandwidthCurve = std::map<std::size_t, std::int64_t>;

// Measures ever larger sizes below `max_bytes`, until they are no faster than `memory_rate`. Empty
// if `rate_of` gave 0, which means that the machine is busy.
BandwidthCurve measure_bandwidth_curve(
    std::size_t max_bytes, std::int64_t memory_rate,
    const std::function<std::int64_t(std::size_t bytes)>& rate_of);

// Empty if the machine was too busy.
LimitFigures measure_limits();

}  // namespace lmprof::record
