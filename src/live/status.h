// What a recording amounts to so far. The panel and the metrics format this and compute nothing.
#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "trace/quantities.h"

namespace lmprof::live {

using Clock = std::chrono::steady_clock;

// How long to wait for events that belong with those already read: over two of the trace's chunks.
inline constexpr std::chrono::milliseconds kPatience{1500};

struct PhaseSum {
  std::uint64_t calls = 0;
  std::uint64_t tokens = 0;
  double total_ms = 0;
};

struct OpSum {
  std::string phase;  // empty outside phases
  std::string op;
  std::string backend;
  double total_ms = 0;
  std::optional<double> percent;  // of its phase
};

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
  static constexpr std::size_t kMostRecent = 48;

  Histogram first;
  Histogram later;
  std::optional<double> last_first_ms;
  std::deque<double> recent_ms;  // the latencies of the last tokens that were not an answer's first
  std::optional<double> recent_per_second;
};

struct Reading {
  std::string subject;
  trace::Quantity quantity;
  double value = 0;
};

struct Status {
  std::set<std::string> models;
  std::optional<std::string> current_phase;
  std::string last_evaluation;  // its phase's name
  std::map<std::string, PhaseSum> phases;
  std::vector<OpSum> ops;  // longest first
  Tokens tokens;
  std::vector<Reading> readings;
  std::uint64_t lost_events = 0;
};

}  // namespace lmprof::live
