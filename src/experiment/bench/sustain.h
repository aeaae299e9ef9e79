// When, and how far, speed sinks under a lasting load.
#pragma once

#include <optional>
#include <vector>

namespace lmprof::bench {

// One token, or the mean of one turn's.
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
    double per_second = 0;  // at the run's mean depth, so that a long chat is no slowdown
    std::optional<double> temperature_c;
    std::optional<double> cpu_mhz;
  };

  std::vector<Window> windows;  // none if there were too few tokens
  double start_per_second = 0;  // the better of the first two windows, as the first may warm up
  double change_percent = 0;    // from that to the last two
  std::optional<std::size_t> sank_in;  // the window from which it stayed low
};

// The paces are in order.
Sustain sustain_of(const std::vector<Pace>& paces);

}  // namespace lmprof::bench
