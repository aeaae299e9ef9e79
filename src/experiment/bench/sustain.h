// When, and by how much, decode speed drops under a sustained load.
#pragma once

#include <optional>
#include <vector>

namespace lmprof::bench {

// The latency of one token, or the mean over one turn's tokens.
struct Pace {
  double time_s = 0;
  double ms = 0;
  double depth = 0;
  std::optional<double> temperature_c;
  std::optional<double> cpu_mhz;
};

struct Sustain {
  struct Window {
    double begin_s = 0;
    double end_s = 0;
    double per_second = 0;  // scaled to the run's mean depth, so a long chat is no slowdown
    std::optional<double> temperature_c;
    std::optional<double> cpu_mhz;
  };

  std::vector<Window> windows;  // empty if there were too few tokens
  double start_per_second = 0;  // the better of the first two windows, as the first may warm up
  double change_percent = 0;    // from start_per_second to the mean of the last two windows
  std::optional<std::size_t> first_slow_window;  // the window from which speed stayed low
};

// `paces` must be sorted by time.
Sustain sustain_of(const std::vector<Pace>& paces);

}  // namespace lmprof::bench
