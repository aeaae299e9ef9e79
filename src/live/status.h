// The figures of a recording that is still running. The `--live` panel and the `--metrics` server
// only format these, and compute nothing.
#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "analysis/running_analysis.h"
#include "analysis/sensors/latest_readings.h"

namespace lmprof::live {

using Clock = std::chrono::steady_clock;

struct Histogram {
  static constexpr std::array<double, 20> kBoundsMs = {
      1, 2, 5, 10, 15, 20, 30, 50, 75, 100, 150, 200, 300, 500, 1e3, 2e3, 5e3, 10e3, 30e3, 120e3};

  std::array<std::uint64_t, kBoundsMs.size()> at_most{};
  std::uint64_t count = 0;
  double sum_ms = 0;

  void add(double ms) {
    for (std::size_t index = 0; index < kBoundsMs.size(); ++index)
      at_most[index] += ms <= kBoundsMs[index] ? 1 : 0;
    ++count;
    sum_ms += ms;
  }
};

struct Tokens {
  static constexpr std::size_t kMaxRecent = 48;

  Histogram first;
  Histogram later;
  std::optional<double> last_first_ms;
  std::vector<double> recent_ms;  // the latencies of the last tokens, without first tokens
  std::optional<double> recent_per_second;
};

// {phase, op, back end}. The phase is empty for an op that ran outside all phases.
using OpLabels = std::array<std::string, 3>;

struct Status {
  std::set<std::string> models;
  std::optional<std::string> current_phase;
  std::string last_evaluation;  // the phase of the last model evaluation, such as "decode"
  std::map<std::string, analysis::RunningAnalysis::PhaseSum> phases;
  std::vector<analysis::OpTotal> ops;  // longest first
  // The highest estimate of each op's time so far. Prometheus treats a counter that goes down as a
  // restart, so these keep their value while the estimate in `ops` is lower.
  std::map<OpLabels, double> op_counters_ms;
  Tokens tokens;
  std::vector<analysis::Reading> readings;
  std::uint64_t lost_events = 0;
};

}  // namespace lmprof::live
